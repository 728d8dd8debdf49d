//! The arguments of operations that change a filesystem.

use crate::{DeviceNumber, FileKind, Timestamp};

/// A node to create.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewNode<'a> {
    /// What it is.
    pub kind: FileKind,
    /// Its permissions, before the umask or the directory's default ACL narrows them.
    pub mode: u16,
    /// Permissions to withhold, unless the directory has a default ACL.
    pub umask: u16,
    /// Its owner.
    pub uid: u32,
    /// Its group, unless the directory is setgid.
    pub gid: u32,
    /// Where a symbolic link points.
    pub target: &'a [u8],
    /// What a device node stands for.
    pub device: DeviceNumber,
}

impl<'a> NewNode<'a> {
    /// An empty file with mode `0o644`, owned by root.
    pub fn file() -> Self {
        Self::special(FileKind::File, DeviceNumber::default())
    }

    /// An empty directory with mode `0o755`, owned by root.
    pub fn directory() -> Self {
        Self { kind: FileKind::Directory, mode: 0o755, ..Self::file() }
    }

    /// A symbolic link to `target`, owned by root.
    pub fn symlink(target: &'a [u8]) -> Self {
        Self { kind: FileKind::Symlink, mode: 0o777, target, ..Self::file() }
    }

    /// A pipe, socket or device node with mode `0o644`, owned by root.
    pub fn special(kind: FileKind, device: DeviceNumber) -> Self {
        Self { kind, mode: 0o644, umask: 0, uid: 0, gid: 0, target: &[], device }
    }

    /// Sets the permissions.
    #[must_use]
    pub fn with_mode(self, mode: u16) -> Self {
        Self { mode, ..self }
    }

    /// Sets the umask.
    #[must_use]
    pub fn with_umask(self, umask: u16) -> Self {
        Self { umask, ..self }
    }

    /// Sets the owner and group.
    #[must_use]
    pub fn with_owner(self, uid: u32, gid: u32) -> Self {
        Self { uid, gid, ..self }
    }
}

/// Changes to a node's metadata. Whatever is `None` stays as it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// New permissions. An access ACL follows them.
    pub mode: Option<u16>,
    /// A new owner.
    pub uid: Option<u32>,
    /// A new group.
    pub gid: Option<u32>,
    /// A new length, which also makes the modification time now.
    pub size: Option<u64>,
    /// A new access time.
    pub accessed: Option<Timestamp>,
    /// A new modification time.
    pub modified: Option<Timestamp>,
    /// The change time, in place of now.
    pub changed: Option<Timestamp>,
    /// The time of birth. Only ext4 takes it.
    pub created: Option<Timestamp>,
}

impl Changes {
    /// No changes, but for the change time.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the permissions.
    #[must_use]
    pub fn with_mode(self, mode: u16) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Sets the owner.
    #[must_use]
    pub fn with_uid(self, uid: u32) -> Self {
        Self { uid: Some(uid), ..self }
    }

    /// Sets the group.
    #[must_use]
    pub fn with_gid(self, gid: u32) -> Self {
        Self { gid: Some(gid), ..self }
    }

    /// Cuts the file, or extends it with a hole.
    #[must_use]
    pub fn with_size(self, size: u64) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Sets the access time.
    #[must_use]
    pub fn with_accessed(self, time: Timestamp) -> Self {
        Self { accessed: Some(time), ..self }
    }

    /// Sets the modification time.
    #[must_use]
    pub fn with_modified(self, time: Timestamp) -> Self {
        Self { modified: Some(time), ..self }
    }

    /// Sets the change time.
    #[must_use]
    pub fn with_changed(self, time: Timestamp) -> Self {
        Self { changed: Some(time), ..self }
    }

    /// Sets the time of birth.
    #[must_use]
    pub fn with_created(self, time: Timestamp) -> Self {
        Self { created: Some(time), ..self }
    }
}

/// What a rename does when the new name is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RenameMode {
    /// Replaces what is there.
    #[default]
    Replace,
    /// Fails.
    NoReplace,
    /// Swaps the two. The new name must be taken.
    Exchange,
}

/// What `fallocate` does to a range of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpaceChange {
    /// Gives its holes storage. They still read as zeros.
    Reserve {
        /// Leaves the length as it is, even if the range ends later.
        keep_size: bool,
    },
    /// Makes it a hole.
    Punch,
    /// Makes it read as zeros, with storage reserved.
    Zero {
        /// Leaves the length as it is, even if the range ends later.
        keep_size: bool,
    },
}

/// Whether an extended attribute must exist before it is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum XattrMode {
    /// It may or may not.
    #[default]
    Any,
    /// It must not.
    Create,
    /// It must.
    Replace,
}
