use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use sectorlock_container::{CopyOptions, ErrorKind, Progress, Stage};
use sectorlock_testkit::{run, tool};

use crate::support::*;
use crate::tree::{self, assert_same};

#[test]
fn a_tree_keeps_everything_on_its_way_in_and_out() {
    let scratch = Scratch::new();
    let (source, copy, container) =
        (scratch.folder("source"), scratch.folder("copy"), scratch.container());
    tree::plant(&source);
    for overwrite in [false, true] {
        let (options, mut ends) = (CopyOptions::new().with_overwrite(overwrite), [(0, None); 2]);
        let mut note = |which: usize, progress: Progress| {
            if progress.stage == Stage::Copying {
                ends[which] = (progress.done, progress.total);
            }
        };
        let inward = container.put(&source, "/", &options, &mut |now| note(0, now)).unwrap();
        let outward = container.get("source", &copy, &options, &mut |now| note(1, now)).unwrap();
        assert_eq!((inward.files, inward.directories), (outward.files, outward.directories));
        assert_eq!((inward.directories, inward.warnings, outward.warnings), (5, vec![], vec![]));
        assert!(
            ends.iter().all(|&(done, total)| done > 2_500_000 && Some(done) == total),
            "{ends:?}"
        );
        assert_same(&source, &copy.join("source"));
    }
    assert!(container.metadata("source/sparse").unwrap().allocated < 64 << 10);
    assert!(copy.join("source/sparse").metadata().unwrap().blocks() * 512 < tree::SPARSE_SIZE / 2);
    close_clean(container);
}

#[test]
fn debugfs_sees_what_was_put() {
    let scratch = Scratch::new();
    let source = scratch.folder("source");
    tree::plant(&source);
    let (payload, image) =
        (scratch.create("c", &quick().with_source(&source)).unwrap(), scratch.path("image"));
    decrypt(&payload, &image).unwrap();

    let facts = [
        ("stat sub/1", "Mode:  04755"),
        ("stat sub/1", "mtime: 0xfa56ea00:ee6b27fd"),
        ("stat triplet", "Links: 3"),
        ("stat pipe", "Type: FIFO"),
        ("stat near", "dest: \"sub/1\""),
        ("ea_list sub/4096", "user.long (900)"),
        ("ea_list shared", "system.posix_acl_default"),
    ];
    for (command, fact) in facts {
        let Some(shown) = debugfs(&image, &[command]) else { return };
        assert!(shown.contains(fact), "{fact}: {shown}");
    }
    for name in ["sparse", "sub/2500001"] {
        debugfs(&image, &[&format!("dump {name} {}", scratch.path("dumped").display())]);
        assert!(fs::read(scratch.path("dumped")).unwrap() == fs::read(source.join(name)).unwrap());
    }
}

#[test]
fn what_mke2fs_put_is_got() {
    let scratch = Scratch::new();
    let source = scratch.folder("source");
    tree::plant(&source);
    // mke2fs keeps neither fractions of a second nor dates after 2038, and links only files.
    fs::remove_file(source.join("near again")).unwrap();
    for path in tree::describe(&source).keys() {
        tree::set_modified(&source.join(path), 1_500_000_000, 0);
    }
    let arguments = ["-b", "4096", "-d", source.to_str().unwrap()];
    let Some(image) = scratch.mke2fs(16 * MIB, &arguments) else { return };
    let container = scratch.encrypt(&image, &quick()).unwrap().open_filesystem().unwrap();
    get(&container, "/", scratch.path("copy")).unwrap();
    let below_root = |root: &Path| Vec::from_iter(tree::describe(root).into_iter().skip(1));
    assert_eq!(below_root(&source), below_root(&scratch.path("copy")));
}

#[test]
fn copies_land_where_cp_would_put_them() {
    let scratch = Scratch::new();
    let (container, file) = (scratch.container(), scratch.file("folder/file", "text"));
    put(&container, &file, "/").unwrap();
    put(&container, &file, "new/name").unwrap();
    put(&container, &file, "made/").unwrap();
    put(&container, scratch.path("folder"), "made").unwrap();
    put(&container, scratch.path("folder/"), "new").unwrap();
    put(&container, scratch.path("folder"), "renamed").unwrap();
    put(&container, scratch.path("folder/."), "new").unwrap();
    for path in [
        "file",
        "new/name",
        "made/file",
        "made/folder/file",
        "new/folder/file",
        "renamed/file",
        "new/file",
    ] {
        assert_eq!(container.read(path).unwrap(), b"text", "{path}");
    }
    assert_fails(put(&container, &file, "file"), ErrorKind::Exists, "file: it exists");
    assert_fails(put(&container, scratch.path("folder"), "file"), ErrorKind::Exists, "file");
    assert_fails(put(&container, scratch.path("absent"), "not/made"), ErrorKind::Io, "absent");
    assert!(container.entry("not").is_err());

    let out = scratch.folder("out");
    let mode = out.metadata().unwrap().mode();
    get(&container, "new/name", &out).unwrap();
    get(&container, "file", out.join("other")).unwrap();
    get(&container, "renamed", &out).unwrap();
    get(&container, "made/.", &out).unwrap();
    assert_eq!(names_in(&out), ["file", "folder", "name", "other", "renamed"]);
    assert_eq!(out.metadata().unwrap().mode(), mode);
    assert_fails(get(&container, "file", &out), ErrorKind::Exists, "out/file exists");
    assert_fails(get(&container, "file", out.join("absent/")), ErrorKind::Io, "Not a directory");
    close_clean(container);
}

