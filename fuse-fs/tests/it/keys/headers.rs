use std::os::unix::fs::MetadataExt;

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
    sandbox.assert_unchanged("saved", || sandbox.run(BACK_UP).fails(5, "--force"));
    sandbox.assert_unchanged("vault", || {
        sandbox.run("header backup vault --header-backup-file vault --force").fails(1, "reads");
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
    sandbox.assert_unchanged("vault", || sandbox.run(RESTORE).fails(5, "--force"));
    sandbox.ok(&format!("{RESTORE} --force"));
    assert_eq!(
        sandbox.json("info vault --json")["uuid"],
        sandbox.json("info other --json")["uuid"]
    );
}

#[test]
fn a_terminal_is_asked_first() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok(BACK_UP);
    add_key(&sandbox, "a");
    for (answer, restored) in [("", false), ("yes", true)] {
        let mut terminal = Terminal::spawn(sandbox.command(RESTORE));
        terminal.expect("Type yes");
        terminal.type_line(answer);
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
