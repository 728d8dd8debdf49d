//! A host tree with everything in it, and a description of any tree to compare it by.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, XattrFlags};
use sectorlock_testkit::{seeded_bytes, sha256_hex, skip};

use crate::support::MIB;

pub(crate) const SPARSE_SIZE: u64 = 9 * MIB;

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub(crate) fn set_modified(path: &Path, seconds: i64, nanoseconds: i64) {
    let time = Timespec { tv_sec: seconds, tv_nsec: nanoseconds };
    let times = Timestamps { last_access: time, last_modification: time };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).unwrap();
}

/// `user::rwx user:4242:r-- group::r-x mask::r-x other::---`, as the system call takes it.
fn acl() -> Vec<u8> {
    let entries = [
        (1_u16, 7_u16, u32::MAX),
        (2, 4, 4242),
        (4, 5, u32::MAX),
        (16, 5, u32::MAX),
        (32, 0, u32::MAX),
    ];
    let mut bytes = 2_u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        bytes.extend(
            [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat(),
        );
    }
    bytes
}

pub(crate) fn plant(root: &Path) {
    let at = |name: &str| root.join(name);
    for folder in ["sub/deeper", "empty", "shared"] {
        fs::create_dir_all(at(folder)).unwrap();
    }
    for (seed, length) in [0, 1, 4095, 4096, 4097, 2_500_001].into_iter().enumerate() {
        fs::write(at(&format!("sub/{length}")), seeded_bytes(seed as u64, length)).unwrap();
    }
    for name in
        [&b"caf\xe9 \xff"[..], b"line\nbreak\x1b[2J", "日本語".as_bytes(), &[b'n'; 255], b"-rf"]
    {
        fs::write(root.join(OsStr::from_bytes(name)), name).unwrap();
    }
    fs::write(at("shared/before the ACL"), "inherits nothing").unwrap();
    fs::hard_link(at("sub/4097"), at("sub/deeper/twin")).unwrap();
    fs::hard_link(at("sub/4097"), at("triplet")).unwrap();
    symlink("sub/1", at("near")).unwrap();
    symlink("/nowhere/".repeat(30), at("far")).unwrap();
    fs::hard_link(at("near"), at("near again")).unwrap();

    let sparse = File::create(at("sparse")).unwrap();
    sparse.write_all_at(b"island", 3 * MIB + 5).unwrap();
    sparse.write_all_at(b"another", 5 * MIB).unwrap();
    sparse.set_len(SPARSE_SIZE).unwrap();
    File::create(at("all hole")).unwrap().set_len(MIB + 1).unwrap();

    let node = |name, kind, device| rustix::fs::mknodat(CWD, at(name), kind, Mode::RWXU, device);
    node("pipe", FileType::Fifo, 0).unwrap();
    node("socket", FileType::Socket, 0).unwrap();
    if is_root() {
        node("device", FileType::CharacterDevice, rustix::fs::makedev(300, 70_000)).unwrap();
        lchown(at("sub/1"), Some(100_000), Some(200_000)).unwrap();
        lchown(at("far"), Some(7), Some(8)).unwrap();
    }

    let attributes = [
        ("sub/4096", "user.colour", b"green\0blue".to_vec()),
        ("sub/4096", "user.long", seeded_bytes(9, 900)),
        ("sub", "user.empty", Vec::new()),
        ("sub/4095", "system.posix_acl_access", acl()),
        ("pipe", "system.posix_acl_access", acl()),
        ("shared", "system.posix_acl_default", acl()),
    ];
    for (name, key, value) in attributes {
        if let Err(error) = rustix::fs::lsetxattr(at(name), key, &value, XattrFlags::empty()) {
            skip(&format!("the temporary folder cannot hold {key}: {error}"));
        }
    }
    for (name, mode) in
        [("sub/1", 0o4755), ("sub/4096", 0o400), ("shared", 0o3770), ("empty", 0o500)]
    {
        fs::set_permissions(at(name), Permissions::from_mode(mode)).unwrap();
    }
    set_modified(&at("sub/0"), -86_400, 1);
    set_modified(&at("sub/1"), 4_200_000_000, 999_999_999);
    set_modified(&at("far"), 1_000_000_000, 5);
    set_modified(&at("sub"), 1_234_567_890, 123_456_789);
}

/// All that a copy must keep, by path. Hard links show as the first path of their file.
pub(crate) fn describe(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut lines, mut first_names) = (BTreeMap::new(), HashMap::new());
    let mut pending = vec![PathBuf::new()];
    while let Some(relative) = pending.pop() {
        let path = root.join(&relative);
        let found = path.symlink_metadata().unwrap();
        let contents = if found.is_file() {
            sha256_hex(&fs::read(&path).unwrap())
        } else if found.is_symlink() {
            format!("{:?}", path.read_link().unwrap())
        } else if found.is_dir() {
            let names = fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().file_name());
            pending.extend(names.map(|name| relative.join(name)));
            pending.sort();
            String::new()
        } else {
            found.rdev().to_string()
        };
        let first = first_names.entry(found.ino()).or_insert_with(|| relative.clone());
        let (owner, time) = ((found.uid(), found.gid()), (found.mtime(), found.mtime_nsec()));
        let line = format!(
            "{:o} {owner:?} {time:?} {first:?} {contents} {:?}",
            found.mode(),
            xattrs(&path)
        );
        lines.insert(relative, line);
    }
    lines
}

fn xattrs(path: &Path) -> BTreeMap<String, String> {
    let mut buffer = [0; 4096];
    let length = rustix::fs::llistxattr(path, &mut buffer).unwrap_or(0);
    let names = String::from_utf8(buffer[..length].to_vec()).unwrap();
    let with_value = |name: &str| {
        let length = rustix::fs::lgetxattr(path, name, &mut buffer).unwrap();
        (name.to_owned(), sha256_hex(&buffer[..length]))
    };
    names.split_terminator('\0').map(with_value).collect()
}

#[track_caller]
pub(crate) fn assert_same(original: &Path, copy: &Path) {
    let (original, copy) = (describe(original), describe(copy));
    assert_eq!(Vec::from_iter(original.keys()), Vec::from_iter(copy.keys()));
    for (path, line) in original {
        assert_eq!(line, copy[&path], "{path:?}");
    }
}
