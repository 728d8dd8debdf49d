//! `create` and `info`.

use std::os::unix::fs::MetadataExt;

use sectorlock_testkit::seeded_bytes;

use crate::support::*;

fn create(sandbox: &Sandbox, arguments: &str) -> Outcome {
    sandbox.run(&format!("create {arguments} --key-file key {CHEAP_KDF}"))
}

/// cryptsetup's description of the header, with single spaces.
fn luks_dump(sandbox: &Sandbox, name: &str) -> Option<String> {
    sandbox.judge("cryptsetup", &format!("open --test-passphrase --key-file key {name}"))?;
    let dump = sandbox.judge("cryptsetup", &format!("luksDump {name}"))?;
    Some(dump.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn the_defaults_are_luks2_with_aes_256_and_argon2id() {
    let sandbox = Sandbox::new();
    let line = "create vault --size 16M --key-file key --pbkdf-memory 1024 --iter-time 10";
    let outcome = sandbox.run(line).succeeds();
    assert_eq!((&*outcome.text(), &*outcome.stderr), ("", ""), "a script hears nothing");

    let file = sandbox.metadata("vault");
    assert_eq!((file.len(), file.mode() & 0o777), (16 << 20, 0o600));
    assert!(file.blocks() * 512 >= 16 << 20, "the space is reserved");
    assert_has(&sandbox.ok("info vault"), &["LUKS2", "AES-256", "4096 bytes", "2 MiB", "argon2id"]);
    let info = sandbox.json("info vault --json");
    assert_eq!([&info["type"], &info["cipher"]], ["luks2", "aes-xts-plain64"]);
    assert_eq!([&info["payload_offset"], &info["payload_size"]], [2 << 20, 14 << 20]);
    assert_eq!(info["key_slots"][0]["memory_kib"], 1024);

    sandbox.assert_filesystem_clean("vault");
    let Some(dump) = luks_dump(&sandbox, "vault") else { return };
    assert_has(&dump, &["Version: 2", "cipher: aes-xts-plain64 sector: 4096", "Key: 512 bits"]);
    assert_has(&dump, &["PBKDF: argon2id", "Memory: 1024", info["uuid"].as_str().unwrap()]);
}

#[test]
fn every_flag_reaches_the_header() {
    let sandbox = Sandbox::new();
    let uuid = "01234567-89ab-4def-8123-456789abcdef";
    let flags =
        format!("--key-size 256 --sector-size 1024 --hash sha512 --label Büro --uuid {uuid}");
    create(&sandbox, &format!("two --size 16M {flags}")).succeeds();
    create(&sandbox, "one --size 16M --type luks1").succeeds();
    let argon2i = "--pbkdf argon2i --pbkdf-memory 64 --pbkdf-parallel 1 --pbkdf-force-iterations 5";
    sandbox.ok(&format!("create argon --size 16M -d key {argon2i}"));
    sandbox.assert_filesystem_clean("one");

    let Some(dump) = luks_dump(&sandbox, "two") else { return };
    assert_has(&dump, &["Key: 256 bits", "sector: 1024", "Hash: sha512 Iterations: 1000"]);
    assert_has(&dump, &["Label: Büro", uuid]);
    assert_has(&luks_dump(&sandbox, "one").unwrap(), &["Version: 1", "MK bits: 512"]);
    let dump = luks_dump(&sandbox, "argon").unwrap();
    assert_has(&dump, &["PBKDF: argon2i Time cost: 5 Memory: 64 Threads: 1"]);
}

#[test]
fn a_detached_header_is_needed_to_open() {
    let sandbox = Sandbox::new();
    create(&sandbox, "vault --size 16M --header head").succeeds();
    assert_eq!(sandbox.metadata("head").mode() & 0o777, 0o600);
    sandbox.run("ls vault --key-file key").fails(4, "--header");
    sandbox.ok("ls vault --key-file key --header head");
    sandbox.judge("cryptsetup", "open --test-passphrase --key-file key --header head vault");
}

#[test]
fn sparse_reserves_little_and_fill_leaves_no_zeros() {
    let sandbox = Sandbox::new();
    create(&sandbox, "sparse --size 1G --sparse").succeeds();
    assert!(sandbox.metadata("sparse").blocks() * 512 < 100 << 20);
    assert_eq!(sandbox.json("info sparse --json")["payload_offset"], 16 << 20);

    create(&sandbox, "full --size 16M --fill").succeeds();
    assert!(sandbox.read("full")[2 << 20..].chunks(512).all(|sector| sector != [0; 512]));
}

#[test]
fn too_small_a_size_is_refused_with_one_that_works() {
    let sandbox = Sandbox::new();
    let refusal = create(&sandbox, "vault --size 100K").fails(1, "minimum").stderr;
    assert_eq!(sandbox.names(), ["key"]);
    let advised = refusal.split("--size ").nth(1).unwrap().split(' ').next().unwrap();
    sandbox.create("vault", advised);
    sandbox.assert_filesystem_clean("vault");
}

#[test]
fn a_weak_cipher_is_warned_of_and_ecb_is_refused() {
    let sandbox = Sandbox::new();
    create(&sandbox, "ecb --size 16M --cipher aes-ecb").fails(1, "show through");
    create(&sandbox, "cbc --size 16M --cipher aes-cbc-plain").succeeds().says("warning:");
    assert_eq!(sandbox.names(), ["cbc", "key"]);
}

#[test]
fn more_than_16_tib_under_one_key_is_warned_of_before_the_prompt() {
    let sandbox = Sandbox::with_vault();
    for line in ["create new --sparse --size", "grow vault --size"] {
        let stopped = |size| sandbox.run(&format!("{line} {size}")).fails(1, "no passphrase");
        stopped("17T").says("2^40 blocks");
        assert!(!stopped("16T").stderr.contains("warning"));
    }
}

#[test]
fn info_needs_no_header_when_it_has_a_key_backup() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok("key export vault --output backup.xml --no-wrap -d key");
    sandbox.overwrite("vault", 0, &vec![0; 2 << 20]);
    sandbox.run("info vault").fails(4, "header restore");
    let info = sandbox.json("info vault --key-backup backup.xml --json");
    assert_eq!(info["payload_offset"], 2 << 20);
}

#[test]
fn only_force_replaces_a_file_and_never_one_in_use() {
    let sandbox = Sandbox::with_vault();
    sandbox.assert_unchanged("vault", || {
        // With no key file, this also shows that the refusal comes before the prompt.
        sandbox.run("create vault --size 20M").fails(5, "exists").says("--force");
        create(&sandbox, "vault --size 1K --force").fails(1, "minimum");
        let held = sandbox.open("vault");
        held.lock().unwrap();
        create(&sandbox, "vault --size 20M --force").fails(5, "in use");
        held.unlock().unwrap();
    });
    let over_key = format!("create key --size 20M --force --key-file key {CHEAP_KDF}");
    sandbox.assert_spares("key", &over_key, 1, "is being read");
    create(&sandbox, "vault --size 20M --force").succeeds();
    assert_eq!(sandbox.metadata("vault").len(), 20 << 20);
    assert_eq!(sandbox.names(), ["key", "vault"]);
}

#[test]
fn without_a_filesystem_the_error_points_to_raw() {
    let sandbox = Sandbox::new();
    create(&sandbox, "vault --size 4M --filesystem none").succeeds();
    sandbox.run("ls vault --key-file key").fails(4, "mount --raw vault");
}

#[test]
fn a_folder_fills_it_with_the_given_owner_and_epoch() {
    let sandbox = Sandbox::new();
    let data = seeded_bytes(1, 3 << 20);
    sandbox.write("site/deep/data", &data);
    let line = format!("create vault --from site --size auto --owner 12:34 -d key {CHEAP_KDF}");
    Outcome::of(sandbox.command(&line).env("SOURCE_DATE_EPOCH", "soon")).fails(1, "soon");
    Outcome::of(sandbox.command(&line).env("SOURCE_DATE_EPOCH", "86400")).succeeds();

    assert!(sandbox.metadata("vault").len() < 24 << 20);
    assert!(sandbox.run("cat vault deep/data -d key").succeeds().stdout == data);
    let file = &sandbox.json("ls vault deep --json -d key")[0];
    assert_eq!([&file["uid"], &file["gid"], &file["mtime"]], [12, 34, 86_400]);
    sandbox.assert_filesystem_clean("vault");
}

#[test]
fn a_folder_that_does_not_fit_or_is_missing_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("site/data", seeded_bytes(1, 9 << 20));
    create(&sandbox, "vault --from site --size 10M").fails(7, "larger --size");
    create(&sandbox, "vault --from nowhere").fails(7, "nowhere");
    assert_eq!(sandbox.names(), ["key", "site"]);
}

