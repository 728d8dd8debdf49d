//! Error numbers for the filesystem's errors.

use std::io::ErrorKind;

use fuser::Errno;
use sectorlock_container::block;
use sectorlock_container::fs::Error;

pub(super) fn errno(error: &Error) -> Errno {
    match error {
        Error::NotFound => Errno::ENOENT,
        Error::Exists => Errno::EEXIST,
        Error::NotDirectory => Errno::ENOTDIR,
        Error::IsDirectory => Errno::EISDIR,
        Error::NotEmpty => Errno::ENOTEMPTY,
        Error::NameTooLong => Errno::ENAMETOOLONG,
        Error::InvalidArgument(_) => Errno::EINVAL,
        Error::NotPermitted(_) => Errno::EPERM,
        Error::TooManyLinks => Errno::EMLINK,
        Error::FileTooLarge => Errno::EFBIG,
        Error::NoSpace
        | Error::NoInodes
        | Error::RootFull
        | Error::DirectoryFull
        | Error::AttributesFull => Errno::ENOSPC,
        Error::NoAttribute => Errno::ENODATA,
        Error::NoSuchOffset => Errno::ENXIO,
        Error::ReadOnly | Error::Device(block::Error::ReadOnly) => Errno::EROFS,
        Error::Unsupported(_) => Errno::EOPNOTSUPP,
        Error::Device(block::Error::Io { cause, .. }) => match cause.kind() {
            ErrorKind::StorageFull => Errno::ENOSPC,
            ErrorKind::QuotaExceeded => Errno::EDQUOT,
            _ => Errno::EIO,
        },
        _ => Errno::EIO,
    }
}

/// Whether the fault lies with the container or its host, and not with the request.
pub(super) fn is_worth_logging(error: &Error) -> bool {
    matches!(error, Error::Corrupt(_) | Error::Device(_) | Error::Failed(_))
}
