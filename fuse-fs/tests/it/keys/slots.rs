use std::fs::File;

use super::{HEADER, add_key, cryptsetup, cryptsetup_opens, key_files, opens, slots};
use crate::support::{CHEAP_KDF, Outcome, PASSPHRASE, Sandbox};

#[test]
fn test_names_the_slot_and_changes_nothing() {
    let sandbox = Sandbox::with_vault();
    add_key(&sandbox, "a");
    key_files(&sandbox, &["wrong"]);
    sandbox.assert_unchanged("vault", || {
        assert!(sandbox.ok("key test vault --key-file a").contains("key slot 1"));
        sandbox.run("key test vault --key-file a --key-slot 0").fails(2, "passphrase");
        assert_eq!(sandbox.ok("key list vault").lines().count(), 3);
        for command in ["test", "add --recovery", "change --new-key-file a", "remove"] {
            sandbox.run(&format!("key {command} vault --key-file wrong")).fails(2, "passphrase");
        }
    });
}

#[test]
fn test_judges_a_plain_volume_by_its_filesystem() {
    let sandbox = Sandbox::new();
    let Some(_) = sandbox.fixture("plain-4096", "vault") else { return };
    let flags = "vault --type plain --key-size 512 --hash sha512 --sector-size 4096";
    sandbox.run_with_input(&format!("key test {flags}"), PASSPHRASE).succeeds();
    sandbox.run_with_input(&format!("key test {flags}"), "wrong").fails(2, "no filesystem");
    sandbox.run("key add vault --type plain").fails(1, "no key slots");
}

#[test]
fn piped_passphrases_are_the_old_line_and_then_the_new() {
    let sandbox = Sandbox::with_vault();
    key_files(&sandbox, &["a"]);
    let change = format!("key change vault {CHEAP_KDF}");
    sandbox.run_with_input(&change, format!("{PASSPHRASE}\n\n")).fails(1, "empty");
    sandbox.run_with_input(&change, format!("{PASSPHRASE}\na\n")).succeeds();
    assert!(opens(&sandbox, "a") && !opens(&sandbox, "key"));
}

#[test]
fn key_slot_means_what_it_does_to_cryptsetup() {
    let sandbox = Sandbox::with_vault();
    key_files(&sandbox, &["a"]);
    let add = format!("key add vault --key-file key --new-key-file a {CHEAP_KDF}");
    sandbox.ok(&format!("{add} --key-slot 5"));
    sandbox.ok(&format!("{add} --key-slot 0 --new-key-slot 3"));
    sandbox.run(&format!("{add} --key-slot 5 --new-key-slot 4")).fails(2, "passphrase");
    // With no passphrase to be had, only a refusal that comes first can give this code.
    sandbox.run("key add vault --key-slot 5").fails(5, "slot 5");
    sandbox.run("key add vault --key-slot 32").fails(1, "32");
    assert_eq!(slots(&sandbox), [0, 3, 5]);
}

#[test]
fn the_last_slot_stays() {
    let sandbox = Sandbox::with_vault();
    add_key(&sandbox, "a");
    sandbox.run("key remove vault --key-file key --kill-slot 4").fails(1, "4");
    sandbox.ok("key remove vault --key-file key --kill-slot 1");
    sandbox.assert_unchanged("vault", || {
        sandbox.run("key remove vault --key-file key").fails(1, "last");
        sandbox.run("key remove vault --key-file key --kill-slot 0").fails(1, "last");
    });
    assert!(opens(&sandbox, "key") && !opens(&sandbox, "a"));
}

#[test]
fn killing_a_slot_takes_a_passphrase_that_remains() {
    let sandbox = Sandbox::with_vault();
    add_key(&sandbox, "a");
    sandbox.assert_spares("vault", "key remove vault --key-file key --kill-slot 0", 1, "remains");
    add_key(&sandbox, "a");
    sandbox.run("key remove vault --key-file a --kill-slot 1").succeeds().says("opens key slot 2");
}

#[test]
fn a_passphrase_that_was_added_twice_goes_at_once() {
    let change = format!("change --new-key-file b {CHEAP_KDF}");
    for edit in ["remove", "remove --key-slot 2", &change] {
        let sandbox = Sandbox::with_vault();
        key_files(&sandbox, &["b"]);
        add_key(&sandbox, "a");
        add_key(&sandbox, "a");
        sandbox.ok(&format!("key {edit} vault --key-file a"));
        assert!(opens(&sandbox, "key") && !opens(&sandbox, "a"), "{edit}");
        assert_ne!(cryptsetup_opens(&sandbox, "a"), Some(true));
    }
}