#[test]
fn two_builds_with_one_epoch_uuid_and_volume_key_have_the_same_payload() {
    let sandbox = Sandbox::new();
    sandbox.write("volume.key", sectorlock_testkit::seeded_bytes(1, 64));
    sandbox.write("tagged.key", sectorlock_testkit::seeded_bytes(2, 96));
    let build = |name: &str, flags: &str| {
        for index in 0..40 {
            let data = sectorlock_testkit::seeded_bytes(index, 3000 * index as usize);
            sandbox.write(&format!("{name}.tree/{}/{index}", index % 3), data);
        }
        let line = format!(
            "create {name} --force --from {name}.tree -d key {CHEAP_KDF} \
             --uuid 01234567-89ab-4def-8123-456789abcdef {flags}"
        );
        sandbox.run_after("export SOURCE_DATE_EPOCH=1700000000", &line).succeeds();
        let offset = sandbox.json(&format!("info {name} --json"))["payload_offset"].as_u64();
        sandbox.read(name).split_off(offset.unwrap() as usize)
    };
    for flags in [
        "--owner 1:2 --volume-key-file volume.key",
        "--owner 1:2 --volume-key-file volume.key --size auto --type luks1",
        "--owner 1:2 --volume-key-file tagged.key --size auto --integrity hmac-sha256",
        "--filesystem fat --volume-key-file volume.key",
    ] {
        assert!(build("one", flags) == build("two", flags), "{flags}");
    }
    assert!(build("one", "--size auto") != build("two", "--size auto"));
    sandbox.write("short.key", [[1; 16], [2; 16]].concat());
    let line = format!("create new --volume-key-file short.key -d key {CHEAP_KDF}");
    sandbox.run(&line).fails(1, "has 256 bits, not 512");
}
