use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use sectorlock_container::{
    Access, Container, CopyOptions, Error, ErrorKind, OpenOptions, Storage, holders,
};
use sectorlock_testkit::{kernel_fixture, seeded_bytes, sha256_hex, tool};

use crate::support::*;
use crate::tree::set_modified;

#[test]
fn containers_that_linux_wrote_are_read_and_written() {
    let names = ["luks2-aes-xts-512", "luks2-aes-xts-4096", "luks2-argon2id", "luks2-argon2i"];
    for name in names.into_iter().chain(["luks1-aes-xts-plain64", "dirty-ext4-luks2-aes-xts"]) {
        let Some(fixture) = kernel_fixture(name) else { return };
        let assert_files = |container: &Container| {
            assert!(fixture.files().len() >= 5);
            for (path, hash) in fixture.files() {
                assert_eq!(sha256_hex(&container.read(path).unwrap()), hash, "{name}: {path}");
            }
            assert_eq!(container.read("link").unwrap(), container.read("sub/nested.txt").unwrap());
            assert_eq!(container.entry("empty.txt").is_err(), name.starts_with("dirty"));
        };
        let before = fs::read(&fixture.path).unwrap();
        assert_files(&Container::open(&fixture.path, PASSPHRASE, &reading()).unwrap());
        let report = unlock(&fixture.path, &OpenOptions::new()).check(&mut |_| {}).unwrap();
        assert!(report.is_clean(), "{name}: {report:?}");
        assert!(fs::read(&fixture.path).unwrap() == before, "{name} was changed by reading");

        let container = open(&fixture.path);
        container.write("ours/new", seeded_bytes(1, 100_000)).unwrap();
        assert_files(&container);
        close_clean(container);
    }
}

#[test]
fn reading_leaves_bytes_and_mtime_alone_and_writing_does_not() {
    let (scratch, options) = (Scratch::new(), CopyOptions::new());
    scratch.container().write("folder/file", b"contents").unwrap();
    let path = scratch.path("c");
    set_modified(&path, 1000, 0);
    let state =
        || (sha256_hex(&fs::read(&path).unwrap()), path.metadata().unwrap().modified().unwrap());
    let before = state();

    let container = open(&path);
    assert_eq!(container.read("folder/file").unwrap(), b"contents");
    container.get("/", scratch.path("out"), &options, &mut |_| {}).unwrap();
    container.sync().unwrap();
    container.close().unwrap();
    assert_eq!(state(), before);

    open(&path).remove("folder/file").unwrap();
    assert!(state().1 > before.1);
}

#[test]
fn one_writer_or_many_readers() {
    let (scratch, writing) = (Scratch::new(), OpenOptions::new());
    let (writer, path) = (scratch.container(), scratch.path("c"));
    let us = format!("process {} (", std::process::id());
    assert_fails(Storage::open(&path, &reading()), ErrorKind::InUse, &us);
    let inspecting = writing.clone().with_access(Access::Inspect);
    assert!(Storage::open(&path, &inspecting).unwrap().inspect().is_ok());
    assert_fails(writer.payload().open_filesystem(), ErrorKind::InvalidInput, "is open");
    drop(writer);

    let readers = [(); 2].map(|()| Container::open(&path, PASSPHRASE, &reading()).unwrap());
    assert_fails(readers[0].write("file", b""), ErrorKind::ReadOnly, "read-only");
    assert_fails(Storage::open(&path, &writing), ErrorKind::InUse, "for reading");
    drop(readers);
    Storage::open(&path, &writing).unwrap();
}

