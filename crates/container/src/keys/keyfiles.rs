use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::error::OnHost;
use crate::text::shown;
use crate::volume::Keyfiles;
use crate::{Error, Inputs, Result};

/// Reads VeraCrypt keyfiles. As there, a folder stands for the files in it whose names begin with
/// no dot.
///
/// # Errors
/// An empty file or folder, a pipe, or the host's refusal.
pub fn read_keyfiles(paths: &[PathBuf]) -> Result<Keyfiles> {
    let mut keyfiles = Keyfiles::new();
    for given in paths {
        for path in files_at(given)? {
            let mixed = File::open(&path).and_then(|file| keyfiles.with_keyfile(file));
            keyfiles = mixed.on_host("read", &path)?;
        }
    }
    Ok(keyfiles)
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    let refuse = |why| Err(Error::invalid(format!("{}: {why}", shown(path))));
    let kind = path.metadata().on_host("read", path)?.file_type();
    if kind.is_file() || kind.is_block_device() {
        return Ok(vec![path.to_owned()]);
    }
    // It may be read more than once, and a pipe would be empty the second time.
    if !kind.is_dir() {
        return refuse("a VeraCrypt keyfile cannot be a pipe or another stream; save it to a file");
    }
    match Inputs::keyfiles_in(path).on_host("read", path)? {
        none if none.is_empty() => refuse("this folder holds no keyfile"),
        files => Ok(files),
    }
}
