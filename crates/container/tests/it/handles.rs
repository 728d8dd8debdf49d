//! The calls that follow `std::fs`.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sectorlock_container::fs::NewNode;
use sectorlock_container::{Container, Result};
use sectorlock_testkit::{Rng, seeded_bytes};

use crate::support::*;

fn kind<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    io::Error::from(result.unwrap_err()).kind()
}

#[test]
fn a_handle_reads_writes_and_seeks_as_the_hosts_does() {
    for vault in Scratch::new().each_filesystem() {
        vault.write("a", "to be emptied").unwrap();
        let (mut ours, mut host) = (vault.create_file("a").unwrap(), tempfile::tempfile().unwrap());
        let mut rng = Rng::with_seed(1);
        for _ in 0..300 {
            let (step, length) = (rng.i64(-20_000..20_000), rng.u64(..9000));
            let to = [SeekFrom::Start(length), SeekFrom::Current(step), SeekFrom::End(step)];
            let to = to[rng.usize(..3)];
            assert_eq!(ours.seek(to).map_err(|e| e.kind()), host.seek(to).map_err(|e| e.kind()));
            if rng.bool() {
                let data = seeded_bytes(length, length as usize);
                ours.write_all(&data).and(host.write_all(&data)).unwrap();
            } else {
                let (mut found, mut wanted) = (Vec::new(), Vec::new());
                (&mut ours).take(length).read_to_end(&mut found).unwrap();
                (&mut host).take(length).read_to_end(&mut wanted).unwrap();
                assert!(found == wanted);
            }
            assert_eq!(ours.metadata().unwrap().len(), host.metadata().unwrap().len());
        }
        assert!(ours.seek(SeekFrom::Start(u64::MAX)).is_err());
        ours.seek(SeekFrom::Start(i64::MAX as u64)).unwrap();
        assert_eq!(ours.read(&mut [0]).unwrap(), 0);
        assert_eq!(ours.write(b"x").unwrap_err().kind(), ErrorKind::FileTooLarge);
    }
}

#[test]
fn a_handle_keeps_its_file_through_rename_and_removal() {
    for vault in Scratch::new().each_filesystem() {
        let mut file = vault.create_file(Path::new("d/a")).unwrap();
        file.write_all(b"one ").unwrap();
        vault.rename("d/a", "b").unwrap();
        file.write_all(b"two ").unwrap();
        assert_eq!(vault.read_to_string("b").unwrap(), "one two ");
        vault.remove("b").unwrap();
        vault.write("b", "another").unwrap();
        file.write_all(b"three").and_then(|()| file.rewind()).unwrap();
        assert_eq!(io::read_to_string(&mut file).unwrap(), "one two three");
        assert_eq!(io::read_to_string(vault.open_file("b").unwrap()).unwrap(), "another");

        let full = io::copy(&mut io::repeat(1), &mut file).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
        drop(file);
        vault.write("c", vec![1; 1 << 20]).unwrap();
    }
}

#[test]
fn closing_frees_the_lock_and_ends_the_handles() {
    let scratch = Scratch::new();
    for vault in scratch.each_filesystem() {
        let path = scratch.path(vault.filesystem().name());
        let (mut file, entries) = (vault.create_file("a").unwrap(), vault.read_dir("/").unwrap());
        file.write_all(b"kept").unwrap();
        let (filesystem, id) = (vault.filesystem().clone(), file.metadata().unwrap().id);
        vault.close().unwrap();
        assert!(file.write(b"x").is_err());
        assert!(filesystem.read(id, 0, &mut [0]).unwrap_err().to_string().contains("closed"));

        let vault = Container::open(&path, PASSPHRASE, &reading()).unwrap();
        assert_eq!(vault.read("a").unwrap(), b"kept");
        let refusal = vault.open_file("a").unwrap().write(b"x").unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::ReadOnlyFilesystem);
        assert_eq!(kind(vault.create_file("a")), ErrorKind::ReadOnlyFilesystem);
        drop((filesystem, entries));
        assert!(file.write(b"x").unwrap_err().to_string().contains("closed"));
    }
}

#[test]
fn text_paths_and_bytes_name_the_same_files() {
    let (_scratch, vault) = Scratch::with_container();
    vault.write(b"d/\xff", b"\xfe").unwrap();
    vault.write(String::from("d/text"), "é").unwrap();
    vault.create_dir_all(Path::new("d").join("sub")).unwrap();
    let (fs, directory) = (vault.filesystem(), vault.metadata("d").unwrap());
    fs.create(directory.id, b"link", &NewNode::symlink(b"nothing")).unwrap();
    assert!(directory.is_dir() && !directory.is_file());

    let entries: Vec<_> = vault.read_dir("d").unwrap().map(Result::unwrap).collect();
    let paths: Vec<_> = entries.iter().map(|entry| entry.path().into_os_string()).collect();
    assert_eq!(paths, [&b"d/link"[..], b"d/sub", b"d/text", b"d/\xff"].map(OsStr::from_bytes));
    assert_eq!(entries[1].file_name(), "sub");
    assert!(entries[0].file_type().unwrap().is_symlink());
    assert_eq!(entries[2].metadata().unwrap().len(), 2);
    assert_eq!(vault.read_to_string(entries[2].path()).unwrap(), "é");
    assert_eq!(kind(vault.read_to_string(entries[3].path())), ErrorKind::InvalidData);

    let found = ["d/sub", "d/link", "e/f"].map(|path| vault.exists(path).unwrap());
    assert_eq!(found, [true, false, false]);
    assert_eq!(kind(vault.read_dir("d/text")), ErrorKind::NotADirectory);
    assert_eq!(kind(vault.open_file("e")), ErrorKind::NotFound);
    assert_eq!(kind(vault.create_file("d/link")), ErrorKind::NotFound);
    assert_eq!(kind(vault.create_file("d/sub")), ErrorKind::IsADirectory);
    close_clean(vault);
}

#[test]
fn a_container_with_no_filesystem_is_refused_before_it_is_made() {
    let (scratch, options) = (Scratch::new(), quick().with_size(24 * MIB).with_filesystem(None));
    let made = Container::create(scratch.path("c"), PASSPHRASE, &options);
    assert_eq!(kind(made), ErrorKind::InvalidInput);
    assert!(names_in(scratch.root()).is_empty());
}

#[test]
fn a_passphrase_is_added_in_one_call() {
    let scratch = Scratch::new();
    let payload = scratch.create("c", &quick().with_size(16 * MIB)).unwrap();
    let container = payload.open_filesystem().unwrap();
    let wrong = container.add_passphrase("wrong", "second");
    assert_fails(wrong, sectorlock_container::ErrorKind::WrongKey, "passphrase");
    let kdf = sectorlock_container::volume::KdfOptions::minimal();
    assert_eq!(payload.storage().add_passphrase(PASSPHRASE, "second", &kdf).unwrap(), 1);
    container.write("file", b"still writable").unwrap();
    container.close().unwrap();

    std::fs::write(scratch.path("key"), "second").unwrap();
    let Some(mut cryptsetup) = sectorlock_testkit::tool("cryptsetup") else { return };
    let test = "open --test-passphrase --key-slot 1 --key-file key c";
    sectorlock_testkit::run(cryptsetup.current_dir(scratch.root()).args(test.split(' ')));
}
