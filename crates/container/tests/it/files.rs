use std::io::{self, Read};

use sectorlock_container::fs::{Changes, FileKind, FilesystemType, NewNode, XattrMode};
use sectorlock_container::{Container, CopyOptions, ErrorKind};
use sectorlock_testkit::seeded_bytes;

use crate::support::*;

fn link(container: &Container, folder: &str, name: &str, target: &str) {
    let folder = container.metadata(folder).unwrap().id;
    let node = NewNode::symlink(target.as_bytes());
    container.filesystem().create(folder, name.as_bytes(), &node).unwrap();
}

fn listed(container: &Container, path: &str) -> Vec<String> {
    let entries = container.list(path).unwrap();
    entries.into_iter().map(|entry| String::from_utf8(entry.name).unwrap()).collect()
}

#[test]
fn paths_and_links_stay_inside_the_container() {
    let (_scratch, container) = Scratch::with_container();
    container.write("etc/hostname", b"inside").unwrap();
    container.create_dir_all("a/b").unwrap();
    link(&container, "a/b", "absolute", "/etc/hostname");
    link(&container, "a/b", "climbing", "../../../../../etc");
    link(&container, "a", "loop", "loop");
    link(&container, "a", "dangling", "nothing");

    for path in ["/etc//./hostname", "../etc/hostname", "a/b/absolute", "a/b/climbing/hostname"] {
        assert_eq!(container.read(path).unwrap(), b"inside", "{path}");
    }
    assert_eq!(container.entry("a/b/absolute").unwrap().target.unwrap(), b"/etc/hostname");
    assert_eq!(container.entry("a/b/climbing/").unwrap().metadata.kind, FileKind::Directory);
    assert_eq!(listed(&container, "a"), ["b", "dangling", "loop"]);
    assert_eq!(listed(&container, "a/b/climbing"), ["hostname"]);
    assert_eq!(listed(&container, "a/dangling"), ["dangling"]);

    assert_fails(container.read("a/loop"), ErrorKind::Io, "a/loop: more than 40");
    assert_fails(container.read("a"), ErrorKind::Io, "is a directory");
    assert_fails(container.read("etc/hostname/"), ErrorKind::Io, "not a directory");
    assert_fails(container.write("a", b""), ErrorKind::Io, "is a directory");
    assert_fails(container.create_dir_all("a/dangling/x"), ErrorKind::NotFound, "no such file");
    assert_fails(
        container.list(b"bell\x07\xff"),
        ErrorKind::NotFound,
        r"bell\x07\xff: no such file",
    );
    close_clean(container);
}

#[test]
fn streams_go_in_and_out_at_lengths_around_the_buffer() {
    let (_scratch, container) = Scratch::with_container();
    for length in [0, 1, (1 << 20) - 1, 1 << 20, (1 << 20) + 1] {
        let (data, name, mut copy) = (seeded_bytes(7, length), length.to_string(), Vec::new());
        let written = container.write_from(&name, &mut &data[..], &CopyOptions::new()).unwrap();
        assert_eq!(
            (written, container.read_to(&name, &mut copy).unwrap()),
            (length as u64, length as u64)
        );
        assert!(copy == data);
    }
    let again = container.write_from("1", &mut io::empty(), &CopyOptions::new());
    assert_fails(again, ErrorKind::Exists, "1: it exists");
    close_clean(container);
}

