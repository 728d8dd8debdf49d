use std::path::PathBuf;

use crate::fs::FilesystemType;
use crate::volume;

/// How a container gets its space from the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allocation {
    /// Reserves it, so that a full host cannot fail a later write. A host that cannot reserve space
    /// is written with zeros. A VeraCrypt container is filled instead.
    #[default]
    Reserve,
    /// Takes it as it is written.
    Sparse,
    /// Writes random data throughout, which hides how much is in use.
    Fill,
}

/// How to make a container.
///
/// When the payload is copied from an image or another volume, the size, the filesystem and the
/// source folder have no part to play.
#[derive(Clone, Debug)]
pub struct CreateOptions {
    pub(crate) volume: volume::CreateOptions,
    pub(crate) size: Option<u64>,
    pub(crate) sector_size: Option<usize>,
    pub(crate) allocation: Allocation,
    pub(crate) filesystem: Option<FilesystemType>,
    pub(crate) block_size: Option<u32>,
    pub(crate) label: Option<String>,
    pub(crate) header: Option<PathBuf>,
    pub(crate) overwrite: bool,
    pub(crate) locks: bool,
    pub(crate) source: Option<PathBuf>,
    pub(crate) owner: Option<(u32, u32)>,
    pub(crate) source_date_epoch: Option<i64>,
}

impl Default for CreateOptions {
    fn default() -> Self {
        Self {
            volume: volume::CreateOptions::new(),
            size: None,
            sector_size: None,
            allocation: Allocation::default(),
            filesystem: Some(FilesystemType::default()),
            block_size: None,
            label: None,
            header: None,
            overwrite: false,
            locks: true,
            source: None,
            owner: None,
            source_date_epoch: None,
        }
    }
}

impl CreateOptions {
    /// LUKS2 with an empty ext4 that the caller owns, and its space reserved. It needs a size or a
    /// source.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the volume's type, cipher, key derivation and UUID.
    ///
    /// Give the sector size, the label and a detached header to this builder instead, since more
    /// than the volume depends on them. A sector size in `volume` is only the most that is used,
    /// and a label there goes in the header alone.
    #[must_use]
    pub fn with_volume(self, volume: volume::CreateOptions) -> Self {
        Self { volume, ..self }
    }

    /// Sets the size of the whole file, which is rounded down to a sector. Without it, a container
    /// is made just large enough for its source, and a device is used whole.
    #[must_use]
    pub fn with_size(self, bytes: u64) -> Self {
        Self { size: Some(bytes), ..self }
    }

    /// Insists on a sector size. Without it, the volume's default is lowered to what the
    /// filesystem, and an image's size, allow.
    #[must_use]
    pub fn with_sector_size(self, bytes: usize) -> Self {
        Self { sector_size: Some(bytes), ..self }
    }

    /// Chooses how the space is had.
    #[must_use]
    pub fn with_allocation(self, allocation: Allocation) -> Self {
        Self { allocation, ..self }
    }

    /// Chooses the filesystem, or none.
    #[must_use]
    pub fn with_filesystem(self, filesystem: Option<FilesystemType>) -> Self {
        Self { filesystem, ..self }
    }

    /// Sets the filesystem's block size: 1024, 2048 or 4096 bytes.
    #[must_use]
    pub fn with_block_size(self, bytes: u32) -> Self {
        Self { block_size: Some(bytes), ..self }
    }

    /// Labels the filesystem, which keeps the first 16 bytes, and a LUKS2 header, where anyone can
    /// read it.
    #[must_use]
    pub fn with_label(self, label: &str) -> Self {
        Self { label: Some(label.to_owned()), ..self }
    }

    /// Puts the header in a new file of its own.
    #[cfg(unix)]
    #[must_use]
    pub fn with_header(self, path: impl Into<PathBuf>) -> Self {
        Self { header: Some(path.into()), ..self }
    }

    /// Allows an existing file to be replaced, once the new one is whole, or a device to be
    /// overwritten in place.
    #[must_use]
    pub fn with_overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// As [when opening](crate::OpenOptions::with_locks).
    #[cfg(unix)]
    #[must_use]
    pub fn with_locks(self, locks: bool) -> Self {
        Self { locks, ..self }
    }

    /// The options for a [converted](crate::Payload::convert) copy of `source`, which keeps its
    /// integrity unless they choose another or none.
    ///
    /// # Errors
    /// As [`volume::CreateOptions::for_copy_of`].
    pub fn for_copy_of(self, source: &volume::Info) -> crate::Result<Self> {
        Ok(Self { volume: self.volume.for_copy_of(source)?, ..self })
    }

    /// Fills the filesystem from a folder, as [`put`](crate::Container::put) would.
    #[cfg(unix)]
    #[must_use]
    pub fn with_source(self, folder: impl Into<PathBuf>) -> Self {
        Self { source: Some(folder.into()), ..self }
    }

    /// Gives the root directory, and everything from the source, this owner and group.
    #[must_use]
    pub fn with_owner(self, uid: u32, gid: u32) -> Self {
        Self { owner: Some((uid, gid)), ..self }
    }

    /// Records no time later than this, in seconds since 1970, as `SOURCE_DATE_EPOCH` asks. With
    /// the same volume UUID too, the same source gives the same filesystem, block for block,
    /// but for its journal, whose first number is random for safety.
    #[must_use]
    pub fn with_source_date_epoch(self, seconds: i64) -> Self {
        Self { source_date_epoch: Some(seconds), ..self }
    }
}
