//! Key files and piped passphrases, and the reasons given when one is refused.

use crate::support::*;

fn vault_with_key(key: &str) -> (Sandbox, Outcome) {
    let sandbox = Sandbox::new();
    sandbox.write("key", key);
    let line = format!("create vault --size 4M --filesystem none -d key {CHEAP_KDF}");
    let outcome = sandbox.run(&line).succeeds();
    (sandbox, outcome)
}

#[test]
fn a_pipe_ends_at_the_newline_and_a_key_file_does_not() {
    let (sandbox, _) = vault_with_key("one");
    sandbox.run_with_input("key test vault", "one\ntwo").succeeds();
    sandbox.run_with_input("key test vault", "one").succeeds();
    sandbox.run_with_input("key test vault --key-file -", "one\ntwo").fails(2, "passphrase");

    let (sandbox, _) = vault_with_key("one\n\0two");
    sandbox.run_with_input("key test vault --key-file -", "one\n\0two").succeeds();
    sandbox.judge("cryptsetup", "open --test-passphrase --key-file key vault");
}

#[test]
fn a_new_key_that_ends_in_a_line_ending_is_warned_of() {
    vault_with_key("secret\n").1.says("warning: the key file ends in a newline");
    let line = format!("create vault --size 16M {CHEAP_KDF}");
    Sandbox::new().run_with_input(&line, "secret\r\n").succeeds().says("carriage return");
}

#[test]
fn a_difference_that_nobody_can_see_is_named_but_not_accepted() {
    for (real, given, explanation) in [
        ("secret", "secret\n", "ends with a newline"),
        ("secret", "secret\r\n", "ends with a Windows line ending"),
        ("secret\n", "secret", "the same text with a newline"),
        ("secret\r\n", "secret\n", "the same text with a Windows line ending"),
        ("caf\u{e9}", "cafe\u{301}", "NFC"),
        ("cafe\u{301}", "caf\u{e9}", "NFD"),
        ("caf\u{e9}", "cafe\u{301}\n", "(NFC), as most keyboards type them; also, the line ending"),
        ("secret", "\u{feff}secret\r\n", "byte-order mark"),
        ("secret", "Secret\n", "Caps Lock"),
    ] {
        let (sandbox, _) = vault_with_key(real);
        sandbox.write("given", given);
        let refusal = sandbox.run("key test vault --key-file given").fails(2, explanation).stderr;
        assert!(!refusal.contains("ecret") && !refusal.contains("caf"), "{refusal}");
    }
}

#[test]
fn empty_and_endless_keys_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.run("create vault --size 16M --key-file empty").fails(1, "empty");
    sandbox.run_with_input("create vault --size 16M", "\n").fails(1, "empty");
    sandbox.run("create vault --size 16M --key-file /dev/zero").fails(1, "8 MiB");
    sandbox.run_with_input("create vault --size 16M", [b'a'; 70_000]).fails(1, "64 KiB");
    assert_eq!(sandbox.names(), ["empty", "key"]);
}
