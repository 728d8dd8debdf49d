//! The folder that is mounted on.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::table;
use crate::failure::{About, Exit, Failure, Result};
use crate::terminal::{quoted, shown, warn};

/// The sticky bit marks a folder as one that we made, so that it is known even after a crash.
const MADE_BY_US: u32 = 0o1700;

/// A mount point. Dropping it removes the folders that were made for it.
pub(super) struct MountPoint {
    path: PathBuf,
    /// From the outside in. A host without modes has only this list.
    made: Vec<PathBuf>,
    /// The folder above, which may be renamed while the mount lasts.
    parent: Option<OwnedFd>,
}

impl MountPoint {
    /// Makes `path`, which is resolved, if it is missing.
    pub(super) fn prepare(path: PathBuf) -> Result<Self> {
        let missing = missing_folders(&path);
        let mut point = Self::adopt(path, Vec::new());
        for folder in missing {
            // Other users must be able to walk through a parent, in case they are allowed in.
            let mode = if folder == point.path { MADE_BY_US } else { 0o777 };
            DirBuilder::new().mode(mode).create(&folder).about(&folder)?;
            point.made.push(folder);
        }
        let open = |parent| rustix::fs::open(parent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        point.parent = point.path.parent().and_then(|parent| open(parent).ok());
        Ok(point)
    }

    /// Takes over a mount point for which another process may have `made` folders.
    pub(super) fn adopt(path: PathBuf, made: Vec<PathBuf>) -> Self {
        Self { path, made, parent: None }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    fn current_path(&self) -> Option<PathBuf> {
        let parent = fs::read_link(format!("/proc/self/fd/{}", self.parent.as_ref()?.as_raw_fd()));
        Some(parent.ok()?.join(self.path.file_name()?))
    }
}

impl Drop for MountPoint {
    fn drop(&mut self) {
        if let Some(moved) = self.current_path().filter(|path| *path != self.path) {
            (self.path, self.made) = (moved, Vec::new());
        }
        // Reading the table needs a descriptor.
        self.parent = None;
        // Looking into a mount that nobody serves would hang, and one on top is not ours to judge.
        if table::at(&self.path).is_ok_and(|entry| entry.is_none()) {
            remove_if_made_by_us(&self.path);
            self.made.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        }
    }
}

/// The folders that must be made for `path` to exist, from the outside in.
pub(super) fn missing_folders(path: &Path) -> Vec<PathBuf> {
    let missing = path.ancestors().take_while(|folder| !folder.try_exists().unwrap_or(true));
    let mut missing: Vec<PathBuf> = missing.map(Path::to_owned).collect();
    missing.reverse();
    missing
}

/// Removes an empty mount point that a mount made, so that nothing lands there in the clear.
pub(super) fn remove_if_made_by_us(path: &Path) {
    if fs::symlink_metadata(path)
        .is_ok_and(|folder| folder.permissions().mode() & 0o1777 == MADE_BY_US)
    {
        let _ = fs::remove_dir(path);
    }
}

/// The path as the mount table would have it. Its end may be missing, or a dead mount.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    // Collecting drops a final slash, which would make the kernel look inside.
    let path: PathBuf = std::path::absolute(path)?.components().collect();
    path.canonicalize().or_else(|error| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        _ => Err(error),
    })
}

/// Refuses a folder that `file` cannot be mounted on. Both are resolved.
pub(super) fn check(dir: &Path, file: &Path) -> Result<()> {
    if let Some(entry) = table::at(dir)? {
        let cause = format!("{} already has {} mounted on it", shown(dir), entry.source);
        let hint = format!("choose another folder, or run `sectorlock unmount {}`", quoted(dir));
        return Err(Failure::new(Exit::InUse, cause).hint(hint));
    }
    match fs::read_dir(dir) {
        Ok(_) if file.starts_with(dir) => Err(Failure::usage(format!(
            "a mount on {} would hide the container itself",
            shown(dir)
        ))
        .hint("choose a folder that does not hold the container")),
        Ok(mut names) => {
            if names.next().is_some() {
                warn(format_args!(
                    "{} is not empty: its files are hidden, not encrypted",
                    shown(dir)
                ));
            }
            Ok(())
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
            Err(Failure::usage(format!("{} is not a folder", shown(dir)))
                .hint("name the container first, then the folder to mount it on"))
        }
        Err(error) => Err(error).about(dir),
    }
}
