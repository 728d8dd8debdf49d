//! Containers that cryptsetup and Linux wrote.

use sectorlock_testkit::{sha256_hex, tool};

use crate::support::*;

#[test]
fn their_files_are_read_and_nothing_is_written() {
    for name in [
        "luks1-aes-xts-plain64",
        "luks2-aes-xts-512",
        "luks2-aes-xts-4096",
        "luks2-argon2id",
        "luks2-argon2i",
        "dirty-ext4-luks2-aes-xts",
    ] {
        let sandbox = Sandbox::new();
        let Some(fixture) = sandbox.fixture(name, "vault") else { return };
        sandbox.assert_unchanged("vault", || {
            sandbox.ok("get vault / out -d key");
            sandbox.ok("check vault -d key");
        });
        assert!(!fixture.files().is_empty());
        sandbox.assert_has_files("out", &fixture);
        sandbox.ok("put vault key added -d key");
        sandbox.assert_filesystem_clean("vault");
    }
}

#[test]
fn plain_volumes_open_with_the_flags_that_cryptsetup_took() {
    for name in ["plain-4096", "plain-4096-iv-large"] {
        let sandbox = Sandbox::new();
        let Some(fixture) = sandbox.fixture(name, "vault") else { return };
        let flags = fixture.row["open"].strip_prefix("cryptsetup open -q ").unwrap();
        let key = fixture.row["dm_table"].split(' ').nth(4).unwrap();
        sandbox.write("raw", hex::decode(key).unwrap());

        let line = format!("decrypt vault - {flags}");
        for outcome in [
            sandbox.run_with_input(&line, format!("{PASSPHRASE}\n")),
            sandbox.run_with_input(&format!("{line} --key-file -"), PASSPHRASE),
            sandbox.run(&format!("{line} --key-file raw")).says("--hash is not used"),
            sandbox.run(&format!("{line} --volume-key-file raw")),
        ] {
            assert_eq!(sha256_hex(&outcome.succeeds().stdout), fixture.row["plaintext_sha256"]);
        }
        let doubt = "cannot tell a wrong key";
        sandbox.run_with_input(&line, "wrong").fails(2, "--unverified");
        sandbox.run_with_input(&format!("ls vault {flags}"), "wrong").fails(4, doubt);
    }
}

#[test]
fn offset_and_skip_count_512_byte_sectors() {
    let sandbox = Sandbox::new();
    let Some(fixture) = sandbox.fixture("luks2-aes-xts-512", "vault") else { return };
    let key = fixture.row["dm_table"].split(' ').nth(4).unwrap();
    sandbox.write("raw", hex::decode(key).unwrap());
    let whole = sandbox.run("decrypt vault - --master-key-file raw").succeeds().stdout;
    assert_eq!(sha256_hex(&whole), fixture.row["plaintext_sha256"]);

    let line = "decrypt vault - --type plain --key-size 512 --key-file raw --offset 1027 --skip 3";
    assert!(sandbox.run(&format!("{line} --unverified")).succeeds().stdout == whole[3 * 512..]);
}

#[test]
fn info_shows_cryptsetup_s_slots_and_key_slot_picks_one() {
    let Some(_) = tool("cryptsetup") else { return };
    let sandbox = Sandbox::with_vault();
    sandbox.write("other", "battery staple");
    sandbox.judge("cryptsetup", &format!("luksAddKey -q -d key -S 5 {CHEAP_KDF} vault other"));
    assert!(sandbox.ok("info vault").contains("Key slot 5:"));
    sandbox.ok("ls vault -d other --key-slot 5");
    sandbox.run("ls vault -d other --key-slot 0").fails(2, "passphrase");
}
