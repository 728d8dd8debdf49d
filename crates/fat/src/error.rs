/// The result of a filesystem operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a filesystem operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing has that name or number.
    #[error("no such file or directory")]
    NotFound,
    /// The name is taken, perhaps in another case.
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
    /// A name is longer than 255 UTF-16 units.
    #[error("the name is too long")]
    NameTooLong,
    /// The request makes no sense, for the reason given.
    #[error("{0}")]
    InvalidArgument(&'static str),
    /// The file would reach 4 GiB.
    #[error("a FAT file must be smaller than 4 GiB")]
    FileTooLarge,
    /// Clusters have run out, or a directory's entries have.
    #[error("no space left in the filesystem")]
    NoSpace,
    /// The filesystem takes no changes.
    #[error("the filesystem is read-only")]
    ReadOnly,
    /// The device holds something else.
    #[error("no FAT or exFAT filesystem was found")]
    NotFat,
    /// FAT, or this crate, lacks the named feature.
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    /// The device cannot hold a filesystem.
    #[error("a filesystem needs at least {minimum} bytes")]
    TooSmall {
        /// The least size that would do.
        minimum: u64,
    },
    /// The filesystem is damaged. The text says what and where.
    #[error("the filesystem is damaged: {0}")]
    Corrupt(String),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] sectorlock_block::Error),
    /// An earlier change failed, so nothing more is written. The text is that failure.
    #[error("the filesystem stopped writing after an error: {0}")]
    Failed(String),
}

pub(crate) fn corrupt<T>(what: impl Into<String>) -> Result<T> {
    Err(Error::Corrupt(what.into()))
}
