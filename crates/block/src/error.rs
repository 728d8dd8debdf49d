use std::{fmt, io};

/// The result of a request to a block device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request to a block device failed. Its message is one line, cause included.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The storage itself failed. [`Error::io`] makes one.
    #[error("{operation} failed at byte {offset}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was being done.
        operation: Operation,
        /// Where the request began. Zero for a flush, and the new size for a resize.
        offset: u64,
        /// What the system reported.
        #[source]
        cause: io::Error,
    },
    /// A sector was read, but its tag shows that it was changed.
    #[error("the sector at byte {offset} failed authentication")]
    Authentication {
        /// Where the first bad sector of the request begins.
        offset: u64,
    },
    /// The request does not begin and end on sector boundaries.
    #[error("{length} bytes at byte {offset} are not whole {sector_size}-byte sectors")]
    Unaligned {
        /// Where the request began.
        offset: u64,
        /// Its length in bytes.
        length: u64,
        /// The device's sector size.
        sector_size: usize,
    },
    /// The request reaches past the end of the device.
    #[error("{length} bytes at byte {offset} reach past the end of a {size}-byte device")]
    OutOfRange {
        /// Where the request began.
        offset: u64,
        /// Its length in bytes.
        length: u64,
        /// The device's size.
        size: u64,
    },
    /// The device takes no writes.
    #[error("the device is read-only")]
    ReadOnly,
    /// The device lacks this optional operation.
    #[error("the device does not support {0}")]
    Unsupported(Operation),
}

impl Error {
    /// A failure of the storage itself.
    pub fn io(operation: Operation, offset: u64, cause: impl Into<io::Error>) -> Self {
        Self::Io { operation, offset, cause: cause.into() }
    }

    /// The kind that it has as an [`io::Error`].
    pub fn io_kind(&self) -> io::ErrorKind {
        match self {
            Self::Io { cause, .. } => cause.kind(),
            Self::Authentication { .. } => io::ErrorKind::InvalidData,
            Self::Unaligned { .. } | Self::OutOfRange { .. } => io::ErrorKind::InvalidInput,
            Self::ReadOnly => io::ErrorKind::ReadOnlyFilesystem,
            Self::Unsupported(_) => io::ErrorKind::Unsupported,
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.io_kind(), error)
    }
}

/// A kind of request to a block device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// [`read_at`](crate::BlockDevice::read_at)
    Read,
    /// [`write_at`](crate::BlockDevice::write_at)
    Write,
    /// [`flush`](crate::BlockDevice::flush)
    Flush,
    /// [`resize`](crate::BlockDevice::resize)
    Resize,
    /// [`discard`](crate::BlockDevice::discard)
    Discard,
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Read => "reading",
            Self::Write => "writing",
            Self::Flush => "flushing",
            Self::Resize => "resizing",
            Self::Discard => "discarding",
        })
    }
}
