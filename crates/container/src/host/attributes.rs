//! A host file's kind, owner, mode, times and extended attributes, in and out.
//!
//! Every call goes through the C library, for fakeroot to see. rustix's `fchown` and `chmod` calls
//! never do, so those are the standard library's.

use std::fs::{File, Permissions};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, Stat, Timespec, Timestamps, Uid};
use rustix::io::{Errno, Result};

use super::system;
use crate::fs::{DeviceNumber, FileKind, Metadata, NodeId, Timestamp};

pub(crate) type Xattrs = Vec<(Vec<u8>, Vec<u8>)>;

/// The ACLs that a copy may have inherited from its new directory, but that its original lacks.
pub(crate) fn stray_acls(kind: FileKind, original: &Xattrs) -> impl Iterator<Item = &'static [u8]> {
    const ACLS: [&[u8]; 2] = [b"system.posix_acl_access", b"system.posix_acl_default"];
    let possible = match kind {
        FileKind::Symlink => 0,
        FileKind::Directory => 2,
        _ => 1,
    };
    ACLS.into_iter().take(possible).filter(|acl| original.iter().all(|(name, _)| name != acl))
}

const KINDS: [(FileType, FileKind); 7] = [
    (FileType::RegularFile, FileKind::File),
    (FileType::Directory, FileKind::Directory),
    (FileType::Symlink, FileKind::Symlink),
    (FileType::Fifo, FileKind::Fifo),
    (FileType::Socket, FileKind::Socket),
    (FileType::CharacterDevice, FileKind::CharDevice),
    (FileType::BlockDevice, FileKind::BlockDevice),
];

pub(crate) fn host_kind(kind: FileKind) -> Result<FileType> {
    KINDS.iter().find(|pair| pair.1 == kind).map(|pair| pair.0).ok_or(Errno::NOTSUP)
}

/// What `stat` said, in the filesystem's terms.
#[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
pub(crate) fn describe(stat: &Stat) -> Result<Metadata> {
    let host = FileType::from_raw_mode(stat.st_mode);
    let (_, kind) = KINDS.into_iter().find(|pair| pair.0 == host).ok_or(Errno::NOTSUP)?;
    let mut metadata = Metadata::new(NodeId(stat.st_ino as u64), kind);
    metadata.mode = stat.st_mode as u16 & 0o7777;
    (metadata.uid, metadata.gid) = (stat.st_uid, stat.st_gid);
    metadata.links = stat.st_nlink as u32;
    metadata.size = stat.st_size as u64;
    metadata.allocated = (stat.st_blocks as u64).saturating_mul(512);
    metadata.accessed = Timestamp::new(stat.st_atime as i64, stat.st_atime_nsec as u32);
    metadata.modified = Timestamp::new(stat.st_mtime as i64, stat.st_mtime_nsec as u32);
    metadata.device = DeviceNumber::new(fs::major(stat.st_rdev), fs::minor(stat.st_rdev));
    Ok(metadata)
}

/// A host file: open, or named in a directory if opening it would act on it or follow it.
#[derive(Clone, Copy)]
pub(crate) enum Handle<'a> {
    Open(BorrowedFd<'a>),
    Named(BorrowedFd<'a>, &'a [u8]),
}

impl Handle<'_> {
    /// The extended attributes, sorted by name. A host that has none is no error.
    pub(crate) fn xattrs(self) -> Result<Xattrs> {
        let names = match fetch(|buffer| system::list_xattrs(self, buffer)) {
            Err(Errno::NOTSUP | Errno::NOSYS | Errno::NOENT) => return Ok(Vec::new()),
            names => names?,
        };
        let mut names: Vec<&[u8]> = names.split(|&byte| byte == 0).collect();
        names.retain(|name| !name.is_empty());
        names.sort_unstable();
        let value = |name| fetch(|buffer| system::get_xattr(self, name, buffer));
        names.into_iter().map(|name| Ok((name.to_vec(), value(name)?))).collect()
    }

    /// Gives it all that it can of `metadata` and `xattrs`, and tells `refused` of the rest.
    pub(crate) fn restore(
        self,
        metadata: &Metadata,
        mut xattrs: Xattrs,
        refused: &mut dyn FnMut(&[u8], Errno),
    ) {
        let mut mode = metadata.mode;
        // The owner comes first, since changing it clears the setuid bit and capabilities.
        if let Err(error) = self.set_owner(metadata.uid, metadata.gid) {
            if metadata.kind != FileKind::Directory {
                mode &= !0o6000;
            }
            // Only root is expected to give files away.
            if rustix::process::geteuid().is_root() {
                refused(b"the owner", error);
            }
        }
        for name in stray_acls(metadata.kind, &xattrs) {
            match system::remove_xattr(self, name) {
                Ok(()) | Err(Errno::NOTSUP | Errno::NOSYS) => {}
                Err(error) => refused(b"out an inherited ACL", error),
            }
        }
        // ACLs come last, since they can take away the permission to set the others.
        xattrs.sort_by_key(|(name, _)| name.starts_with(b"system."));
        for (name, value) in xattrs {
            system::set_xattr(self, &name, &value).unwrap_or_else(|error| refused(&name, error));
        }
        if metadata.kind != FileKind::Symlink {
            self.set_mode(mode).unwrap_or_else(|error| refused(b"the mode", error));
        }
        self.set_times(metadata).unwrap_or_else(|error| refused(b"the times", error));
    }

    fn set_owner(self, uid: u32, gid: u32) -> Result<()> {
        // To the system these mean "no change", which would leave a setuid file ours.
        if uid == u32::MAX || gid == u32::MAX {
            return Err(Errno::INVAL);
        }
        match self {
            Self::Open(file) => errno(std::os::unix::fs::fchown(file, Some(uid), Some(gid))),
            Self::Named(parent, name) => {
                let (uid, gid) = (Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
                fs::chownat(parent, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)
            }
        }
    }

    fn set_mode(self, mode: u16) -> Result<()> {
        let permissions = Permissions::from_mode(mode.into());
        match self {
            Self::Open(file) => errno(
                file.try_clone_to_owned()
                    .and_then(|file| File::from(file).set_permissions(permissions)),
            ),
            Self::Named(parent, name) => {
                let raw = Mode::from_raw_mode(fs::RawMode::from(mode));
                match system::path_to(parent, name) {
                    Some(path) => errno(std::fs::set_permissions(path, permissions)),
                    None => fs::chmodat(parent, name, raw, AtFlags::empty()),
                }
            }
        }
    }

    fn set_times(self, metadata: &Metadata) -> Result<()> {
        let host =
            |time: Timestamp| Timespec { tv_sec: time.seconds, tv_nsec: time.nanoseconds as _ };
        let times = Timestamps {
            last_access: host(metadata.accessed),
            last_modification: host(metadata.modified),
        };
        match self {
            Self::Open(file) => fs::futimens(file, &times),
            Self::Named(parent, name) => {
                fs::utimensat(parent, name, &times, AtFlags::SYMLINK_NOFOLLOW)
            }
        }
    }
}

fn errno(outcome: std::io::Result<()>) -> Result<()> {
    outcome.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
}

/// Runs a call that needs a buffer of unknown size, up to Linux's limit of 64 KiB.
fn fetch(call: impl Fn(&mut [u8]) -> Result<usize>) -> Result<Vec<u8>> {
    let attempt = |size| {
        let mut buffer = vec![0; size];
        call(&mut buffer).map(|length| buffer[..length].to_vec())
    };
    attempt(512).or_else(|error| if error == Errno::RANGE { attempt(64 << 10) } else { Err(error) })
}
