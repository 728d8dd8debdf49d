use std::path::PathBuf;

use crate::Allocation;
use crate::fs::FilesystemType;
use crate::volume::NewVolume;

/// How to make a container.
///
/// When the payload is copied from an image or another volume, the size, the filesystem and the
/// source folder have no part to play.
#[derive(Clone, Debug)]
pub struct CreateOptions {
    pub(crate) volume: NewVolume,
    pub(crate) size: Option<u64>,
    pub(crate) max_size: Option<u64>,
    pub(crate) keeps_integrity: bool,
    pub(crate) allocation: Allocation,
    pub(crate) filesystem: Option<FilesystemType>,
    pub(crate) block_size: Option<u32>,
    pub(crate) label: Option<String>,
    pub(crate) header: Option<PathBuf>,
    pub(crate) overwrite: bool,
    pub(crate) locks: bool,
    #[cfg(unix)]
    pub(crate) inputs: crate::Inputs,
    pub(crate) source: Option<PathBuf>,
    pub(crate) owner: Option<(u32, u32)>,
    pub(crate) source_date_epoch: Option<i64>,
}

impl Default for CreateOptions {
    fn default() -> Self {
        Self {
            volume: NewVolume::default(),
            size: None,
            max_size: None,
            keeps_integrity: true,
            allocation: Allocation::default(),
            filesystem: Some(FilesystemType::default()),
            block_size: None,
            label: None,
            header: None,
            overwrite: false,
            locks: true,
            #[cfg(unix)]
            inputs: crate::Inputs::new(),
            source: None,
            owner: None,
            source_date_epoch: None,
        }
    }
}

impl CreateOptions {
    /// LUKS2 with an empty ext4 that the caller owns, and its space reserved. It starts at 64 MiB
    /// and grows as it fills, unless it is given a size or a source.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the volume's format and its settings. Unless those name a sector size, the default is
    /// lowered to what the filesystem, and an image's size, allow.
    ///
    /// A hidden volume is added to the container that is there, which keeps its modification time.
    #[must_use]
    pub fn with_volume(self, volume: impl Into<NewVolume>) -> Self {
        Self { volume: volume.into(), ..self }
    }

    /// Sets the size of the whole file, which is rounded down to a sector. The container then
    /// keeps that size, unless it is given a [maximum](Self::with_max_size) too. With neither, one
    /// that has a source is made just large enough for that, and a device is used whole.
    #[must_use]
    pub fn with_size(self, bytes: u64) -> Self {
        Self { size: Some(bytes), ..self }
    }

    /// Has it grow as it fills, until the whole file has this size or its host is nearly full.
    /// `u64::MAX` sets no cap. It takes LUKS2 and ext4.
    #[must_use]
    pub fn with_max_size(self, bytes: u64) -> Self {
        Self { max_size: Some(bytes), ..self }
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

    /// Labels the filesystem, which keeps the first 16 bytes.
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
    /// overwritten in place. For a hidden volume, it allows one with the same passphrase to be
    /// replaced, and the outer volume's files [not to be looked at](crate::CreatePlan::spare_files_of).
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

    /// Names files that the container and its header must not replace.
    #[cfg(unix)]
    #[must_use]
    pub fn with_inputs(self, inputs: crate::Inputs) -> Self {
        Self { inputs, ..self }
    }

    /// Chooses whether a [converted](crate::Payload::convert) copy is authenticated if its source
    /// is, as by default. An integrity that the volume names is used either way.
    #[must_use]
    pub fn with_source_integrity(self, keeps_integrity: bool) -> Self {
        Self { keeps_integrity, ..self }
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
    /// the same volume UUID too, the same source gives the same filesystem in a new file, block for
    /// block. With the same volume key as well, it gives the same encrypted payload, unless that is
    /// filled or its cipher has random IVs.
    #[must_use]
    pub fn with_source_date_epoch(self, seconds: i64) -> Self {
        Self { source_date_epoch: Some(seconds), ..self }
    }
}