#[test]
fn replacing_a_file_keeps_who_may_read_it() {
    let (_scratch, container) = Scratch::with_container();
    container.write("secret", b"old").unwrap();
    let (fs, id) = (container.filesystem(), container.metadata("secret").unwrap().id);
    fs.change(id, &Changes::new().with_mode(0o600).with_uid(77)).unwrap();
    fs.set_xattr(id, b"user.note", b"kept", XattrMode::Any).unwrap();

    container.write("secret", b"new").unwrap();
    let now = container.metadata("secret").unwrap();
    assert_eq!((now.mode, now.uid, now.links), (0o600, 77, 1));
    assert_eq!(fs.xattr(now.id, b"user.note").unwrap(), b"kept");
    assert_eq!(listed(&container, "/"), ["lost+found", "secret"]);
    close_clean(container);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_its_space() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the line went dead"))
        }
    }
    let (scratch, forced) = (Scratch::new(), replacing());
    let container = scratch.container();
    container.write("file", b"old").unwrap();
    let free = || container.sync().map(|()| container.filesystem().statistics().unwrap()).unwrap();
    let before = free();

    let cut_off =
        container.write_from("file", &mut io::repeat(1).take(3 * MIB).chain(Broken), &forced);
    assert_fails(cut_off, ErrorKind::Io, "the line went dead");
    let endless = container.write_from("file", &mut io::repeat(1), &forced);
    assert_fails(endless, ErrorKind::NoSpace, "no space");
    let large = scratch.file("large", vec![2; 25 << 20]);
    let copied = container.put(large, "file", &forced, &mut |_| {});
    assert_fails(copied, ErrorKind::NoSpace, "file: no space");

    assert_eq!(container.read("file").unwrap(), b"old");
    assert_eq!(listed(&container, ""), ["file", "lost+found"]);
    assert_eq!(free(), before);
    close_clean(container);
}

#[test]
fn removing_follows_no_link_and_spares_the_root() {
    let (_scratch, container) = Scratch::with_container();
    container.write("kept/file", b"kept").unwrap();
    container.write("doomed/a/b/file", b"doomed").unwrap();
    link(&container, "doomed/a", "way out", "/kept");
    link(&container, "/", "shortcut", "kept");

    assert_fails(container.remove("doomed"), ErrorKind::Io, "not empty");
    assert_fails(container.remove_all("shortcut/"), ErrorKind::Io, "not a directory");
    for path in ["", "/", ".", "doomed/.."] {
        assert_fails(container.remove_all(path), ErrorKind::InvalidInput, "cannot be removed");
    }
    container.remove_all("doomed/").unwrap();
    container.remove_all("shortcut").unwrap();
    assert_eq!(listed(&container, "/"), ["kept", "lost+found"]);
    assert_eq!(container.read("kept/file").unwrap(), b"kept");
    close_clean(container);
}

#[test]
fn files_move_and_are_read_in_part() {
    let (_scratch, container) = Scratch::with_container();
    container.write("a/new", "new text").unwrap();
    container.write("old", String::from("old text")).unwrap();
    assert_fails(container.rename("a/new", "b/new"), ErrorKind::NotFound, "b/new: no such file");
    assert_fails(container.rename("old", "c/"), ErrorKind::Io, "not a directory");
    assert_fails(container.rename("/", "c"), ErrorKind::InvalidInput, "cannot be moved");
    container.rename("a", "b").unwrap();
    container.rename("b/new", "old").unwrap();
    let mut buffer = [0; 8];
    assert_eq!(container.read_at("old", 2, &mut buffer).unwrap(), 6);
    assert_eq!(&buffer[..6], b"w text");
    let missing = io::Error::from(container.read("b/new").unwrap_err());
    assert_eq!(missing.kind(), io::ErrorKind::NotFound);
    close_clean(container);
}

/// Replaces the file that is being read, and gives its space to another.
struct Meddler<'a>(&'a Container, Vec<u8>);

impl io::Write for Meddler<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.write("file", "new")?;
        self.0.sync()?;
        self.0.write("other", vec![2; 3 << 20])?;
        self.1.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_reader_keeps_the_file_that_it_began_with() {
    for filesystem in [FilesystemType::Ext4, FilesystemType::Fat] {
        let scratch = Scratch::new();
        let options = quick().with_size(32 * MIB).with_filesystem(Some(filesystem));
        let container = scratch.create("c", &options).unwrap().open_filesystem().unwrap();
        let old = seeded_bytes(1, (1 << 20) + 5000);
        container.write("file", &old).unwrap();
        let mut meddler = Meddler(&container, Vec::new());
        container.read_to("file", &mut meddler).unwrap();
        assert!(meddler.1 == old, "{filesystem:?}");
        assert_eq!(container.read("file").unwrap(), b"new");
    }
}

#[test]
fn an_error_gives_its_cause_as_its_source() {
    let scratch = Scratch::new();
    let error = scratch.container().read("absent").unwrap_err();
    let source = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref());
    assert!(matches!(source, Some(sectorlock_container::fs::Error::NotFound)), "{error:?}");
}
