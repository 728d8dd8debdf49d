//! Guards for a command that makes a file.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::io::Errno;
use sectorlock_container::{Inputs, NewFile};

use crate::failure::{Failure, Result};
use crate::terminal::shown;
use crate::{signals, stdio};

/// The flags that name what some command writes, or a tree that may hold its output. The path in
/// any other flag is an input, so a new flag is safe from the start.
const NOT_INPUTS: [&str; 7] =
    ["header", "new_header", "header_backup_file", "output", "mount", "from", "undo_file"];

static INPUTS: OnceLock<Inputs> = OnceLock::new();

/// Notes the files that the flags, by their identifiers, give to be read. Not even `--force` may
/// replace those.
pub(crate) fn record_inputs<'a>(paths: impl Iterator<Item = (&'a str, &'a Path)>) {
    let paths = paths.filter(|(id, _)| !NOT_INPUTS.contains(id));
    INPUTS.get_or_init(|| paths.fold(Inputs::new(), |inputs, (_, path)| with_input(inputs, path)));
}

pub(crate) fn inputs() -> Inputs {
    INPUTS.get().cloned().unwrap_or_default()
}

/// Adds the file at `path`, or standard input for `-`.
pub(crate) fn with_input(inputs: Inputs, path: &Path) -> Inputs {
    if stdio::is_dash(path) { inputs.with_file(io::stdin()) } else { inputs.with_path(path) }
}

/// Refuses, before anyone types a passphrase in vain, an `output` that cannot be made or is one of
/// the `inputs`. Then sees to it that a signal leaves no half-made file.
pub(crate) fn prepare(output: &Path, inputs: &Inputs) -> Result<()> {
    if stdio::is_dash(output) {
        return Err(Failure::usage("this cannot be written to standard output")
            .hint("name a file; one that is called - is ./-"));
    }
    inputs.check_path(output)?;
    let folder = output.parent().filter(|parent| !parent.as_os_str().is_empty());
    let allowed = accessat(CWD, folder.unwrap_or(".".as_ref()), Access::WRITE_OK, AtFlags::EACCESS);
    if let Err(refusal @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::ROFS)) = allowed
        && !output.exists()
    {
        let subject = format!("cannot create {}", shown(output));
        return Err(Failure::from(io::Error::from(refusal)).about(subject));
    }
    Ok(signals::watch()?)
}

/// Standard output, unless the shell has sent it to one of the `inputs`.
pub(crate) fn stream(inputs: &Inputs) -> Result<File> {
    let stream = stdio::output()?;
    inputs.check_stream(&stream, "standard output")?;
    Ok(stream)
}

pub(crate) fn new_file(path: &Path, force: bool) -> Result<NewFile> {
    Ok(if force { NewFile::replace(path) } else { NewFile::create(path) }?)
}
