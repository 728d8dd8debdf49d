use std::io;

use crate::Damage;

/// The result of a filesystem operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a filesystem operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing has that name or number.
    #[error("no such file or directory")]
    NotFound,
    /// The name or attribute is taken, on FAT perhaps in another case.
    #[error("it exists already")]
    Exists,
    /// The operation needs a directory.
    #[error("not a directory")]
    NotDirectory,
    /// The operation does not apply to a directory.
    #[error("it is a directory")]
    IsDirectory,
    /// The directory still has entries.
    #[error("the directory is not empty")]
    NotEmpty,
    /// A name has over 255 bytes, or on FAT 255 UTF-16 units; or a link's target fills a block.
    #[error("the name is too long")]
    NameTooLong,
    /// The request makes no sense, for the reason given.
    #[error("{0}")]
    InvalidArgument(&'static str),
    /// The filesystem forbids this, for the reason given.
    #[error("{0}")]
    NotPermitted(&'static str),
    /// The file has as many names as it can have.
    #[error("too many links")]
    TooManyLinks,
    /// The offset is beyond the largest file that the filesystem can hold.
    #[error("the file would be too large")]
    FileTooLarge,
    /// Blocks have run out. This and the next four are all `ENOSPC`.
    #[error("no space left in the filesystem: it has too few free blocks")]
    NoSpace,
    /// Inodes have run out, though there may be free blocks.
    #[error("no space left for another file: the filesystem has run out of inodes")]
    NoInodes,
    /// The root directory of a FAT12 or FAT16 has run out of entries.
    #[error("no space left in the root directory, whose size is fixed on a small FAT")]
    RootFull,
    /// The directory is as large as the format allows.
    #[error("no space left in the directory: it has as many names as it can hold")]
    DirectoryFull,
    /// The node's extended attributes would outgrow the room that it has for them.
    #[error("no space left for this file's extended attributes")]
    AttributesFull,
    /// The file has no such extended attribute.
    #[error("no such attribute")]
    NoAttribute,
    /// There is no data or hole at or after the offset.
    #[error("the offset is past the last data")]
    NoSuchOffset,
    /// The filesystem takes no changes.
    #[error("the filesystem is read-only")]
    ReadOnly,
    /// The device holds something other than the named type of filesystem.
    #[error("no {0} filesystem was found")]
    Unrecognised(&'static str),
    /// The filesystem lacks the named feature, or it is not implemented.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The device cannot hold a filesystem.
    #[error("a filesystem needs at least {minimum} bytes")]
    TooSmall {
        /// The size of the device.
        size: u64,
        /// The least size that would do.
        minimum: u64,
    },
    /// The filesystem is damaged.
    #[error("the filesystem is damaged: {0}")]
    Corrupt(Damage),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] sectorlock_block::Error),
    /// An earlier write or flush failed, so nothing more is written. The text is that failure.
    #[error("the filesystem stopped writing after an error: {0}")]
    Failed(String),
}

impl Error {
    /// The kind that it has as an [`io::Error`].
    pub fn io_kind(&self) -> io::ErrorKind {
        use io::ErrorKind as Kind;
        match self {
            Self::Device(error) => error.io_kind(),
            Self::NotFound | Self::NoAttribute => Kind::NotFound,
            Self::Exists => Kind::AlreadyExists,
            Self::NotDirectory => Kind::NotADirectory,
            Self::IsDirectory => Kind::IsADirectory,
            Self::NotEmpty => Kind::DirectoryNotEmpty,
            Self::NameTooLong => Kind::InvalidFilename,
            Self::InvalidArgument(_) | Self::NoSuchOffset | Self::TooSmall { .. } => {
                Kind::InvalidInput
            }
            Self::NotPermitted(_) => Kind::PermissionDenied,
            Self::TooManyLinks => Kind::TooManyLinks,
            Self::FileTooLarge => Kind::FileTooLarge,
            Self::NoSpace
            | Self::NoInodes
            | Self::RootFull
            | Self::DirectoryFull
            | Self::AttributesFull => Kind::StorageFull,
            Self::ReadOnly => Kind::ReadOnlyFilesystem,
            Self::Unsupported(_) => Kind::Unsupported,
            Self::Unrecognised(_) | Self::Corrupt(_) => Kind::InvalidData,
            Self::Failed(_) => Kind::Other,
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.io_kind(), error)
    }
}

#[test]
fn the_source_of_a_failed_request_is_what_the_system_reported() {
    use sectorlock_block::{Error as DeviceError, Operation};
    let error = Error::from(DeviceError::io(Operation::Read, 512, io::Error::other("no medium")));
    assert_eq!(error.to_string(), "reading failed at byte 512: no medium");
    assert!(std::error::Error::source(&error).unwrap().is::<io::Error>());
}
