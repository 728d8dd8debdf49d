use std::fmt;

use crate::Error;

/// Which structure of a filesystem is damaged, and how. It displays as a clause that says both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The kind of structure.
    pub structure: Structure,
    /// Which one of them, if that is known. Each [`Structure`] says how it is numbered.
    pub number: Option<u64>,
    /// What is wrong with it.
    pub defect: Defect,
    message: String,
}

/// A kind of structure on the device. Those of a node have the number of its
/// [`NodeId`](crate::NodeId).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// ext4's superblock, or the boot sector of FAT or NTFS.
    Superblock,
    /// The descriptor of a block group, with the group's number.
    GroupDescriptor,
    /// The bitmap of a group's blocks, with the group's number, or that of exFAT's clusters.
    BlockBitmap,
    /// The bitmap of a group's inodes, with the group's number.
    InodeBitmap,
    /// A node's inode, or on NTFS its file record.
    Inode,
    /// A node's extent tree, or its indirect blocks or data runs.
    BlockMap,
    /// The entries or the index of a directory node.
    Directory,
    /// A node's extended attributes or ACL.
    Xattr,
    /// The journal, with the sequence number of the transaction concerned.
    Journal,
    /// ext4's file of orphans.
    OrphanFile,
    /// A chain in FAT's table, with the number of its first cluster.
    ClusterChain,
}

/// What is wrong with a [`Structure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Defect {
    /// It fails its checksum.
    Checksum,
    /// It does not follow the format.
    Malformed,
    /// A size, count or pointer in it is impossible.
    OutOfRange,
    /// It, or a part that it must have, is not there.
    Missing,
    /// It leads back into itself.
    Loop,
    /// It holds blocks, or a directory, that something else holds too.
    CrossLinked,
    /// It disagrees with another structure.
    Inconsistent,
    /// The device ends before the filesystem does.
    Truncated,
    /// It is marked as needing a check.
    Dirty,
    /// It cannot be read, because the device fails or a feature is not implemented.
    Unreadable,
}

impl Structure {
    /// The error for damage to such a structure.
    pub fn damaged(self, defect: Defect, message: impl fmt::Display) -> Error {
        Error::Corrupt(Damage::new(self, defect, message))
    }

    /// The error for damage to the one that has `number`.
    pub fn damaged_at(self, number: u64, defect: Defect, message: impl fmt::Display) -> Error {
        Error::Corrupt(Damage { number: Some(number), ..Damage::new(self, defect, message) })
    }
}

impl Damage {
    /// Damage with no number. `message` is all that it displays.
    pub fn new(structure: Structure, defect: Defect, message: impl fmt::Display) -> Self {
        Self { structure, number: None, defect, message: message.to_string() }
    }

    /// The damage that `error` reports, with another message. Any other kind of error is laid
    /// to `structure`, which was being read.
    pub fn from_error(error: &Error, structure: Structure, message: impl fmt::Display) -> Self {
        match error {
            Error::Corrupt(damage) => Self { message: message.to_string(), ..*damage },
            Error::Unrecognised(_) => Self::new(structure, Defect::Malformed, message),
            _ => Self::new(structure, Defect::Unreadable, message),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
