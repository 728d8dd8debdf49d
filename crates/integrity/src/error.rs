use std::io;

/// The result of an operation on authenticated sectors.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on authenticated sectors failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device holds something else at that offset.
    #[error("no dm-integrity superblock was found")]
    NoSuperblock,
    /// The superblock holds what no volume can, as the text says.
    #[error("the dm-integrity superblock is damaged: {0}")]
    DamagedSuperblock(String),
    /// The journal is damaged and holds writes, so replaying it could destroy good sectors.
    #[error("the integrity journal is damaged and holds writes; it can only be opened read-only")]
    DamagedJournal,
    /// The volume uses a feature, named in the text, that is not implemented.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The device ends before the volume does.
    #[error("the device is truncated: it has {size} bytes, and needs at least {needed}")]
    #[non_exhaustive]
    Truncated {
        /// The device's size in bytes.
        size: u64,
        /// The least that the volume takes.
        needed: u64,
    },
    /// The device has no room for a new volume.
    #[error("{size} bytes are too few for a volume: the minimum is {minimum}")]
    #[non_exhaustive]
    TooSmall {
        /// The device's size in bytes.
        size: u64,
        /// The superblock, the journal, a run of tags and 4096 bytes of data.
        minimum: u64,
    },
    /// A key, buffer or option has a size that does not fit. The text says what it may be.
    #[error("{0}")]
    InvalidInput(String),
    /// A sector does not match its tag.
    #[error("sector {index} of the run failed authentication")]
    Authentication {
        /// The first bad sector, counted from the start of the run.
        index: usize,
    },
    /// The system gave no random bytes.
    #[error("could not get random bytes")]
    Random(#[source] io::Error),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] sectorlock_block::Error),
}

impl Error {
    pub(crate) fn invalid(text: impl ToString) -> Self {
        Self::InvalidInput(text.to_string())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Device(error) => return error.into(),
            Error::Random(ref cause) => cause.kind(),
            Error::Unsupported(_) => io::ErrorKind::Unsupported,
            Error::InvalidInput(_) | Error::TooSmall { .. } => io::ErrorKind::InvalidInput,
            _ => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}

pub(crate) fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|error| Error::Random(io::Error::other(error)))
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_cause_is_the_source_and_is_not_in_the_message() {
        let error = Error::Random(io::Error::other("no entropy"));
        assert_eq!(error.to_string(), "could not get random bytes");
        assert_eq!(error.source().unwrap().to_string(), "no entropy");
        assert_eq!(io::Error::from(error).source().unwrap().to_string(), "no entropy");
    }
}
