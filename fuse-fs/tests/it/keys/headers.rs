use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::{add_key, backed_up_vault, key_files, opens, zero_header};
use crate::pty::Terminal;
use crate::support::{CHEAP_KDF, Sandbox};

const BACK_UP: &str = "header backup vault --header-backup-file saved";
const RESTORE: &str = "header restore vault --header-backup-file saved";

#[test]
fn a_backup_mends_a_zeroed_header() {
    let sandbox = backed_up_vault("");
    sandbox.assert_unchanged("vault", || sandbox.ok(BACK_UP));
    assert_eq!(sandbox.metadata("saved").mode() & 0o777, 0o600);
    let whole = sandbox.read("vault");
    zero_header(&sandbox);
    sandbox.run("key test vault --key-file key").fails(4, "vault");
    sandbox.ok(RESTORE);
    assert!(sandbox.read("vault") == whole);
}

#[test]
fn a_backup_replaces_nothing_by_accident() {
    let sandbox = Sandbox::with_vault();
    sandbox.write("saved", "precious");
    sandbox.assert_spares("saved", BACK_UP, 5, "--force");
    sandbox.assert_unchanged("vault", || {
        let over_itself = "header backup vault --header-backup-file vault --force";
        sandbox.run(over_itself).fails(1, "is being read");
        sandbox.run(RESTORE).fails(4, "saved");
    });
    sandbox.run("header backup key --header-backup-file other").fails(4, "key");
    assert_eq!(sandbox.names(), ["key", "saved", "vault"]);
    sandbox.ok(&format!("{BACK_UP} --force"));
    sandbox.open("saved").set_len(64 << 10).unwrap();
    sandbox.assert_unchanged("vault", || assert_ne!(sandbox.run(RESTORE).code, Some(0)));
}

#[test]
fn the_header_of_another_volume_needs_force() {
    let sandbox = Sandbox::with_vault();
    sandbox.create("other", "16M");
    sandbox.ok("header backup other --header-backup-file saved");
    sandbox.assert_spares("vault", RESTORE, 5, "--force");
    sandbox.ok(&format!("{RESTORE} --force"));
    let uuid = |name| sandbox.json(&format!("info {name} --json"))["uuid"].take();
    assert_eq!(uuid("vault"), uuid("other"));
}

#[test]
fn a_terminal_is_asked_first() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok(BACK_UP);
    add_key(&sandbox, "a");
    for (answer, restored) in [("", false), ("yes", true)] {
        let mut terminal = Terminal::spawn(sandbox.command(RESTORE));
        terminal.answer("Type yes", answer);
        assert_eq!(terminal.finish().0.success(), restored);
        assert_eq!(opens(&sandbox, "a"), !restored);
    }
}

#[test]
fn with_a_detached_header_the_data_is_never_written() {
    let sandbox = Sandbox::new();
    key_files(&sandbox, &["a"]);
    sandbox.ok(&format!("create vault --size 16M --header head --key-file key {CHEAP_KDF}"));
    sandbox.assert_unchanged("vault", || {
        sandbox.ok(&format!("key change vault --header head -d key --new-key-file a {CHEAP_KDF}"));
        sandbox.ok(&format!("{BACK_UP} --header head"));
        sandbox.ok("key export vault --header head --key-file a --no-wrap --output vault.xml");
        sandbox.write("head", "");
        sandbox.ok("ls vault --key-backup vault.xml");
        sandbox.ok("ls vault --header head --key-backup vault.xml");
        sandbox.ok(&format!("{RESTORE} --header head"));
        sandbox.ok("ls vault --header head --key-file a");
    });
}

#[test]
fn without_a_header_a_restore_needs_a_sign_that_it_belongs_there() {
    let sandbox = backed_up_vault("");
    sandbox.create("large", "2G --sparse");
    sandbox.ok("header backup large --header-backup-file saved");
    let refused = || sandbox.assert_spares("vault", RESTORE, 5, "no part of the backup");
    // Both tables damaged, then gone, then the keys too, and then a file that was never a volume.
    for offset in [5000, (16 << 10) + 5000] {
        sandbox.overwrite("vault", offset, b"damage");
    }
    refused();
    sandbox.overwrite("vault", 0, &[0; 32 << 10]);
    refused();
    zero_header(&sandbox);
    refused();
    sandbox.write("vault", [&[0; 64 << 10][..], b"precious"].concat());
    refused();
}

#[test]
fn the_right_backup_mends_a_damaged_header_without_force() {
    for flags in ["--type luks1", "--type luks2"] {
        let sandbox = backed_up_vault(flags);
        sandbox.ok(BACK_UP);
        let whole = sandbox.read("vault");
        // The key material survives the first two, and the UUID the last.
        for (offset, length, byte) in [(0, 32 << 10, 0), (0, 32 << 10, 7), (208, 1 << 20, 7)] {
            sandbox.overwrite("vault", offset, &vec![byte; length]);
            sandbox.ok(RESTORE);
            assert!(sandbox.read("vault") == whole, "{flags}: {length} bytes at {offset}");
        }
    }
}

#[test]
fn a_detached_headers_backup_goes_to_a_file_of_its_own() {
    let sandbox = Sandbox::with_custom_vault("16M --header head");
    sandbox.ok(&format!("{BACK_UP} --header head"));
    std::fs::remove_file(sandbox.path("head")).unwrap();
    sandbox.assert_unchanged("vault", || {
        for force in ["", "--force"] {
            let refusal = sandbox.run(&format!("{RESTORE} {force}")).fails(1, "--header");
            assert!(!refusal.stderr.contains("--force"));
        }
        sandbox.ok(&format!("{RESTORE} --header head"));
    });
    assert_eq!(sandbox.metadata("head").mode() & 0o777, 0o600);
    sandbox.ok("ls vault --header head -d key");
}

#[test]
fn another_volumes_header_does_not_pass_as_healthy() {
    let sandbox = Sandbox::with_vault();
    sandbox.create("other", "16M");
    sandbox.ok("header restore vault --header-backup-file other --force");
    let verdict = sandbox.run("check vault -d key").fails(4, "another volume's").text();
    assert!(verdict.starts_with("The contents were not checked"), "{verdict}");
    let convert = format!("convert vault new -d key --new-key-file key {CHEAP_KDF}");
    sandbox.run(&convert).fails(4, "another volume's");
    sandbox.run("decrypt vault out -d key").succeeds().says("another volume's");
}

#[test]
fn a_detached_header_is_only_read_unless_keys_change() {
    let sandbox = Sandbox::with_custom_vault("16M --header head");
    // Root ignores the mode, but not a reader's lock.
    let head = sandbox.open("head");
    head.lock_shared().unwrap();
    head.set_permissions(PermissionsExt::from_mode(0o400)).unwrap();
    sandbox.ok("put vault key /note --header head -d key");
    sandbox.ok("grow vault --size 20M --header head -d key");
    let edit = format!("key add vault --header head -d key --new-key-file key {CHEAP_KDF}");
    assert_ne!(sandbox.run(&edit).says("head").code, Some(0));
}
