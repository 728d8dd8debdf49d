//! Replays `tests/transcripts`, which hold the exit codes and messages that scripts rely on.
//!
//! `$ ` starts a line for bash. Below it stand its standard output, its standard error behind
//! `! `, and `[exit N]` unless it succeeds. `[..]` matches any text within a line. Blank lines and
//! those that begin with `#` do not count. trycmd has no shell, and pipes are half of the matter.

use std::path::Path;

use crate::mount::site::Site;
use crate::support::{CHEAP_KDF, Outcome};

/// The folder starts with `key` and `vault`, and `$CHEAP` makes a new key slot that is quick to open.
fn replay(name: &str) {
    let Some(site) = Site::unmounted("16M", &["jq"]) else { return };
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/transcripts/{name}.txt"));
    let transcript = std::fs::read_to_string(path).unwrap();
    let steps: Vec<_> = transcript.split("\n$ ").skip(1).collect();
    assert!(!steps.is_empty());
    for step in steps {
        let lines =
            Vec::from_iter(step.lines().filter(|it| !it.is_empty() && !it.starts_with('#')));
        let mut shell = site.shell(&format!("trap - ERR; {}", lines[0]));
        let found = record(lines[0], &Outcome::of(shell.env("CHEAP", CHEAP_KDF)));
        snapbox::Assert::new().normalize_paths(false).eq(found, lines.join("\n"));
    }
}

fn record(command: &str, outcome: &Outcome) -> String {
    let mut lines = vec![command.to_owned()];
    for (prefix, text) in [("", &outcome.text()), ("! ", &outcome.stderr)] {
        lines.extend(text.lines().filter(|it| !it.is_empty()).map(|it| format!("{prefix}{it}")));
    }
    let exit = Some(outcome.code.unwrap()).filter(|&code| code != 0);
    lines.extend(exit.map(|code| format!("[exit {code}]")));
    lines.join("\n")
}

#[test]
fn exit_codes() {
    replay("exit-codes");
}

#[test]
fn passphrases() {
    replay("passphrases");
}

#[test]
fn files_and_images() {
    replay("files");
}

#[test]
fn keys() {
    replay("keys");
}

#[test]
fn mounts() {
    replay("mounts");
}

#[test]
fn json_fields() {
    replay("json");
}
