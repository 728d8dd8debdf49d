//! Headers that ask for the impossible, with the program held to 1 GiB and ten seconds of CPU.

use sectorlock_testkit::sha256_hex;
use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

/// Each of the two copies of a LUKS2 header: 4096 binary bytes, and then JSON.
const COPY: usize = 16 << 10;
const JSON: usize = 4096;
const CHECKSUM: usize = 448;

fn capped(sandbox: &Sandbox, line: &str) -> Outcome {
    sandbox.run_after("ulimit -v 1048576 && ulimit -t 10", line)
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, named: &str) {
    for line in ["ls vault", "key test vault", "key add vault --recovery"] {
        let outcome = capped(sandbox, &format!("{line} --key-file key"));
        assert!(matches!(outcome.code, Some(3 | 4 | 6)), "{line}: {}", outcome.stderr);
        outcome.says(named);
    }
}

/// Writes both copies of `header` with `edit` applied and their checksums made good.
fn rewrite_luks2(sandbox: &Sandbox, header: &[u8], edit: impl Fn(&mut [u8])) {
    for offset in [0, COPY] {
        let mut copy = header[offset..][..COPY].to_vec();
        edit(&mut copy);
        copy[CHECKSUM..][..64].fill(0);
        let checksum = hex::decode(sha256_hex(&copy)).unwrap();
        copy[CHECKSUM..][..32].copy_from_slice(&checksum);
        sandbox.overwrite("vault", offset as u64, &copy);
    }
}

fn set_json(copy: &mut [u8], pointer: &str, value: &Value) {
    let text = copy[JSON..].split(|&byte| byte == 0).next().unwrap();
    let mut metadata: Value = serde_json::from_slice(text).unwrap();
    *metadata.pointer_mut(pointer).unwrap() = value.clone();
    let text = metadata.to_string();
    copy[JSON..].fill(0);
    copy[JSON..][..text.len()].copy_from_slice(text.as_bytes());
}

fn argon2(memory: u64, time: u64, cpus: u64) -> Value {
    let salt = "A".repeat(43) + "=";
    json!({ "type": "argon2id", "memory": memory, "time": time, "cpus": cpus, "salt": salt })
}

#[test]
fn luks2() {
    let sandbox = Sandbox::with_vault();
    let header = sandbox.read("vault");
    rewrite_luks2(&sandbox, &header, |copy| set_json(copy, "/keyslots/0/af/stripes", &json!(4000)));
    capped(&sandbox, "ls vault --key-file key").succeeds();

    let most = u64::from(u32::MAX);
    for (pointer, value, named) in [
        ("/keyslots/0/kdf", argon2(most, 4, 1), "limit"),
        ("/keyslots/0/kdf", argon2(65536, most, 1), "limit"),
        ("/keyslots/0/kdf", argon2(65536, 4, most), "limit"),
        ("/keyslots/0/kdf/iterations", json!(most), "limit"),
        ("/digests/0/iterations", json!(most), "limit"),
        ("/keyslots/0/af/stripes", json!(most), "stripes"),
        ("/keyslots/0/key_size", json!(most), "limit"),
        ("/keyslots/0/area/key_size", json!(most), "limit"),
        ("/keyslots/0/area/size", json!((1_u64 << 62).to_string()), "limit"),
        ("/config/keyslots_size", json!((1_u64 << 62).to_string()), "limit"),
        ("/segments/0/sector_size", json!(1 << 30), "4096"),
    ] {
        rewrite_luks2(&sandbox, &header, |copy| set_json(copy, pointer, &value));
        assert_refused(&sandbox, named);
    }
    rewrite_luks2(&sandbox, &header, |copy| {
        copy[8..16].copy_from_slice(&(1_u64 << 40).to_be_bytes())
    });
    assert_refused(&sandbox, "limit is 4194304");
}

#[test]
fn a_sound_header_that_needs_more_memory_than_there_is_says_how_much() {
    let sandbox = Sandbox::with_vault();
    let kdf = argon2(2 << 20, 4, 1);
    rewrite_luks2(&sandbox, &sandbox.read("vault"), |copy| set_json(copy, "/keyslots/0/kdf", &kdf));
    capped(&sandbox, "key test vault --key-file key").fails(3, "2048 MiB");
}

#[test]
fn luks1() {
    let sandbox = Sandbox::with_custom_vault("16M --type luks1");
    let header = sandbox.read("vault");
    let (key_bytes, digest_iterations, slot_iterations, stripes) = (108, 164, 212, 252);
    for (offset, named) in [
        (key_bytes, "limit"),
        (digest_iterations, "limit"),
        (slot_iterations, "limit"),
        (stripes, "stripes"),
    ] {
        sandbox.overwrite("vault", 0, &header[..1024]);
        sandbox.overwrite("vault", offset, &[0xFF; 4]);
        assert_refused(&sandbox, named);
    }
}
