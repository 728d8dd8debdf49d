//! `reencrypt`.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};
use sectorlock_testkit::seeded_bytes;

use super::{FROM_BACKUP, add_key, backed_up_vault, cryptsetup, cryptsetup_opens, opens, slots};
use crate::pty::Terminal;
use crate::support::{CHEAP_KDF, PASSPHRASE, Sandbox, assert_has, wait_until};

const REENCRYPT: &str = "reencrypt vault --key-file key";

/// Puts a file into `vault` that reaches from before its eighth MiB to after it.
fn put_data(sandbox: &Sandbox) {
    sandbox.write("data", seeded_bytes(1, 8 << 20));
    sandbox.ok("put vault data /data --key-file key");
}

#[track_caller]
fn assert_has_data(sandbox: &Sandbox) {
    let found = sandbox.run("cat vault data --key-file key").succeeds().stdout;
    assert!(found == sandbox.read("data"));
}

#[test]
fn the_files_stay_and_the_backups_go_stale() {
    let sandbox = backed_up_vault("");
    sandbox.ok("header backup vault --header-backup-file saved");
    sandbox.run(&format!("{REENCRYPT} --key-size 256")).succeeds().says("stale");
    assert_eq!(sandbox.json("info vault --json")["key_size"], 256);
    assert_eq!(sandbox.ok("cat vault note --key-file key"), "kept");
    assert_ne!(cryptsetup_opens(&sandbox, "key"), Some(false));

    let restore = "header restore vault --header-backup-file saved";
    sandbox.assert_spares("vault", restore, 5, "--force");
    sandbox.assert_spares("vault", &format!("put vault key /k {FROM_BACKUP}"), 2, "key backup");
    sandbox.assert_spares("vault", &format!("{REENCRYPT} --header saved"), 1, "of its own");

    sandbox.run(&format!("{REENCRYPT} --cipher aes-cbc-essiv:sha256")).succeeds().says("weak");
    sandbox.ok("put vault key /later --key-file key");
    sandbox.assert_filesystem_clean("vault");
}

#[test]
fn a_sparse_container_stays_sparse() {
    let sandbox = Sandbox::with_custom_vault("64G --sparse");
    put_data(&sandbox);
    let before = sandbox.metadata("vault").blocks();
    sandbox.ok(REENCRYPT);
    // A second key slot and the checksums take 508 KiB.
    assert!(sandbox.metadata("vault").blocks() <= before + 2048);
    assert_has_data(&sandbox);
    sandbox.ok("check vault --key-file key");
}

#[test]
fn after_a_failure_in_mid_hotzone_it_can_be_read_and_either_program_finishes_it() {
    for by_cryptsetup in [false, true] {
        let sandbox = Sandbox::with_vault();
        put_data(&sandbox);
        let line = format!("{REENCRYPT} --hotzone-size 4M");
        sandbox.run_after("ulimit -f 16384", &line).fails(7, "unfinished");
        sandbox.assert_unchanged("vault", || {
            assert_has_data(&sandbox);
            sandbox.ok("check vault --key-file key");
            assert_has(&sandbox.ok("info vault"), &["Reencryption:", "unfinished, at"]);
            for line in ["put vault key /k", "grow vault --size 32M", "key change vault"] {
                let outcome = sandbox.run(&format!("{line} --key-file key"));
                assert_ne!(outcome.says("`sectorlock reencrypt`").code, Some(0));
            }
            sandbox.run(&format!("{REENCRYPT} --init-only")).fails(1, "already");
        });
        let resume = "reencrypt vault --resume-only --force-offline-reencrypt --key-file key";
        if by_cryptsetup && cryptsetup(&sandbox, "repair vault --key-file key").is_some() {
            cryptsetup(&sandbox, resume);
        } else {
            sandbox.run(&format!("{REENCRYPT} --resume-only")).succeeds().says("stale");
        }
        assert_has_data(&sandbox);
        sandbox.assert_spares("vault", &format!("{REENCRYPT} --resume-only"), 1, "has begun");
        sandbox.assert_filesystem_clean("vault");
    }
}

#[test]
fn a_signal_stops_it_between_two_steps_and_nobody_else_gets_in() {
    let sandbox = Sandbox::with_custom_vault("32M --fill");
    let mut terminal = Terminal::spawn(sandbox.command(&format!("{REENCRYPT} --hotzone-size 4K")));
    let has_begun = || sandbox.run("info vault").text().contains("Reencryption:");
    wait_until("it begins", has_begun);
    let pid = Pid::from_child(terminal.child());
    kill_process(pid, Signal::STOP).unwrap();
    for line in ["ls vault", "reencrypt vault"] {
        sandbox.run(&format!("{line} --key-file key")).fails(5, "in use");
    }
    kill_process(pid, Signal::TERM).unwrap();
    kill_process(pid, Signal::CONT).unwrap();
    let (status, screen) = terminal.finish();
    assert!(
        status.signal() == Some(Signal::TERM.as_raw()) && screen.contains("unfinished"),
        "{screen}"
    );
    assert!(!String::from_utf8_lossy(&sandbox.read("vault")[..32768]).contains("in-reencryption"));
    sandbox.ok(REENCRYPT);
    sandbox.assert_filesystem_clean("vault");
}

