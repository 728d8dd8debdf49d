//! Set-ID bits and capabilities, which a file must lose when it is changed.
//!
//! Taking this over from the kernel saves a request on every write.

use fuser::{FileAttr, FileType, Request};
use procfs_core::FromRead;
use procfs_core::process::Status;
use sectorlock_container::fs::{self, Filesystem, NodeId};

const SET_UID: u16 = 0o4000;
pub(super) const SET_GID: u16 = 0o2000;
const GROUP_EXECUTE: u16 = 0o010;
const CAPABILITIES: &[u8] = b"security.capability";

/// The process behind a request.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    uid: Option<u32>,
    gid: Option<u32>,
    pid: u32,
}

impl Caller {
    pub(super) fn of(request: &Request) -> Self {
        Self { uid: request.uid(), gid: request.gid(), pid: request.pid() }
    }

    pub(super) fn is_root(self) -> bool {
        self.uid == Some(0)
    }

    /// Whether a file of `group` may stay set-group-ID in the caller's hands.
    pub(super) fn may_keep_set_gid(self, group: u32) -> bool {
        self.is_root() || self.gid == Some(group) || self.has_supplementary(group)
    }

    /// Requests do not carry the caller's other groups.
    fn has_supplementary(self, group: u32) -> bool {
        let status = std::fs::read(format!("/proc/{}/status", self.pid)).unwrap_or_default();
        // The name of a process need not be UTF-8.
        let status = Status::from_read(String::from_utf8_lossy(&status).as_bytes());
        status.is_ok_and(|status| status.groups.contains(&group))
    }
}

/// The mode that Linux leaves after an unprivileged write or any `chown`, if it differs.
pub(super) fn without_set_id(file: &FileAttr, caller: Caller) -> Option<u16> {
    if file.kind == FileType::Directory || file.perm & (SET_UID | SET_GID) == 0 {
        return None;
    }
    let keeps_group = file.perm & GROUP_EXECUTE == 0 && caller.may_keep_set_gid(file.gid);
    let mode = file.perm & !if keeps_group { SET_UID } else { SET_UID | SET_GID };
    (mode != file.perm).then_some(mode)
}

pub(super) fn drop_capabilities(filesystem: &dyn Filesystem, id: NodeId) -> fs::Result<()> {
    // Looking is much cheaper than removing, and there is almost never one.
    match filesystem.xattr(id, CAPABILITIES).and_then(|_| filesystem.remove_xattr(id, CAPABILITIES))
    {
        Err(fs::Error::NoAttribute | fs::Error::Unsupported(_)) => Ok(()),
        outcome => outcome,
    }
}
