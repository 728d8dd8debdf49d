//! Containers that are missing, foreign, busy or damaged: each has its exit code, and stays as it is.

use sectorlock_testkit::seeded_bytes;

use crate::support::*;

/// Every command that opens `vault`, with the readers first.
const OPENERS: [&str; 9] = [
    "ls vault",
    "cat vault a",
    "get vault / out",
    "check vault",
    "decrypt vault out",
    "convert vault out --new-key-file key",
    "put vault key a",
    "rm vault a",
    "grow vault --size 32M",
];
const READERS: usize = 6;

#[track_caller]
fn all_refuse(sandbox: &Sandbox, commands: &[&str], flags: &str, code: i32, message: &str) {
    let before = sandbox.names();
    sandbox.assert_unchanged("vault", || {
        for command in commands {
            let outcome = sandbox.run(&format!("{command} {flags}"));
            let outcome = outcome.fails(code, message).says("vault").says("hint: ");
            assert!(outcome.stdout.is_empty(), "{command}");
        }
    });
    assert_eq!(sandbox.names(), before);
}

#[test]
fn a_wrong_passphrase_exits_2() {
    let sandbox = Sandbox::with_vault();
    sandbox.write("wrong", "battery staple");
    all_refuse(&sandbox, &OPENERS, "--key-file wrong", 2, "passphrase");
    sandbox.write("wrong", [7; 64]);
    all_refuse(&sandbox, &["ls vault", "info vault"], "--volume-key-file wrong", 2, "key");
}

#[test]
fn too_little_memory_exits_3_with_the_amount() {
    let sandbox = Sandbox::new();
    let kdf = "--pbkdf-memory 1048576 --pbkdf-force-iterations 4";
    let line = format!("create vault --size 16M --key-file key {kdf}");
    sandbox.run_after("ulimit -v 800000", &line).fails(3, "memory").says("iB");
    assert_eq!(sandbox.names(), ["key"]);
}

#[test]
fn too_little_memory_to_unlock_is_not_called_a_wrong_passphrase() {
    let sandbox = Sandbox::new();
    sandbox.ok("create vault --size 16M -d key --pbkdf-memory 131072 --pbkdf-force-iterations 4");
    let outcome = sandbox.run_after("ulimit -v 120000", "ls vault -d key");
    assert!(!outcome.fails(3, "128 MiB").stderr.contains("passphrase"));
}

#[test]
fn a_missing_or_foreign_file_exits_4_before_any_prompt() {
    let sandbox = Sandbox::new();
    sandbox.run("info vault").fails(4, "vault does not exist");
    sandbox.run("ls vault").fails(4, "sectorlock create");
    sandbox.run("info .").fails(4, "sectorlock: . is neither a file");
    for contents in [Vec::new(), seeded_bytes(1, 1 << 20)] {
        sandbox.write("vault", contents);
        all_refuse(&sandbox, &OPENERS, "", 4, "--type");
        all_refuse(&sandbox, &["info vault"], "", 4, "--type");
    }
}

#[test]
fn one_writer_or_many_readers_and_the_rest_exit_5() {
    let sandbox = Sandbox::with_vault();
    let holder = format!("process {}", std::process::id());
    let held = sandbox.open("vault");
    held.lock_shared().unwrap();
    all_refuse(&sandbox, &OPENERS[READERS..], "", 5, &holder);
    sandbox.ok("ls vault --key-file key");
    held.lock().unwrap();
    all_refuse(&sandbox, &OPENERS, "", 5, &holder);
    sandbox.ok("info vault");
}

#[test]
fn a_truncated_container_exits_6() {
    let commands = ["put vault key a", "ls vault", "cat vault a", "get vault / out"];
    for (length, refused) in [(9 << 20, 1), (1 << 20, 4), (5000, 4)] {
        let sandbox = Sandbox::with_vault();
        sandbox.open("vault").set_len(length).unwrap();
        all_refuse(&sandbox, &commands[..refused], "--key-file key", 6, "truncated");
    }
}

#[test]
fn the_advice_for_a_truncated_container_saves_its_files() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok("put vault key kept -d key");
    sandbox.open("vault").set_len(15 << 20).unwrap();
    sandbox.assert_unchanged("vault", || {
        sandbox.run("decrypt vault out -d key").fails(6, "`sectorlock get`");
        sandbox.run("repair vault -q -d key").fails(6, "`sectorlock get`");
        sandbox.run("get vault / out -d key").fails(6, "truncated");
        assert_eq!(sandbox.run("cat vault kept -d key").fails(6, "truncated").text(), PASSPHRASE);
    });
    assert_eq!(sandbox.read("out/kept"), PASSPHRASE.as_bytes());
}

#[test]
fn one_damaged_header_is_survived_and_two_exit_6() {
    let sandbox = Sandbox::with_vault();
    sandbox.overwrite("vault", 4100, b"damage");
    sandbox.assert_unchanged("vault", || {
        sandbox.run("ls vault --key-file key").succeeds().says("warning:").says("header");
        sandbox.run("info vault").succeeds().says("warning:");
        assert!(sandbox.run("check vault -d key").fails(6, "damaged").text().contains("header: "));
    });
    sandbox.overwrite("vault", 16_384 + 4100, b"damage");
    all_refuse(&sandbox, &OPENERS, "", 6, "header restore");
}

#[test]
fn check_names_the_damaged_folder_and_the_rest_stays_readable() {
    let sandbox = Sandbox::new();
    sandbox.write("tree/harmed/a-name-to-find", "lost");
    sandbox.write("tree/sound/kept", "kept");
    sandbox.ok(&format!("create vault --size 16M --from tree -d key {CHEAP_KDF}"));
    assert!(sandbox.ok("check vault -d key").starts_with("No damage found: ext4 with 2 files"));
    assert_eq!(sandbox.json("check vault -d key --json")["clean"], true);

    // The journal holds the name too, so spoil every sector that has it.
    let payload = sandbox.run("decrypt vault - -d key").succeeds().stdout;
    let places = payload.windows(14).enumerate().filter(|(_, bytes)| bytes == b"a-name-to-find");
    for (offset, _) in places {
        sandbox.overwrite("vault", (2 << 20) + offset as u64, b"damage");
    }
    sandbox.assert_unchanged("vault", || {
        assert!(sandbox.run("check vault -d key").fails(6, "damaged").text().contains("/harmed: "));
        let report = sandbox.run("check vault -d key --json").fails(6, "damaged").stdout;
        let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
        assert_eq!(report["clean"], false);
        assert!(report["problems"].as_array().unwrap().iter().any(|one| one["path"] == "/harmed"));
        sandbox.run("ls vault harmed -d key").fails(6, "sectorlock check");
        sandbox.run("get vault / out -d key").fails(6, "harmed");
    });
    assert_eq!(sandbox.read("out/sound/kept"), b"kept");
}

#[test]
fn other_io_errors_exit_7() {
    let sandbox = Sandbox::with_vault();
    sandbox.run("ls vault --key-file lost").fails(7, "key file lost");
    sandbox.run("cat vault nothing -d key").fails(7, "nothing").says("sectorlock ls");
    sandbox.run("put vault nothing /").fails(7, "nothing");
    sandbox.run("decrypt vault no/folder").fails(7, "cannot create no/folder");
    sandbox.run("create no/folder --size 16M").fails(7, "cannot create no/folder");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Outcome::of(sandbox.command("info vault").stdout(full)).fails(7, "standard output");
}
