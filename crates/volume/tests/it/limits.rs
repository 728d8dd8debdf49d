//! Headers that ask for too much.

use sectorlock_block::MemoryDevice;
use sectorlock_volume::{Error, ErrorKind, Format, KdfOptions};
use serde_json::{Value, json};

use crate::support::*;

/// Set to a memory cap in MiB when the test binary runs [`CAPPED_TEST`] under that cap.
pub(crate) const CAPPED: &str = "SECTORLOCK_TEST_CAP";
pub(crate) const CAPPED_TEST: &str = "limits::a_memory_cap_gives_errors_and_no_abort";

fn argon2(time: u64, memory: u64, cpus: u64) -> Value {
    json!({"type": "argon2id", "time": time, "memory": memory, "cpus": cpus, "salt": "AAAAAAAAAAA="})
}

#[test]
fn absurd_headers_are_refused_with_the_limit() {
    let huge = || Value::from((1u64 << 63).to_string());
    let kdf = "keyslots/0/kdf";
    let cases = [
        (kdf, argon2(4, u32::MAX.into(), 4), "Argon2 memory, and the limit is 4194304"),
        (kdf, argon2(4, 1 << 40, 4), "Argon2 memory, and the limit is 4194304"),
        (kdf, argon2(1 << 30, 1 << 20, 4), "passes over Argon2 memory, and the limit is 1024"),
        (kdf, argon2(4, 1 << 20, 100_000), "lanes, and the limit is 64"),
        ("keyslots/0/kdf/iterations", u32::MAX.into(), "iterations, and the limit is 1000000000"),
        ("digests/0/iterations", u32::MAX.into(), "iterations, and the limit is 1000000000"),
        ("keyslots/0/af/stripes", u64::MAX.into(), "stripes, and the limit is 4000"),
        ("keyslots/0/key_size", u32::MAX.into(), "bytes of key, and the limit is 512"),
        ("keyslots/0/area/key_size", u32::MAX.into(), "bytes of key, and the limit is 512"),
        ("keyslots/0/area/size", huge(), "the limit is 134217728"),
        ("config/keyslots_size", huge(), "the limit is 134217728"),
        ("segments/0/sector_size", (1 << 30).into(), "the limit is 4096"),
        ("segments/0/offset", huge(), "before the payload"),
        ("segments/0/size", huge(), "bytes of payload"),
    ];
    let luks2 = container(Format::Luks2);
    for (path, value, words) in cases {
        let disk = MemoryDevice::clone(&luks2);
        set_json(&disk, path, value);
        assert_refused(open(&disk), ErrorKind::Unsupported, words);
    }
    edit_copies(&luks2, |copy| copy[8..16].fill(0x7f));
    assert_refused(open(&luks2), ErrorKind::Unsupported, "metadata, and the limit is 4194304");

    let luks1 = container(Format::Luks1);
    let fields = [
        (108, "of key"),
        (164, "iterations"),
        (212, "iterations"),
        (248, "of header"),
        (252, "stripes"),
    ];
    for (offset, words) in fields {
        let disk = MemoryDevice::clone(&luks1);
        patch(&disk, offset, &[0xff; 4]);
        assert_refused(open(&disk), ErrorKind::Unsupported, &format!("{words}, and the limit is"));
    }
}

#[test]
fn an_absurd_slot_does_not_hide_a_sound_one() {
    let disk = with_slots(Format::Luks2, &["second"]);
    set_json(&disk, "keyslots/0/kdf", argon2(4, 1 << 30, 4));
    assert_eq!(slot_of(&disk, "second"), Some(1));
}

#[cfg(target_os = "linux")]
#[test]
fn a_memory_cap_gives_errors_and_no_abort() {
    let Ok(cap) = std::env::var(CAPPED) else {
        let script = format!("ulimit -v 1048576; {CAPPED}=1024 exec \"$0\" --exact {CAPPED_TEST}");
        let mut shell = std::process::Command::new("sh");
        shell.arg("-c").arg(script).arg(std::env::current_exe().unwrap());
        assert!(sectorlock_testkit::run(&mut shell).contains("1 passed"));
        return;
    };
    let cap: u64 = cap.parse().unwrap();
    if cap == 1024 {
        absurd_headers_are_refused_with_the_limit();
    }
    let disk = container(Format::Luks2);
    let (mut header, key) = unlocked(&disk);
    let before = disk.to_vec();
    let greedy = KdfOptions::new().with_iterations(4).with_memory_kib(cap as u32 * 1024);
    let words = format!("needs {cap} MiB");
    let added = header.add_key(&key, &"second".into(), None, &greedy);
    assert_refused(added, ErrorKind::OutOfMemory, &words);
    assert!(disk.to_vec() == before);

    // Another slot's wrong passphrase must not be blamed.
    header.add_key(&key, &"second".into(), None, &cheap_argon2()).unwrap();
    set_json(&disk, "keyslots/0/kdf", argon2(4, cap * 1024, 4));
    match open(&disk) {
        Err(Error::NotEnoughMemory { needed, available: Some(available), .. }) => {
            assert!(needed == cap * MIB && available < needed);
        }
        other => panic!("{other:?}"),
    }
}
