//! Containers with a tag for each sector.

use sectorlock_testkit::{manifest, seeded_bytes, sha256_hex};

use crate::support::*;

impl Sandbox {
    /// Flips a bit of the stored form of the payload's byte `offset`, within its first 16 MiB.
    pub(crate) fn damage(&self, name: &str, offset: u64) {
        let info = self.json(&format!("info {name} --json"));
        let number = |value: &serde_json::Value| value.as_u64().unwrap();
        let overhead = &info["overhead"];
        let tags = (16 << 20) / number(&info["sector_size"]) * number(&overhead["tag_size"]);
        let start = number(&info["payload_offset"]) + 4096 + number(&overhead["journal_size"]);
        let place = start + tags + offset;
        self.overwrite(name, place, &[self.read(name)[place as usize] ^ 1]);
    }

    /// Where in the payload of a sound container `bytes` are.
    pub(crate) fn find(&self, name: &str, bytes: &[u8]) -> u64 {
        let payload = self.run(&format!("decrypt {name} - -d key")).succeeds().stdout;
        512 * payload.chunks(512).position(|sector| sector == &bytes[..512]).unwrap() as u64
    }
}

#[test]
fn the_files_of_every_fixture_are_read_and_nothing_is_written() {
    let rows = manifest("fixtures/kernel/manifest.tsv").unwrap_or_default();
    for row in rows.iter().filter(|row| row["dm_table"].contains("integrity")) {
        let (sandbox, name) = (Sandbox::new(), row["file"].trim_end_matches(".img.xz"));
        let Some(fixture) = sandbox.fixture(name, "vault") else { return };
        let flags = match row["open"].strip_prefix("integritysetup open") {
            Some(flags) => format!("--type integrity {flags}"),
            None => "-d key".to_owned(),
        };
        let decrypted = sandbox.assert_unchanged("vault", || {
            sandbox.ok(&format!("get vault / out {flags}"));
            sandbox.run(&format!("decrypt vault - {flags}"))
        });
        sandbox.assert_has_files("out", &fixture);
        // One of them was never written past its first 2 MiB.
        let whole = !row["format"].contains("--integrity-no-wipe");
        assert_eq!(decrypted.code, Some(if whole { 0 } else { 6 }), "{name}");
        assert_eq!(sha256_hex(&decrypted.stdout), row["plaintext_sha256"], "{name}");
    }
}

#[test]
fn a_changed_sector_is_named_with_its_file_and_replacing_the_file_saves_the_rest() {
    let (sandbox, data) = (Sandbox::new(), seeded_bytes(1, 20_000));
    sandbox.write("data", &data);
    sandbox.ok(&format!("create vault --size 16M -d key --integrity hmac-sha256 {CHEAP_KDF}"));
    assert!(sandbox.ok("info vault").contains("0.78% for 32-byte tags"));
    sandbox.judge("cryptsetup", "open --test-passphrase -d key vault");
    sandbox.ok("put vault data hurt -d key");
    sandbox.ok("put vault key sound -d key");
    sandbox.ok("check vault -d key");
    let offset = sandbox.find("vault", &data[4096..]);
    sandbox.damage("vault", offset + 100);

    let report = sandbox.run("check vault -d key --json").fails(6, "damaged").text();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["bad_sectors"], serde_json::json!([offset / 4096]));
    assert_eq!(report["problems"][0]["sectors"], report["bad_sectors"]);
    assert!(report["problems"][0]["path"].as_str().unwrap().ends_with("hurt"));
    sandbox.run("decrypt vault out -d key").fails(6, "failed authentication");
    assert!(!sandbox.path("out").exists());
    assert!(
        data.starts_with(&sandbox.run("cat vault hurt -d key").fails(6, "authentication").stdout)
    );
    assert_eq!(sandbox.ok("cat vault sound -d key"), PASSPHRASE);

    sandbox.ok("put vault data hurt -d key --force");
    assert!(sandbox.run("cat vault hurt -d key").succeeds().stdout == data);
}

#[test]
fn convert_adds_authentication_and_grow_writes_every_tag() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok("put vault key inside -d key");
    sandbox.run("convert vault new -d key --integrity hmac-sha256").fails(1, "--new-integrity");
    sandbox.ok(&format!(
        "convert vault new -d key --new-key-file key {CHEAP_KDF} \
         --new-cipher aes-gcm-random --new-integrity aead"
    ));
    assert_eq!(sandbox.json("info new --json")["overhead"]["tag_size"], 28);
    sandbox.ok("grow new --size 40M -d key");
    assert_eq!(sandbox.metadata("new").len(), 40 << 20);
    assert!(sandbox.json("info new --json")["payload_size"].as_u64().unwrap() > 36 << 20);
    sandbox.ok("check new -d key");
    sandbox.run("put new key more -d key --integrity-no-journal").succeeds().says("a crash");
    sandbox.assert_filesystem_clean("new");
    assert_eq!(sandbox.ok("cat new inside -d key"), PASSPHRASE);
}

#[test]
fn an_image_is_padded_to_a_page_whether_it_is_a_file_or_a_stream() {
    let (sandbox, image) = (Sandbox::new(), seeded_bytes(2, (1 << 20) + 512));
    sandbox.write("image", &image);
    let flags = format!("-d key -c aegis128-random --integrity aead {CHEAP_KDF}");
    sandbox.ok(&format!("encrypt image a {flags}"));
    sandbox.run_with_input(&format!("encrypt - b {flags}"), &image).succeeds();
    for name in ["a", "b"] {
        let payload = sandbox.run(&format!("decrypt {name} - -d key")).succeeds().stdout;
        assert!(payload == [&image[..], &[0; 3584]].concat());
    }
}

#[test]
fn standalone_volumes_take_integritysetups_flags() {
    let sandbox = Sandbox::new();
    sandbox.run("create crc --size 8M --type integrity").succeeds().says("not encrypted");
    sandbox.ok("put crc key inside --type integrity");
    assert_eq!(sandbox.ok("cat crc inside --type integrity --integrity crc32c"), PASSPHRASE);
    if let Some(dump) = sandbox.judge("integritysetup", "dump crc") {
        assert!(dump.contains("fix_hmac"), "{dump}");
    }

    let flags = "--type integrity --integrity hmac-sha256";
    sandbox.ok(&format!(
        "create mac --size 8M {flags} --integrity-key-file key --integrity-key-size 7"
    ));
    sandbox.write("short", "correct");
    sandbox.ok(&format!("check mac {flags} --key-file short"));
    sandbox.run(&format!("ls mac {flags} --integrity-key-file key")).fails(2, "wrong key");
    sandbox.run("ls mac --type integrity").fails(2, "wrong algorithm");
    // Or a container could be swapped for one that asks for no passphrase.
    sandbox.run("ls crc -d key").fails(4, "--type");
}
