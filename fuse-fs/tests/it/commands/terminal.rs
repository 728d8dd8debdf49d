//! What a person sees and types.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use sectorlock_testkit::tool;

use crate::mount::site::Site;
use crate::pty::Terminal;
use crate::support::*;

fn start_create(sandbox: &Sandbox) -> Terminal {
    let mut terminal =
        Terminal::spawn(sandbox.command(&format!("create vault --size 16M {CHEAP_KDF}")));
    terminal.expect("New passphrase for vault: ");
    terminal
}

#[test]
fn a_new_passphrase_is_typed_twice_and_never_shown() {
    let sandbox = Sandbox::new();
    let mut terminal = start_create(&sandbox);
    terminal.type_line("correct horsy\x7fe");
    terminal.answer("again: ", PASSPHRASE);
    terminal.expect("sectorlock mount vault");
    let (status, screen) = terminal.finish();
    assert!(status.success() && !screen.contains("correct"), "{screen}");
    sandbox.judge("cryptsetup", "open --test-passphrase --key-file key vault");

    let mut terminal = Terminal::spawn(sandbox.command("check vault"));
    terminal.expect("Passphrase for vault: ");
    terminal.press(b"\x1a");
    terminal.type_line(PASSPHRASE);
    terminal.expect("No damage found");
    assert!(terminal.finish().0.success());
}

#[test]
fn a_slip_or_a_cancelled_prompt_makes_nothing_and_restores_echo() {
    let sandbox = Sandbox::new();
    let mut terminal = start_create(&sandbox);
    for tried in 1..=3 {
        terminal.type_line("one");
        terminal.answer("again: ", "two");
        terminal.expect("differ");
        if tried < 3 {
            terminal.expect("New passphrase for vault: ");
        }
    }
    assert_eq!(terminal.finish().0.code(), Some(1));

    let mut terminal = start_create(&sandbox);
    terminal.press(b"half\x03");
    assert_eq!(terminal.finish().0.signal(), Some(2));

    let mut terminal = start_create(&sandbox);
    terminal.press(b"\x04");
    terminal.expect("cancelled");
    assert_eq!(terminal.finish().0.code(), Some(1));
    assert_eq!(sandbox.names(), ["key"]);
}

#[test]
fn a_signal_at_a_prompt_restores_echo_and_leaves_no_process() {
    let sandbox = Sandbox::with_vault();
    let mut lines = vec!["ls vault", "key export vault --output backup --no-wrap"];
    // This one asks from a second process, which must end too.
    lines.extend(Site::new(&[]).map(|_| "mount vault m"));
    for line in lines {
        let mut terminal = Terminal::spawn(sandbox.command(line));
        terminal.expect("Passphrase for vault: ");
        kill_process(Pid::from_child(terminal.child()), Signal::TERM).unwrap();
        assert_eq!(terminal.finish().0.signal(), Some(Signal::TERM.as_raw()), "{line}");
    }
    assert_eq!(sandbox.names(), ["key", "vault"]);
}

#[test]
fn an_image_on_standard_input_is_never_taken_for_a_passphrase() {
    let Some(mut setsid) = tool("setsid") else { return };
    let sandbox = Sandbox::new();
    setsid.args(["--wait", PROGRAM, "encrypt", "-"]).arg(sandbox.path("vault"));
    sandbox.write("image", "correct horse 1\n".repeat(32));
    Outcome::of(setsid.stdin(sandbox.open("image"))).fails(1, "no terminal").says("--key-file");
}

#[test]
fn names_and_labels_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("tree/a\x1b[2J\nb", "");
    sandbox.ok(&format!("create vault --from tree --label x\x1b[2J -d key {CHEAP_KDF}"));
    for (line, escaped) in [
        ("ls vault -d key", r"a\x1b[2J\nb"),
        ("ls -l vault -d key", r"a\x1b[2J\nb"),
        ("info vault", r"x\x1b[2J"),
        ("cat vault c\x1b[2J -d key", "[2J"),
    ] {
        let (_, screen) = Terminal::spawn(sandbox.command(line)).finish();
        assert!(screen.contains(escaped) && !screen.contains("\x1b[2J"), "{screen:?}");
    }
}

#[test]
fn a_raw_image_is_not_poured_on_a_terminal() {
    let sandbox = Sandbox::with_vault();
    let (status, screen) = Terminal::spawn(sandbox.command("decrypt vault - -d key")).finish();
    assert!(status.code() == Some(1) && screen.contains("redirect"), "{screen}");
}

#[test]
fn work_that_lasts_shows_its_progress() {
    let sandbox = Sandbox::with_vault();
    // Nobody reads the pipe yet, so the copy lasts until the bar has appeared.
    let mut terminal = Terminal::spawn_with(sandbox.command("decrypt vault - -d key"), |command| {
        command.stdout(Stdio::piped());
    });
    terminal.expect("of 14.00 MiB");
    let mut payload = terminal.child().stdout.take().unwrap();
    assert_eq!(std::io::copy(&mut payload, &mut std::io::sink()).unwrap(), 14 << 20);
    assert!(terminal.finish().0.success());
}
