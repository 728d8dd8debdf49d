//! The one guard against writing over what is being read.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::Identity;
use crate::text::shown;
use crate::{Error, Result};

/// Host files that a job reads, such as key files, and so must not write, whatever their names.
///
/// Give them to [`OpenOptions`](crate::OpenOptions::with_inputs) or
/// [`CreateOptions`](crate::CreateOptions::with_inputs). Every output is then checked against them,
/// and against the containers and images that this crate opens itself.
#[derive(Clone, Debug, Default)]
pub struct Inputs(Vec<Identity>);

impl Inputs {
    /// None.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the file at `path`, if there is one. A folder stands for the keyfiles in it, and may
    /// get no new file either, since that would change the key.
    #[must_use]
    pub fn with_path(self, path: impl AsRef<Path>) -> Self {
        let keyfiles = Self::keyfiles_in(path.as_ref()).unwrap_or_default();
        let paths = keyfiles.iter().map(PathBuf::as_path).chain([path.as_ref()]);
        self.with(paths.filter_map(Identity::at))
    }

    /// Adds a file that is open, such as standard input.
    #[must_use]
    pub fn with_file(self, file: impl AsFd) -> Self {
        self.with(rustix::fs::fstat(file).ok().as_ref().map(Identity::of))
    }

    /// Refuses to have `path` made, replaced or written.
    ///
    /// # Errors
    /// [`Error::InvalidInput`].
    pub fn check_path(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if let Some(old) = Identity::at(path) {
            return self.check_file(old, path);
        }
        // A link that leads nowhere yet is followed, and its target made.
        let linked = path.read_link().map(|target| path.with_file_name("").join(target));
        let places = [Ok(path), linked.as_deref()].into_iter().flatten();
        let mut folders = places.filter_map(|place| Identity::at(&place.with_file_name(".")));
        folders.try_for_each(|folder| self.check_folder(folder, path))
    }

    /// Refuses to have an open `stream`, which is called `name`, written. A terminal or a socket is
    /// rightly both an input and an output.
    ///
    /// # Errors
    /// [`Error::InvalidInput`].
    pub fn check_stream(&self, stream: impl AsFd, name: &str) -> Result<()> {
        let Ok(stat) = rustix::fs::fstat(stream) else { return Ok(()) };
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile | FileType::BlockDevice => {
                self.check_file(Identity::of(&stat), name.as_ref())
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn with(mut self, files: impl IntoIterator<Item = Identity>) -> Self {
        self.0.extend(files);
        self
    }

    pub(crate) fn and(self, others: Self) -> Self {
        self.with(others.0)
    }

    pub(crate) fn contains(&self, identity: Identity) -> bool {
        self.0.contains(&identity)
    }

    pub(crate) fn check_file(&self, file: Identity, path: &Path) -> Result<()> {
        self.refuse(file, path, "is being read, so it cannot also be written")
    }

    /// For the `folder` that is to get the file `path`.
    pub(crate) fn check_folder(&self, folder: Identity, path: &Path) -> Result<()> {
        self.refuse(folder, path, "would be in a folder of keyfiles, and so change the key")
    }

    fn refuse(&self, identity: Identity, path: &Path, why: &str) -> Result<()> {
        match self.contains(identity) {
            true => Err(Error::invalid(format!("{} {why}", shown(path)))),
            false => Ok(()),
        }
    }

    /// As in VeraCrypt, the files in a folder whose names begin with no dot.
    pub(crate) fn keyfiles_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            if entry.path().is_file() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                files.push(entry.path());
            }
        }
        Ok(files)
    }
}
