//! Runs a filesystem's checker on a payload, which a private mount shows to it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use sectorlock_container::repair::Repair;

use crate::{Content, Error, MountOptions, MountPoint, Result, mount};

/// Carries out a repair, and keeps what [undoes](sectorlock_container::repair::undo) it in the new
/// file `record`. No plaintext is written to the host. `tell` hears a line on each change, with all
/// that the checker prints. Setting `cancel` stops it.
///
/// # Errors
/// Those of [`mount`], and [`Error::Container`] for those of each step of the [`Repair`]. Nothing
/// has been changed unless the record exists.
pub fn repair(
    repair: &Repair,
    record: &Path,
    tell: &mut dyn FnMut(&str),
    cancel: &AtomicBool,
) -> Result<()> {
    let Some(checker) = repair.checker() else {
        repair.begin(record, tell)?;
        return Ok(repair.finish()?);
    };
    let folder = PrivateFolder::new()?;
    let point = folder.0.join("mount");
    MountPoint::new(&point)?.check(None, |_| {})?;
    repair.begin(record, tell)?;
    let mounted = mount(Content::Raw(repair.payload().clone()), &point, &MountOptions::new())?;
    let checked = checker.run(&point.join("volume"), tell, cancel);
    // A failed write explains a checker's failure, so it comes first.
    mounted.unmount()?;
    Ok(checked.and_then(|()| repair.finish())?)
}

/// A temporary folder that no other user can enter or replace.
struct PrivateFolder(PathBuf);

impl PrivateFolder {
    fn new() -> Result<Self> {
        let above = std::path::absolute(std::env::temp_dir()).map_err(Error::host(".".as_ref()))?;
        let mut serial = 0;
        loop {
            let path = above.join(format!("sectorlock-repair-{}-{serial}", std::process::id()));
            match DirBuilder::new().mode(0o700).create(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => serial += 1,
                made => return made.map_err(Error::host(&path)).map(|()| Self(path)),
            }
        }
    }
}

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
