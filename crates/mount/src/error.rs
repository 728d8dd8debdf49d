use std::io;
use std::path::{Path, PathBuf};

use sectorlock_container::text::{escape, shown};

/// The outcome of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a mount did not start, or did not end well.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// `/dev/fuse` cannot be opened.
    #[error("FUSE is not available: /dev/fuse: {0}")]
    NoFuse(#[source] io::Error),
    /// The mount point is some other kind of file.
    #[error("{} is not a folder", shown(.0))]
    NotAFolder(PathBuf),
    /// The container lies in the mount point.
    #[error("a mount on {} would hide the container itself", shown(.0))]
    HidesContainer(PathBuf),
    /// Another container is mounted there.
    #[error("{} already has {} mounted on it", shown(.dir), escape(.container))]
    Occupied { dir: PathBuf, container: String },
    /// The system refused the mount, or lacks the threads, memory or descriptors for it.
    #[error("{}: cannot mount: {}", shown(.dir), .source.to_string().trim())]
    Refused { dir: PathBuf, source: io::Error },
    /// The mount cannot be reached through its folder.
    #[error("another mount lies on top of {}", shown(.0))]
    Covered(PathBuf),
    /// The mount is in use, and was to be removed only if not.
    #[error("{} is in use", shown(.0))]
    Busy(PathBuf),
    /// The mount has ended, but the container had failed or could not be closed.
    #[error("unmounted, but the last changes may be lost: {0}")]
    NotDurable(String),
    /// The mount has ended. Earlier, bytes were lost after their writer had been told otherwise.
    #[error("unmounted, but data was lost: {0}")]
    DataLost(String),
    /// A call on one of the host's files or folders failed.
    #[error("{}: {source}", shown(.path))]
    Host { path: PathBuf, source: io::Error },
    /// The container cannot be mounted as it is.
    #[error(transparent)]
    Container(#[from] sectorlock_container::Error),
}

impl Error {
    pub(crate) fn host<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |source| Self::Host { path: path.to_owned(), source: source.into() }
    }
}
