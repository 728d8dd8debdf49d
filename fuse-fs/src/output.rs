//! Guards for a command that makes a file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::io::Errno;
use sectorlock_container::NewFile;

use crate::failure::{Failure, Result};
use crate::signals;
use crate::terminal::shown;

/// Refuses an `output` that cannot be made, or is one of the `inputs`, which not even `--force` may
/// replace. Then sees to it that a signal leaves no half-made file.
pub(crate) fn prepare(output: &Path, inputs: &[&Path]) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let target = identity(output);
    if target.is_some() && inputs.iter().any(|input| identity(input) == target) {
        return Err(Failure::usage("this command reads that file, so it cannot also replace it")
            .about(shown(output))
            .hint("choose another name for the output"));
    }
    if target.is_none() {
        // Found out now, so that nobody types a passphrase in vain.
        let folder = output.parent().filter(|parent| !parent.as_os_str().is_empty());
        let allowed =
            accessat(CWD, folder.unwrap_or(Path::new(".")), Access::WRITE_OK, AtFlags::EACCESS);
        if let Err(refusal @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::ROFS)) = allowed
        {
            let subject = format!("cannot create {}", shown(output));
            return Err(Failure::from(io::Error::from(refusal)).about(subject));
        }
    }
    Ok(signals::watch()?)
}

pub(crate) fn new_file(path: &Path, force: bool) -> Result<NewFile> {
    Ok(if force { NewFile::replace(path) } else { NewFile::create(path) }?)
}
