//! The filesystem inside a container, addressed by node.

mod detect;
mod ext4;
mod fat;
mod filesystem;
mod ntfs;
mod plain;

use std::sync::Arc;

#[cfg(unix)]
pub(crate) use detect::{HEAD, largest_sector};
pub(crate) use detect::{foreign, shows_lost_ext};
pub use filesystem::Filesystem;
pub(crate) use sectorlock_filesystem::OpenOptions;
pub use sectorlock_filesystem::{
    Changes, DeviceNumber, DirEntry, Error, FileKind, Metadata, NewNode, NodeId, Problem,
    RenameMode, Report, Result, SpaceChange, Statistics, Summary, Timestamp, XattrMode,
};

use crate::block::BlockDevice;

/// A filesystem that a new container can be given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FilesystemType {
    /// ext4, with a journal.
    #[default]
    Ext4,
    /// FAT12, FAT16 or FAT32, by size. Windows and macOS open it, but it has no journal.
    Fat,
}

/// What a source folder needs of a filesystem.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Contents {
    /// The data to copy, without holes.
    pub(crate) bytes: u64,
    /// An upper bound on the blocks that all of it takes on ext4, in bytes.
    pub(crate) space: u64,
    pub(crate) nodes: u64,
    pub(crate) fat: sectorlock_fat::Contents,
    /// The entries that its own names take on FAT.
    pub(crate) root_entries: u64,
}

/// What any type of filesystem is made with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formatting {
    pub(crate) block_size: Option<u32>,
    pub(crate) label: Option<String>,
    pub(crate) uuid: Option<[u8; 16]>,
    pub(crate) owner: (u32, u32),
    pub(crate) time: Option<Timestamp>,
    /// How many files there must be room for.
    pub(crate) nodes: Option<u64>,
    /// How many entries a FAT's root must have room for.
    pub(crate) root_entries: u64,
}

impl FilesystemType {
    pub(crate) fn format(
        self,
        device: Arc<dyn BlockDevice>,
        formatting: &Formatting,
    ) -> Result<()> {
        match self {
            Self::Ext4 => sectorlock_ext4::format(device, &ext4::format_options(formatting)),
            Self::Fat => fat::format(&device, formatting),
        }
    }

    pub(crate) fn minimum_size(self, formatting: &Formatting) -> u64 {
        match self {
            Self::Ext4 => ext4::format_options(formatting).minimum_size(),
            Self::Fat => fat::minimum_size(formatting),
        }
    }

    /// A size that surely holds `contents`.
    pub(crate) fn size_for(self, contents: &Contents, formatting: &Formatting) -> u64 {
        match self {
            Self::Ext4 => ext4::format_options(formatting).size_for(contents.space, contents.nodes),
            Self::Fat => fat::size_for(&contents.fat, formatting),
        }
    }
}

/// Describes the filesystem on a decrypted device from its superblock, and writes nothing.
///
/// FAT, exFAT and NTFS have a serial number at the start of the UUID, and show a label only once
/// they are open.
///
/// # Errors
/// [`UnknownFilesystem`](crate::Error::UnknownFilesystem), a damaged superblock, or failed I/O.
pub fn probe(device: &dyn BlockDevice) -> crate::Result<Summary> {
    let other = || ntfs::probe(device).or_else(|| fat::probe(device));
    (sectorlock_ext4::probe(device).or_else(|error| other().unwrap_or(Err(error))))
        .map_err(|error| explain(error, device))
}

pub(crate) fn open(
    device: Arc<dyn BlockDevice>,
    options: &OpenOptions,
) -> crate::Result<Arc<dyn Filesystem>> {
    match sectorlock_ext4::Ext4::open(device.clone(), options) {
        Ok(filesystem) => Ok(Arc::new(filesystem)),
        // Whatever the error, since a FAT's table can happen to hold ext4's magic number.
        Err(error) => (ntfs::open(device.clone()).or_else(|| fat::open(device.clone(), options)))
            .unwrap_or(Err(error))
            .map_err(|error| explain(error, &device)),
    }
}

fn explain(error: Error, device: &dyn BlockDevice) -> crate::Error {
    match error {
        Error::Unrecognised(_) => {
            crate::Error::UnknownFilesystem { looks_like: foreign(device).map(|found| found.name) }
        }
        other => other.into(),
    }
}
