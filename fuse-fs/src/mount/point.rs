//! The folder that is mounted on.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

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
}

impl MountPoint {
    /// Makes `path`, which is resolved, if it is missing.
    pub(super) fn prepare(path: PathBuf) -> Result<Self> {
        let missing: Vec<PathBuf> =
            path.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        let mut point = Self { path, made: Vec::new() };
        for folder in missing.into_iter().rev() {
            // Other users must be able to walk through a parent, in case they are allowed in.
            let mode = if folder == point.path { MADE_BY_US } else { 0o777 };
            DirBuilder::new().mode(mode).create(&folder).about(&folder)?;
            point.made.push(folder);
        }
        Ok(point)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for MountPoint {
    fn drop(&mut self) {
        // Looking into a mount that nobody serves would hang, and one on top is not ours to judge.
        if table::at(&self.path).is_ok_and(|entry| entry.is_none()) {
            remove_if_made_by_us(&self.path);
            self.made.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        }
    }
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
