//! Guards for a command that makes a file.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, FileType, Stat, accessat};
use rustix::io::Errno;
use sectorlock_container::NewFile;

use crate::failure::{Failure, Result};
use crate::flags::truecrypt::keyfiles_in;
use crate::terminal::shown;
use crate::{signals, stdio};

/// Refuses an `output` that cannot be made, or is one of the `inputs`, which not even `--force` may
/// replace. Then sees to it that a signal leaves no half-made file.
pub(crate) fn prepare(output: &Path, inputs: &[&Path]) -> Result<()> {
    if stdio::is_dash(output) {
        return Err(Failure::usage("this cannot be written to standard output")
            .hint("name a file; one that is called - is ./-"));
    }
    let target = rustix::fs::stat(output).ok();
    if is_among(target.as_ref(), inputs) {
        return Err(also_read().about(shown(output)));
    }
    refuse_to_join(output, inputs)?;
    if target.is_none() {
        // Found out now, so that nobody types a passphrase in vain.
        let allowed = accessat(CWD, folder_of(output), Access::WRITE_OK, AtFlags::EACCESS);
        if let Err(refusal @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::ROFS)) = allowed
        {
            let subject = format!("cannot create {}", shown(output));
            return Err(Failure::from(io::Error::from(refusal)).about(subject));
        }
    }
    Ok(signals::watch()?)
}

/// Standard output, unless the shell has sent it to one of the `inputs`.
pub(crate) fn stream(inputs: &[&Path]) -> Result<File> {
    let stream = stdio::output()?;
    // A terminal or a socket is rightly both.
    let is_stored = |stat: &Stat| {
        [FileType::RegularFile, FileType::BlockDevice]
            .contains(&FileType::from_raw_mode(stat.st_mode))
    };
    let target = rustix::fs::fstat(&stream).ok().filter(is_stored);
    if is_among(target.as_ref(), inputs) {
        return Err(also_read().about("standard output"));
    }
    Ok(stream)
}

/// Refuses a new key that is read from a file which is about to be `changed`, and lost with it.
pub(crate) fn refuse_as_key(changed: &Path, key_files: &[&Path]) -> Result<()> {
    if is_among(rustix::fs::stat(changed).ok().as_ref(), key_files) {
        return Err(Failure::usage("this command changes that file, so it cannot be a key")
            .about(shown(changed))
            .hint("check the name of the new key file"));
    }
    Ok(())
}

/// A folder among the inputs holds keyfiles, and one more file in it would change the key.
fn refuse_to_join(output: &Path, inputs: &[&Path]) -> Result<()> {
    // A link that leads nowhere yet is followed, and its target made.
    let linked = output.read_link().map(|target| folder_of(output).join(target));
    for path in [Ok(output), linked.as_deref()].into_iter().flatten() {
        if is_among(rustix::fs::stat(folder_of(path)).ok().as_ref(), inputs) {
            return Err(Failure::usage("a new file in a folder of keyfiles would change the key")
                .about(shown(output))
                .hint("choose another folder for the output"));
        }
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The `inputs`, and the keyfiles in any folder among them.
pub(crate) fn with_keyfiles(inputs: &[&Path]) -> Vec<PathBuf> {
    let keyfiles = inputs.iter().flat_map(|input| keyfiles_in(input).unwrap_or_default());
    inputs.iter().map(PathBuf::from).chain(keyfiles).collect()
}

fn also_read() -> Failure {
    Failure::usage("this command reads that file, so it cannot also replace it")
        .hint("choose another name for the output")
}

fn is_among(target: Option<&Stat>, inputs: &[&Path]) -> bool {
    let is_target = |input: &PathBuf| {
        let stat = match stdio::is_dash(input) {
            true => rustix::fs::fstat(io::stdin()),
            false => rustix::fs::stat(input),
        };
        let same = |(a, b): (Stat, &Stat)| (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino);
        stat.ok().zip(target).is_some_and(same)
    };
    with_keyfiles(inputs).iter().any(is_target)
}

pub(crate) fn new_file(path: &Path, force: bool) -> Result<NewFile> {
    Ok(if force { NewFile::replace(path) } else { NewFile::create(path) }?)
}
