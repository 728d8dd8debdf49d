//! `ls`, `cat`, `get`, `put` and `rm`.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use sectorlock_testkit::seeded_bytes;

use crate::support::*;

/// A vault that holds `/tree`, and the same tree beside it.
fn vault_with_tree() -> Sandbox {
    let sandbox = Sandbox::with_vault();
    sandbox.write("tree/big", seeded_bytes(1, (1 << 20) + 17));
    sandbox.write("tree/sub/empty", "");
    sandbox.write("tree/sub/note", "hello");
    fs::hard_link(sandbox.path("tree/big"), sandbox.path("tree/twin")).unwrap();
    symlink("sub/note", sandbox.path("tree/link")).unwrap();
    let note = sandbox.open("tree/sub/note");
    note.set_modified(SystemTime::UNIX_EPOCH + Duration::new(951_782_400, 123)).unwrap();
    note.set_permissions(Permissions::from_mode(0o2750)).unwrap();
    sandbox.ok("put vault tree / -d key");
    sandbox
}

#[test]
fn a_tree_comes_back_with_its_links_and_attributes() {
    let sandbox = vault_with_tree();
    sandbox.assert_unchanged("vault", || {
        sandbox.ok("get vault tree copy -d key");
        assert_eq!(sandbox.ok("cat vault tree/link -d key"), "hello");
    });
    assert!(sandbox.read("copy/big") == sandbox.read("tree/big"));
    assert_eq!(sandbox.metadata("copy/big").ino(), sandbox.metadata("copy/twin").ino());
    assert_eq!(fs::read_link(sandbox.path("copy/link")).unwrap().as_os_str(), "sub/note");
    let note = sandbox.metadata("copy/sub/note");
    assert_eq!((note.mode() & 0o7777, note.mtime(), note.mtime_nsec()), (0o2750, 951_782_400, 123));

    sandbox.assert_filesystem_clean("vault");
    sandbox.ok("decrypt vault image -d key");
    sandbox.write("script", "cat /tree/sub/note\n");
    let Some(seen) = sandbox.judge("debugfs", "-f script image") else { return };
    assert!(seen.ends_with("hello"), "{seen}");
}

#[test]
fn ls_lists_names_details_and_json() {
    let sandbox = vault_with_tree();
    assert_eq!(sandbox.ok("ls vault tree -d key"), "big\nlink\nsub\ntwin\n");
    assert_eq!(
        sandbox.ok("ls -R vault /tree -d key"),
        "big\nlink\nsub\nsub/empty\nsub/note\ntwin\n"
    );

    let host = sandbox.metadata("tree/sub/note");
    let expected =
        format!("-rwxr-s--- {}:{} 5 2000-02-29T00:00:00Z note\n", host.uid(), host.gid());
    assert_eq!(sandbox.ok("ls -l vault tree/sub/note -d key"), expected);
    assert!(sandbox.ok("ls -l vault tree -d key").contains(" link -> sub/note\n"));

    let list = sandbox.json("ls --json vault tree -d key");
    assert_eq!([&list[0]["size"], &list[0]["links"]], [(1 << 20) + 17, 2]);
    assert_eq!(
        [&list[1]["name"], &list[1]["type"], &list[1]["target"]],
        ["link", "symlink", "sub/note"]
    );
}

#[test]
fn a_name_that_is_not_utf8_survives_pipes_and_json() {
    let sandbox = Sandbox::with_vault();
    let name = OsStr::from_bytes(b"d/caf\xe9 \"\xc2\x9b");
    Outcome::of(sandbox.command("put vault key -d key").arg(name)).succeeds();

    assert_eq!(sandbox.run("ls vault d -d key").succeeds().stdout, b"caf\xe9 \"\xc2\x9b\n");
    assert_eq!(Outcome::of(sandbox.command("cat vault -d key").arg(name)).text(), PASSPHRASE);
    assert!(sandbox.ok("ls vault d -d key --json").contains(r#"\"\u009b"#));
    let entry = &sandbox.json("ls vault d -d key --json")[0];
    assert_eq!([&entry["name"], &entry["name_hex"]], ["caf\u{fffd} \"\u{9b}", "636166e92022c29b"]);
}

#[test]
fn neither_direction_overwrites_without_force() {
    let sandbox = Sandbox::with_vault();
    sandbox.run_with_input("put vault - file -d key", "inside").succeeds();
    sandbox.write("file", "outside");
    sandbox.assert_spares("file", "get vault file . -d key", 5, "--force");
    sandbox.run("put vault file / -d key").fails(5, "--force");
    sandbox.run_with_input("put vault - file -d key", "again").fails(5, "--force");
    assert_eq!(sandbox.ok("cat vault file -d key"), "inside");

    sandbox.ok("put vault file / -d key --force --owner 7:8");
    assert_eq!(sandbox.json("ls vault file -d key --json")[0]["gid"], 8);
    sandbox.write("file", "changed");
    sandbox.ok("get vault file . -d key --force");
    assert_eq!(sandbox.read("file"), b"outside");
}

#[test]
fn get_never_replaces_the_container_it_reads() {
    let sandbox = Sandbox::with_vault();
    sandbox.ok("put vault key vault -d key");
    sandbox.assert_unchanged("vault", || {
        sandbox.run("get vault vault vault -d key --force").fails(1, "is being read");
        sandbox.run("get vault vault . -d key --force").fails(1, "is being read");
    });
}

#[test]
fn get_does_not_follow_a_link_out_of_its_destination() {
    let sandbox = vault_with_tree();
    sandbox.write("elsewhere/note", "mine");
    fs::create_dir_all(sandbox.path("out/tree")).unwrap();
    symlink("../../elsewhere", sandbox.path("out/tree/sub")).unwrap();
    sandbox.assert_unchanged("elsewhere/note", || sandbox.run("get vault tree out -d key --force"));
    assert!(!sandbox.path("elsewhere/empty").exists());
}

#[test]
fn rm_takes_files_and_trees_but_not_the_root() {
    let sandbox = vault_with_tree();
    sandbox.assert_unchanged("vault", || {
        sandbox.run("rm vault / -d key").fails(1, "cannot be removed");
        sandbox.run("rm vault nothing -d key").fails(7, "nothing");
    });
    sandbox.ok("rm vault tree/link -d key");
    assert_eq!(sandbox.ok("cat vault tree/sub/note -d key"), "hello");
    sandbox.ok("rm vault tree/sub -d key");
    assert_eq!(sandbox.ok("ls vault tree -d key"), "big\ntwin\n");
    sandbox.assert_filesystem_clean("vault");
}

#[test]
fn get_replaces_neither_its_key_file_nor_an_open_container() {
    let sandbox = Sandbox::with_vault();
    sandbox.write("busy", "open elsewhere");
    for name in ["key", "busy"] {
        sandbox.run_with_input(&format!("put vault - {name} -d key"), "inside").succeeds();
    }
    sandbox.assert_spares("key", "get vault key . -d key --force", 1, "is being read");
    let busy = sandbox.open("busy");
    busy.lock_shared().unwrap();
    let line = "get vault busy . -d key --force";
    sandbox.assert_spares("busy", line, 5, "in use");
    busy.unlock().unwrap();
    sandbox.ok(line);
    assert_eq!(sandbox.read("busy"), b"inside");
}