#[test]
fn the_container_is_neither_put_into_itself_nor_overwritten_from_itself() {
    let (scratch, container) = Scratch::with_container();
    let report = put(&container, scratch.path("."), "/").unwrap();
    assert!(report.files == 0 && report.warnings[0].contains("is the container"), "{report:?}");

    container.write("c", b"a namesake").unwrap();
    let forced = container.get("c", scratch.root(), &replacing(), &mut |_| {});
    assert_fails(forced, ErrorKind::InvalidInput, "is being read");
    close_clean(container);
}

#[test]
fn links_already_in_the_destination_are_not_followed() {
    let scratch = Scratch::new();
    let (container, forced) = (scratch.container(), replacing());
    container.write("file", b"new").unwrap();
    container.write("folder/planted", b"new").unwrap();
    let (out, outside) = (scratch.folder("out"), scratch.file("outside/victim", "safe"));
    symlink(&outside, out.join("file")).unwrap();
    symlink(scratch.path("outside"), out.join("folder")).unwrap();

    assert_fails(container.get("/", &out, &forced, &mut |_| {}), ErrorKind::Exists, "out/folder");
    assert!(out.join("file").symlink_metadata().unwrap().is_file());
    assert_eq!(fs::read(outside).unwrap(), b"safe");
    assert_eq!(names_in(&scratch.path("outside")), ["victim"]);
}

#[test]
fn a_tree_deeper_than_any_path_or_descriptor_limit_is_copied_and_removed() {
    const DEPTH: usize = 1500;
    let Some(mut rm) = tool("rm") else { return };
    let scratch = Scratch::new();
    let (container, way) = (scratch.container(), "level/".repeat(DEPTH));
    container.write(format!("top/{way}bottom"), b"deep").unwrap();
    let (top, bottom) =
        (container.metadata("top").unwrap(), container.metadata(format!("top/{way}bottom")));
    container.filesystem().link(bottom.unwrap().id, top.id, b"twin").unwrap();

    let report = get(&container, "top", scratch.path("copy")).unwrap();
    assert_eq!((report.directories, report.warnings.len()), (DEPTH as u64 + 1, 0));
    let mut level = rustix::fs::open(scratch.path("copy"), OFlags::CLOEXEC, Mode::empty()).unwrap();
    for _ in 0..DEPTH {
        level = rustix::fs::openat(&level, "level", OFlags::CLOEXEC, Mode::empty()).unwrap();
    }
    assert_eq!(
        rustix::fs::statat(&level, "bottom", rustix::fs::AtFlags::empty()).unwrap().st_nlink,
        2
    );

    container.remove_all("top").unwrap();
    put(&container, scratch.path("copy"), "again").unwrap();
    run(rm.arg("-r").arg(scratch.path("copy")));
    assert_eq!(container.read(format!("again/{way}bottom")).unwrap(), b"deep");
    assert_eq!(container.metadata("again/twin").unwrap().links, 2);
    container.remove_all("again").unwrap();
    close_clean(container);
}

#[test]
fn a_whole_tree_is_listed_despite_a_wrong_parent_but_not_round_a_cycle() {
    let scratch = Scratch::new();
    scratch.file("source/a/b/file", "");
    let payload = scratch.create("c", &quick().with_source(scratch.path("source"))).unwrap();
    let image = scratch.path("image");
    decrypt(&payload, &image).unwrap();
    let list = |commands: &[&str]| {
        debugfs(&image, commands)?;
        payload.device().write_at(0, &std::fs::read(&image).unwrap()).unwrap();
        Some(payload.open_filesystem().unwrap().list_all("a/"))
    };
    let Some(listed) = list(&["unlink a/b/..", "link / a/b/.."]) else { return };
    let names = Vec::from_iter(listed.unwrap().into_iter().map(|entry| entry.name));
    assert_eq!(names, [&b"b"[..], b"b/file"]);
    assert_fails(list(&["link a a/b/loop"]).unwrap(), ErrorKind::Damaged, "two places");
}

#[test]
fn an_attribute_that_does_not_fit_fails_the_copy_in_once_the_rest_is_there() {
    let scratch = Scratch::new();
    let file = scratch.file("tree/a", "first");
    scratch.file("tree/b", "second");
    if rustix::fs::setxattr(&file, "user.big", &[1; 2000], rustix::fs::XattrFlags::empty()).is_err()
    {
        return sectorlock_testkit::skip("the host has no extended attributes");
    }
    let options = quick().with_size(8 * MIB).with_block_size(1024);
    let container = scratch.create("c", &options).unwrap().open_filesystem().unwrap();
    let copied = put(&container, scratch.path("tree"), "/");
    assert_fails(copied, ErrorKind::Io, "could not keep user.big");
    assert_eq!(container.read("tree/a").unwrap(), b"first");
    assert_eq!(container.read("tree/b").unwrap(), b"second");
}

#[test]
fn an_attribute_that_the_host_refuses_fails_the_copy_out_once_the_rest_is_there() {
    let (scratch, container) = Scratch::with_container();
    container.write("z", "last").unwrap();
    // Linux allows no `user.` attribute on a symbolic link.
    let (inside, node) = (container.filesystem(), sectorlock_container::fs::NewNode::symlink(b"z"));
    let link = inside.create(inside.root(), b"link", &node).unwrap().id;
    inside.set_xattr(link, b"user.note", b"kept", Default::default()).unwrap();
    let copied = get(&container, "/", scratch.path("out"));
    assert_fails(copied, ErrorKind::Io, "could not keep user.note");
    assert_eq!(fs::read(scratch.path("out/link")).unwrap(), b"last");
}