#[test]
fn a_recovery_key_is_listed_and_sets_a_new_passphrase() {
    let sandbox = Sandbox::with_vault();
    key_files(&sandbox, &["a"]);
    sandbox.write("saved", sandbox.ok("key add vault --recovery --key-file key"));
    let change = format!("key change vault --key-file saved --new-key-file a {CHEAP_KDF}");
    sandbox.run(&change).succeeds().says("The recovery key");
    assert!(opens(&sandbox, "saved") && opens(&sandbox, "a"));
    let list = sandbox.json("key list vault --json");
    let is_marked = |index: usize| list[index]["recovery_key"] == true;
    assert_eq!([0, 1, 2].map(is_marked), [false, true, false]);
    if let Some(dump) = cryptsetup(&sandbox, "luksDump vault") {
        assert!(dump.contains("0: systemd-recovery\n\tKeyslot:    1"), "{dump}");
    }
}

#[test]
fn old_metadata_cannot_bring_back_a_removed_or_changed_key() {
    let change = format!("change --new-key-file b {CHEAP_KDF}");
    for (format, metadata) in [("luks1", 1024), ("luks2", 32 << 10)] {
        for edit in ["remove", &change] {
            let sandbox = Sandbox::with_custom_vault(&format!("16M --type {format}"));
            add_key(&sandbox, "a");
            key_files(&sandbox, &["b"]);
            let before = sandbox.read("vault");
            sandbox.ok(&format!("key {edit} vault --key-file a"));
            assert!(sandbox.read("vault")[HEADER..] == before[HEADER..]);
            sandbox.overwrite("vault", 0, &before[..metadata]);
            assert_eq!(slots(&sandbox), [0, 1]);
            assert!(opens(&sandbox, "key") && !opens(&sandbox, "a"), "{format}: {edit}");
        }
    }
}

#[test]
fn a_recovery_key_works_typed_or_saved() {
    let sandbox = Sandbox::with_vault();
    let added = sandbox.run("key add vault --recovery --key-file key").succeeds();
    let recovery = added.says("key slot 1").text();
    assert_eq!(recovery.split('-').map(str::len).collect::<Vec<_>>(), [8; 8]);
    sandbox.run_with_input("key test vault", format!("{recovery}\n")).succeeds();
    sandbox.write("saved", &recovery);
    assert!(opens(&sandbox, "saved"));
    assert_ne!(cryptsetup_opens(&sandbox, "saved"), Some(false));
    assert_ne!(sandbox.ok("key add vault --recovery --key-file saved"), recovery);
}

#[test]
fn a_recovery_key_that_cannot_be_shown_is_not_kept() {
    let sandbox = Sandbox::with_vault();
    let mut command = sandbox.command("key add vault --recovery --key-file key");
    command.stdout(File::options().write(true).open("/dev/full").unwrap());
    Outcome::of(&mut command).fails(7, "no recovery key was added");
    assert_eq!(slots(&sandbox), [0]);
}

#[test]
fn the_volume_key_that_cryptsetup_dumps_edits_slots() {
    let sandbox = Sandbox::with_vault();
    key_files(&sandbox, &["a"]);
    let dump = "luksDump vault --dump-volume-key --volume-key-file raw --key-file key";
    let Some(_) = cryptsetup(&sandbox, dump) else { return };
    let change = format!("key change vault --volume-key-file raw --new-key-file a {CHEAP_KDF}");
    sandbox.run(&change).fails(1, "--key-slot");
    sandbox.ok(&format!("{change} --key-slot 0"));
    assert!(opens(&sandbox, "a") && !opens(&sandbox, "key"));
}

#[test]
fn a_container_in_use_can_be_inspected_but_not_edited() {
    let sandbox = Sandbox::with_vault();
    let holder = sandbox.open("vault");
    holder.lock().unwrap();
    sandbox.run("key add vault --recovery --key-file key").fails(5, "in use");
    assert!(opens(&sandbox, "key"));
    sandbox.ok("header backup vault --header-backup-file saved");
    sandbox.run("header restore vault --header-backup-file saved").fails(5, "in use");
    sandbox.ok("key export vault --key-file key --no-wrap --output vault.xml");
}

#[test]
fn a_slot_that_is_wiped_is_no_way_in() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok("key add vault --recovery -d key");
    // Inside the material of the second slot.
    sandbox.overwrite("vault", 80 * 4096, &[0; 4096]);
    sandbox.assert_spares("vault", "key remove vault -d key", 1, "last");
}
