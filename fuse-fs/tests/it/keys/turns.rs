//! cryptsetup and sectorlock take turns on one container.

use serde_json::{Value, json};

use super::{cryptsetup, cryptsetup_opens, key_files, opens, slots, zero_header};
use crate::support::{CHEAP_KDF, Sandbox};

const KEYS: [&str; 7] = ["key", "a", "b", "c", "d", "e", "f"];

#[track_caller]
fn both_accept_only(sandbox: &Sandbox, working: &[&str]) {
    for key in KEYS {
        let expected = working.contains(&key);
        assert_eq!(opens(sandbox, key), expected, "sectorlock, with {key}");
        assert_eq!(cryptsetup_opens(sandbox, key), Some(expected), "cryptsetup, with {key}");
    }
    assert_eq!(slots(sandbox).len(), working.len());
}

fn take_turns(sandbox: &Sandbox) -> Option<()> {
    key_files(sandbox, &KEYS[1..]);
    let ours = |line: &str| sandbox.ok(&format!("key {line} vault {CHEAP_KDF}"));
    let theirs = |line: &str| cryptsetup(sandbox, &format!("{line} {CHEAP_KDF}"));

    theirs("luksAddKey vault a --key-file key")?;
    ours("add --key-file a --new-key-file b");
    both_accept_only(sandbox, &["key", "a", "b"]);
    theirs("luksChangeKey vault c --key-file b")?;
    ours("change --key-file a --new-key-file d");
    both_accept_only(sandbox, &["key", "c", "d"]);

    sandbox.ok("header backup vault --header-backup-file ours");
    cryptsetup(sandbox, "luksHeaderBackup vault --header-backup-file theirs")?;
    assert!(sandbox.read("ours") == sandbox.read("theirs"), "the header backups differ");

    cryptsetup(sandbox, "luksRemoveKey vault d")?;
    sandbox.ok("key remove vault --key-file key");
    both_accept_only(sandbox, &["c"]);
    ours("add --key-file c --new-key-file e");
    theirs("luksAddKey vault f --key-file e")?;
    both_accept_only(sandbox, &["c", "e", "f"]);

    sandbox.ok("header restore vault --header-backup-file theirs");
    both_accept_only(sandbox, &["key", "c", "d"]);
    zero_header(sandbox);
    cryptsetup(sandbox, "luksHeaderRestore vault --header-backup-file ours")?;
    both_accept_only(sandbox, &["key", "c", "d"]);
    Some(())
}

#[test]
fn on_containers_that_sectorlock_made() {
    for format in ["luks1", "luks2"] {
        let sandbox = Sandbox::with_custom_vault(&format!("16M --type {format}"));
        let payload = sandbox.run("decrypt vault - --key-file key").succeeds().stdout;
        let Some(()) = take_turns(&sandbox) else { return };
        assert!(sandbox.run("decrypt vault - --key-file d").succeeds().stdout == payload);
    }
}

#[test]
fn on_containers_that_cryptsetup_made() {
    for format in ["luks1", "luks2"] {
        let sandbox = Sandbox::new();
        sandbox.write("vault", "");
        sandbox.open("vault").set_len(17 << 20).unwrap();
        let line = format!("luksFormat vault key --type {format} {CHEAP_KDF}");
        let Some(_) = cryptsetup(&sandbox, &line) else { return };
        take_turns(&sandbox);
    }
}

#[test]
fn an_argon2_slot_of_ours_opens_with_cryptsetup() {
    let sandbox = Sandbox::with_vault();
    key_files(&sandbox, &["a"]);
    let kdf = "--pbkdf-memory 64 --pbkdf-parallel 2 --pbkdf-force-iterations 4";
    sandbox.ok(&format!("key add vault --key-file key --new-keyfile a {kdf}"));
    assert_eq!(sandbox.json("key list vault --json")[1]["pbkdf"], "argon2id");
    assert_ne!(cryptsetup_opens(&sandbox, "a"), Some(false));
}

#[test]
fn a_token_that_we_do_not_know_survives_every_edit() {
    let sandbox = Sandbox::with_vault();
    key_files(&sandbox, &["a", "b"]);
    let token =
        json!({ "type": "example", "keyslots": ["0"], "own": { "list": [1, "é/\"", null] } });
    sandbox.write("token.json", token.to_string());
    let Some(_) = cryptsetup(&sandbox, "token import vault --json-file token.json") else { return };
    assert_eq!(sandbox.json("key list vault --json")[0]["token_types"], json!(["example"]));

    sandbox.ok(&format!("key add vault --key-file key --new-key-file a {CHEAP_KDF}"));
    sandbox.ok(&format!("key change vault --key-file key --new-key-file b {CHEAP_KDF}"));
    sandbox.ok("key remove vault --key-file a");
    let kept = cryptsetup(&sandbox, "token export vault --token-id 0").unwrap();
    assert_eq!(serde_json::from_str::<Value>(&kept).unwrap(), token);
}

#[test]
fn a_volume_in_mid_reencryption_is_only_read_and_only_by_passphrase() {
    let sandbox = Sandbox::new();
    sandbox.write("vault", "");
    sandbox.open("vault").set_len(32 << 20).unwrap();
    let Some(_) = cryptsetup(&sandbox, &format!("luksFormat vault key {CHEAP_KDF}")) else {
        return;
    };
    sandbox.ok("key export vault --key-file key --no-wrap --output vault.xml");
    let begin = "reencrypt vault --init-only --force-offline-reencrypt --key-file key";
    cryptsetup(&sandbox, &format!("{begin} {CHEAP_KDF}"));
    sandbox.assert_unchanged("vault", || {
        sandbox.ok("decrypt vault payload --key-file key");
        for line in [
            "header backup vault --header-backup-file out",
            "decrypt vault out --key-backup vault.xml",
            "key add vault --key-file key --recovery",
            "key remove vault --key-file key",
            "key export vault --key-file key --no-wrap --output out",
        ] {
            sandbox.run(line).fails(4, "reencrypt");
        }
    });
}
