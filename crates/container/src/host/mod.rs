//! Everything that touches the host's files.

mod attributes;
mod create;
mod decrypt;
mod descent;
mod draft;
mod encrypt;
mod file;
mod get;
mod import;
mod lock;
mod loops;
mod new_file;
mod omissions;
mod overwrite_detector;
mod presence;
mod put;
mod source;
#[cfg_attr(target_os = "linux", path = "system_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "system_other.rs")]
mod system;
mod target;
mod twins;
mod walk;
mod write_behind;

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use create::create;
pub use encrypt::{encrypt, encrypt_file};
pub(crate) use file::HostFile;
pub use lock::holders;
pub use new_file::NewFile;
use rustix::fs::Stat;
pub(crate) use source::Source;

use crate::text::shown;
use crate::{Error, Result};

/// An open directory, which names are looked up in however long its own path is.
type Directory = Arc<OwnedFd>;

/// Tells one of the host's files from all others, whatever its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn of(stat: &Stat) -> Self {
        Self { device: stat.st_dev as u64, inode: stat.st_ino as u64 }
    }

    fn at(path: &Path) -> Option<Self> {
        rustix::fs::stat(path).ok().map(|stat| Self::of(&stat))
    }
}

/// Opens the directory that holds `path`, and gives the name in it. A path that has no last name,
/// or whose last name is `.`, is the name `.` in itself.
fn open_parent(path: &Path) -> rustix::io::Result<(Directory, Vec<u8>)> {
    let bytes = path.as_os_str().as_bytes();
    let (parent, name) = crate::files::split(bytes).unwrap_or((bytes, b"."));
    let parent = if parent.is_empty() && !bytes.is_empty() { b"." } else { parent };
    Ok((Arc::new(system::open_anchor(rustix::fs::CWD, parent, true)?), name.to_vec()))
}

/// The refusal to replace a file that [`CopyOptions`](crate::CopyOptions) protect.
fn protected(path: &Path) -> Error {
    let path = shown(path);
    Error::invalid(format!("{path} is needed to open the container, so it is not changed"))
}

fn ends_in_slash(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}

/// `path` made absolute and with its symbolic links resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let in_parent = || {
        let absolute = std::path::absolute(path).ok()?;
        Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?))
    };
    path.canonicalize().ok().or_else(in_parent).unwrap_or_else(|| path.into())
}

fn is_stream(path: &Path) -> bool {
    let kind = path.metadata().map(|found| found.file_type());
    kind.is_ok_and(|kind| kind.is_fifo() || kind.is_char_device())
}

fn refuse_own_source<'a>(
    source: &[Identity],
    outputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let is_source = |path: &&Path| Identity::at(path).is_some_and(|found| source.contains(&found));
    match outputs.into_iter().find(is_source) {
        Some(path) => Err(Error::invalid(format!("{} is what is being copied", shown(path)))),
        None => Ok(()),
    }
}