#[test]
fn the_holder_is_whoever_has_the_lock_now() {
    let scratch = Scratch::new();
    let path = scratch.file("c", "");
    let Some(mut shell) = tool("sh") else { return };
    // As with a daemon, the lock is taken by one process and kept by another.
    let file = File::open(&path).unwrap();
    file.lock().unwrap();
    shell.args(["-c", "echo ready; read line"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = shell.stderr(file).spawn().unwrap();
    drop(shell);
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

    let words = format!("process {} (sh) for writing", child.id());
    assert_fails(Storage::open(&path, &reading()), ErrorKind::InUse, &words);
    assert!(holders(&path).iter().all(|holder| holder.pid != std::process::id()));
    child.wait().unwrap();
    Storage::open(&path, &reading()).unwrap();
}

#[test]
fn a_file_that_is_deleted_or_replaced_stops_taking_writes() {
    for replace in [false, true] {
        let (scratch, container) = Scratch::with_container();
        container.write("file", b"still here").unwrap();
        container.sync().unwrap();
        match replace {
            true => {
                fs::rename(scratch.file("from elsewhere", "theirs"), scratch.path("c")).unwrap()
            }
            false => fs::remove_file(scratch.path("c")).unwrap(),
        }
        // The device itself will not call anything durable.
        assert!(container.payload().device().flush().unwrap_err().to_string().contains("replaced"));
        assert!(matches!(container.verify_present(), Err(Error::Replaced { .. })));
        assert!(container.filesystem().read_only_reason().unwrap().contains("replaced"));
        assert_fails(container.write("late", b""), ErrorKind::ReadOnly, "read-only");
        assert_eq!(container.read("file").unwrap(), b"still here");
    }
}

#[test]
fn a_file_that_is_renamed_keeps_taking_writes_until_it_is_deleted() {
    let (scratch, container) = Scratch::with_container();
    scratch.folder("elsewhere");
    fs::rename(scratch.path("c"), scratch.path("elsewhere/d")).unwrap();
    scratch.file("c", "another file");
    container.write("first", b"kept").unwrap();
    container.sync().unwrap();
    assert!(container.payload().storage().current_path().unwrap().ends_with("elsewhere/d"));

    fs::hard_link(scratch.path("elsewhere/d"), scratch.path("e")).unwrap();
    fs::remove_file(scratch.path("elsewhere/d")).unwrap();
    container.write("second", b"kept").unwrap();
    container.sync().unwrap();

    fs::remove_file(scratch.path("e")).unwrap();
    assert!(matches!(container.sync(), Err(Error::Replaced { .. })));
}

#[test]
fn a_replaced_file_that_a_link_keeps_gets_its_last_changes() {
    let (scratch, container) = Scratch::with_container();
    container.write("file", b"kept").unwrap();
    fs::hard_link(scratch.path("c"), scratch.path("link")).unwrap();
    fs::rename(scratch.file("new", "theirs"), scratch.path("c")).unwrap();
    assert!(matches!(container.sync(), Err(Error::Replaced { .. })));
    drop(container);
    let kept = Container::open(scratch.path("link"), PASSPHRASE, &reading()).unwrap();
    assert_eq!(kept.read("file").unwrap(), b"kept");
}

#[test]
fn a_new_name_for_the_folder_is_no_replacement() {
    let scratch = Scratch::new();
    scratch.folder("before");
    let payload = scratch.create("before/c", &quick().with_size(16 * MIB)).unwrap();
    fs::rename(scratch.path("before"), scratch.path("after")).unwrap();
    payload.storage().verify_present().unwrap();
}

#[test]
fn each_way_of_failing_to_open_has_its_kind_and_changes_nothing() {
    let scratch = Scratch::new();
    drop(scratch.container());
    let good = fs::read(scratch.path("c")).unwrap();
    let fails = |bytes: &[u8], passphrase: &str, kind| {
        let path = scratch.file("case", bytes);
        assert_fails(Container::open(&path, passphrase, &OpenOptions::new()), kind, "");
        assert!(fs::read(&path).unwrap() == bytes);
    };
    fails(&good, "wrong horse", ErrorKind::WrongKey);
    fails(b"", PASSPHRASE, ErrorKind::Unsupported);
    fails(&seeded_bytes(1, 5 << 20), PASSPHRASE, ErrorKind::Unsupported);
    for length in [1000, 1 << 20, 2 << 20, 12 << 20, good.len() - 100] {
        fails(&good[..length], PASSPHRASE, ErrorKind::Damaged);
    }
    let mut damaged = good;
    damaged[4200] ^= 1;
    damaged[16384 + 4200] ^= 1;
    fails(&damaged, PASSPHRASE, ErrorKind::Damaged);

    assert_fails(Storage::open(scratch.path("absent"), &reading()), ErrorKind::Missing, "absent");
    let folder = Storage::open(scratch.root(), &reading());
    assert_fails(folder, ErrorKind::Unsupported, "neither a file");
    let lost_header = reading().with_header(scratch.path("lost"));
    assert_fails(Storage::open(scratch.path("c"), &lost_header), ErrorKind::Missing, "lost");
}

#[test]
fn an_unknown_filesystem_is_told_apart_and_named() {
    let scratch = Scratch::new();
    let payload = scratch.create("c", &quick().with_size(4 * MIB).with_filesystem(None)).unwrap();
    let looks_like = || match payload.open_filesystem() {
        Err(Error::UnknownFilesystem { looks_like, .. }) => looks_like,
        other => panic!("{other:?}"),
    };
    let mut start = [0; 4096];
    payload.device().write_at(0, &start).unwrap();
    assert_eq!(looks_like(), None);
    start[..4].copy_from_slice(b"XFSB");
    payload.device().write_at(0, &start).unwrap();
    assert_eq!(looks_like(), Some("XFS"));
}
