//! A terminal asks again, so that the second try is not typed into a shell.

use crate::pty::Terminal;
use crate::support::{PASSPHRASE, Sandbox};

fn exit_code(sandbox: &Sandbox, line: &str, typed: &[&str]) -> Option<i32> {
    let mut terminal = Terminal::spawn(sandbox.command(line));
    for passphrase in typed {
        terminal.answer("Passphrase for vault: ", passphrase);
    }
    let (status, screen) = terminal.finish();
    assert_eq!(screen.matches("Passphrase for").count(), typed.len(), "{screen}");
    status.code()
}

#[test]
fn a_terminal_gives_three_tries_and_a_pipe_one() {
    let sandbox = Sandbox::with_vault();
    for line in ["ls vault", "key test vault", "key add vault --recovery"] {
        assert_eq!(exit_code(&sandbox, line, &["a", "b", PASSPHRASE]), Some(0), "{line}");
        assert_eq!(exit_code(&sandbox, line, &["a", "b", "c"]), Some(2), "{line}");
    }
    assert_eq!(exit_code(&sandbox, "ls vault --tries 1", &["a"]), Some(2));
    assert_eq!(exit_code(&sandbox, "ls vault -T 4", &["a", "b", "c", PASSPHRASE]), Some(0));
    assert_eq!(exit_code(&sandbox, "decrypt vault out --type plain", &["a", "b", "c"]), Some(2));
    sandbox.run_with_input("ls vault", format!("a\n{PASSPHRASE}\n")).fails(2, "wrong passphrase");
}