#[test]
fn a_script_must_give_each_passphrase_or_agree_to_lose_it() {
    let sandbox = Sandbox::with_vault();
    add_key(&sandbox, "a");
    add_key(&sandbox, "b");
    sandbox.write("old", sandbox.ok("key add vault --key-file key --recovery"));
    sandbox.write("wrong", "wrong");
    let line = format!("{REENCRYPT} --other-key-file b");
    sandbox.assert_spares("vault", &line, 1, "key slot 1 will be removed");
    sandbox.assert_spares("vault", &format!("{line} --other-key-file wrong -q"), 2, "wrong");
    sandbox.assert_spares("vault", "reencrypt vault --key-file old -q", 2, "key change");

    // The old recovery key is not given up for one that nobody has seen.
    sandbox.run_after("exec >/dev/full", &format!("{line} -q")).fails(7, "recovery key");
    sandbox.write("new", sandbox.ok(&format!("{line} -q")));
    assert_eq!(slots(&sandbox), [0, 2, 3]);
    for (key, works) in [("key", true), ("a", false), ("b", true), ("old", false), ("new", true)] {
        assert_eq!(opens(&sandbox, key), works, "{key}");
        assert_ne!(cryptsetup_opens(&sandbox, key), Some(!works), "{key}");
    }
}

#[test]
fn a_terminal_is_asked_for_each_other_passphrase_and_then_to_confirm() {
    let sandbox = Sandbox::with_vault();
    add_key(&sandbox, "a");
    add_key(&sandbox, "b");
    for (answer, left) in [("no", &[0, 1, 2][..]), ("yes", &[0, 1])] {
        let mut terminal = Terminal::spawn(sandbox.command("reencrypt vault"));
        terminal.answer("Passphrase for vault: ", PASSPHRASE);
        terminal.answer("key slot 1, or nothing to remove it: ", "typo");
        terminal.answer("key slot 1, or nothing to remove it: ", "a");
        terminal.answer("key slot 2, or nothing to remove it: ", "");
        terminal.expect("key slot 2 will be removed");
        terminal.answer("Go on? (yes or no): ", answer);
        assert_eq!(terminal.finish().0.success(), answer == "yes");
        assert_eq!(slots(&sandbox), left);
    }
    assert!(opens(&sandbox, "a"));
}

#[test]
fn a_detached_header_must_be_the_volumes_own() {
    let sandbox = Sandbox::with_custom_vault("16M --header own");
    sandbox.create("other", "16M --header foreign");
    sandbox.assert_spares("vault", &format!("{REENCRYPT} --header foreign"), 4, "--unverified");
    sandbox.ok(&format!("{REENCRYPT} --header own --init-only"));
    sandbox.assert_spares(
        "other",
        "reencrypt other --key-file key --header own",
        4,
        "--unverified",
    );
    sandbox.ok(&format!("{REENCRYPT} --header own"));
    sandbox.ok("check vault --key-file key --header own");
}

#[test]
fn what_cannot_be_done_in_place_is_pointed_elsewhere() {
    for flags in ["--type luks1", "--integrity hmac-sha256"] {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("create vault --size 32M --key-file key {CHEAP_KDF} {flags}"));
        sandbox.assert_spares("vault", "reencrypt vault", 4, "sectorlock convert");
    }
    let sandbox = backed_up_vault("");
    sandbox.assert_spares("vault", &format!("reencrypt vault {FROM_BACKUP}"), 1, "key add");
    sandbox.assert_spares("vault", &format!("{REENCRYPT} --sector-size 512"), 1, "--sector-size");
}

#[test]
fn a_stale_header_backup_needs_force_over_a_damaged_header_too() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok("header backup vault --header-backup-file stale");
    sandbox.ok("reencrypt vault -d key -q");
    sandbox.ok("header backup vault --header-backup-file fresh");
    [0, 16_900].into_iter().for_each(|at| sandbox.overwrite("vault", at, &[7; 8]));
    let restore = "header restore vault -q --header-backup-file";
    sandbox.assert_spares("vault", &format!("{restore} stale"), 5, "another volume key");
    sandbox.ok(&format!("{restore} fresh"));
    sandbox.ok("check vault -d key");
}
