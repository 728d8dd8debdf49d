//! Getting back in with a key backup.

use sectorlock_testkit::seeded_bytes;

use super::{
    FROM_BACKUP, backed_up_vault, cryptsetup_opens, key_files, make_backed_up_vault, opens,
    zero_header,
};
use crate::mount::site::Site;
use crate::support::{CHEAP_KDF, PASSPHRASE, Sandbox};

#[test]
fn a_backup_replaces_a_forgotten_passphrase() {
    for format in ["--type luks1", "--type luks2"] {
        let sandbox = backed_up_vault(format);
        key_files(&sandbox, &["a"]);
        sandbox.ok(&format!("key add vault {FROM_BACKUP} --new-key-file a {CHEAP_KDF}"));
        for (slot, why) in [("--key-slot 1", "no effect"), ("--kill-slot 1", "remains")] {
            sandbox.run(&format!("key remove vault {FROM_BACKUP} {slot}")).fails(1, why);
        }
        sandbox.ok("key remove vault --key-file a --kill-slot 0");
        assert_eq!(sandbox.ok("cat vault note --key-file a"), "kept");
        assert!(!opens(&sandbox, "key"));
        assert_ne!(cryptsetup_opens(&sandbox, "a"), Some(false));
    }
}

#[test]
fn with_the_header_zeroed_every_command_still_works() {
    for flags in ["", "--sector-size 512 --key-size 256", "--type luks1"] {
        let sandbox = backed_up_vault(flags);
        sandbox.ok("header backup vault --header-backup-file saved");
        zero_header(&sandbox);
        let read = sandbox.run(&format!("cat vault note {FROM_BACKUP}")).succeeds();
        assert_eq!(read.says("no readable header").text(), "kept");
        for line in ["put vault key /later", "key test vault", "check vault", "info vault"] {
            sandbox.ok(&format!("{line} {FROM_BACKUP}"));
        }
        sandbox.run(&format!("key add vault {FROM_BACKUP}")).fails(4, "convert");

        sandbox.ok(&format!("convert vault new {FROM_BACKUP} --new-key-file key {CHEAP_KDF}"));
        sandbox.ok("header restore vault --header-backup-file saved");
        for name in ["vault", "new"] {
            assert_eq!(sandbox.ok(&format!("cat {name} later --key-file key")), PASSPHRASE);
            sandbox.assert_filesystem_clean(name);
        }
    }
}

#[test]
fn with_the_header_zeroed_a_backup_still_mounts_the_data() {
    let Some(site) = Site::new(&[]) else { return };
    make_backed_up_vault(&site, "");
    site.ok("header backup vault --header-backup-file saved");
    zero_header(&site);
    site.run(&format!("mount vault m {FROM_BACKUP}")).succeeds().says("no readable header");
    assert_eq!(site.read("m/note"), b"kept");
    site.write("m/later", "written with no header");
    site.unmount();

    site.ok("header restore vault --header-backup-file saved");
    assert_eq!(site.ok("cat vault later --key-file key"), "written with no header");
    site.assert_filesystem_clean("vault");
}

#[test]
fn a_backup_made_before_growing_opens_everything() {
    let sandbox = backed_up_vault("");
    let large = seeded_bytes(2, 20 << 20);
    sandbox.write("large", &large);
    sandbox.ok("grow vault --size 40M --key-file key");
    sandbox.ok(&format!("put vault large /large {FROM_BACKUP}"));
    let whole = sandbox.run("decrypt vault - --key-file key").succeeds().stdout;
    zero_header(&sandbox);
    assert!(sandbox.run(&format!("decrypt vault - {FROM_BACKUP}")).succeeds().stdout == whole);
    sandbox.ok(&format!("grow vault --size 48M {FROM_BACKUP}"));
    assert!(sandbox.run(&format!("cat vault large {FROM_BACKUP}")).succeeds().stdout == large);
}

#[test]
fn the_wrong_backup_is_refused_before_anything_is_written() {
    let sandbox = backed_up_vault("");
    sandbox.create("other", "16M");
    sandbox.ok("key export other --key-file key --no-wrap --output other.xml");
    let names = sandbox.names();
    let refused = |lines: &[&str], reason| {
        sandbox.assert_unchanged("vault", || {
            for line in lines {
                sandbox.run(&format!("{line} --key-backup other.xml")).fails(2, reason);
            }
        });
    };
    let lines = ["put vault key /", "grow vault --size 32M", "decrypt vault out", "key test vault"];
    refused(&lines, "digest");
    refused(&["key add vault --recovery", "key remove vault --kill-slot 0"], "digest");
    zero_header(&sandbox);
    refused(&lines, "no filesystem");
    assert_eq!(sandbox.names(), names);
}

#[test]
fn type_plain_gets_past_the_header_of_another_volume() {
    let sandbox = backed_up_vault("");
    sandbox.create("other", "16M");
    sandbox.ok("header restore vault --header-backup-file other --force");
    sandbox.run(&format!("cat vault note {FROM_BACKUP}")).fails(2, "--type plain");
    assert_eq!(sandbox.ok(&format!("cat vault note {FROM_BACKUP} --type plain")), "kept");
}

#[test]
fn a_plain_volume_opens_from_its_backup_with_no_flags() {
    for (name, flag) in [("plain-4096", ""), ("plain-4096-iv-large", "--iv-large-sectors")] {
        let sandbox = Sandbox::new();
        let Some(fixture) = sandbox.fixture(name, "vault") else { return };
        let flags = format!("--type plain --key-size 512 --hash sha512 --sector-size 4096 {flag}");
        let export = format!("key export vault {flags} --no-wrap --force --output vault.xml");
        sandbox.run_with_input(&export, "mistyped").fails(2, "--unverified");
        sandbox.run_with_input(&export, PASSPHRASE).succeeds();
        let payload = sandbox.run("decrypt vault - --key-backup vault.xml").succeeds().stdout;
        assert_eq!(sectorlock_testkit::sha256_hex(&payload), fixture.row["plaintext_sha256"]);
    }
}

#[test]
fn a_payload_with_no_filesystem_needs_the_users_word() {
    let sandbox = Sandbox::new();
    let image = seeded_bytes(3, 1 << 20);
    sandbox.write("image", &image);
    sandbox.ok(&format!("encrypt image vault --key-file key {CHEAP_KDF}"));
    sandbox.ok("key export vault --key-file key --no-wrap --output vault.xml");
    zero_header(&sandbox);
    sandbox.run("decrypt vault - --key-backup vault.xml").fails(2, "--unverified-backup");
    let unverified = "--key-backup vault.xml --unverified-backup";
    assert!(sandbox.run(&format!("decrypt vault - {unverified}")).succeeds().stdout == image);
    sandbox.run(&format!("grow vault --size 8M {unverified}")).fails(1, "reading only");
}
