use std::fs::File;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::draft::{self, Draft, Spare};
use super::lock::lock_old;
use super::{Directory, Identity, ends_in_slash, open_parent, resolved};
use crate::error::OnHost;
use crate::text::shown;
use crate::{Error, Result};

/// A host file of mode 0600 that appears whole and durable, or not at all.
///
/// ```
/// use std::io::Write;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("secret");
/// let new = sectorlock_container::NewFile::create(&path)?;
/// new.file().write_all(b"whole")?;
/// assert!(!path.exists());
/// new.commit()?;
/// assert_eq!(std::fs::read(&path)?, b"whole");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct NewFile {
    draft: Draft,
    name: Vec<u8>,
    /// As the caller gave it, for messages.
    path: PathBuf,
    /// The file that it replaces, locked so that nobody starts to use that meanwhile.
    old: Option<File>,
    overwrite: bool,
}

impl NewFile {
    /// Starts a file where there is none.
    ///
    /// # Errors
    /// [`Error::Exists`], or the host's refusal.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::start(path.as_ref(), false, true)
    }

    /// Starts a file. One at `path`, or where a symbolic link there leads, stays as it is until
    /// [`commit`](Self::commit) replaces it.
    ///
    /// # Errors
    /// [`Error::InUse`] if the old file is an open container; [`Error::InvalidInput`] if it is no
    /// regular file; or the host's refusal.
    pub fn replace(path: impl AsRef<Path>) -> Result<Self> {
        Self::start(path.as_ref(), true, true)
    }

    pub(crate) fn start(path: &Path, overwrite: bool, locks: bool) -> Result<Self> {
        if !overwrite && path.symlink_metadata().is_ok() {
            return Err(Error::Exists { path: path.into() });
        }
        if ends_in_slash(path) || path.metadata().is_ok_and(|old| !old.is_file()) {
            return Err(Error::invalid(format!("{} is not a regular file", shown(path))));
        }
        let old = if locks { lock_old(path)? } else { File::open(path).ok() };
        let (directory, name) = open_parent(&resolved(path)).on_host("create", path)?;
        // A name that the host cannot hold is better refused before the work than after it.
        match fs::statat(&directory, &name[..], AtFlags::SYMLINK_NOFOLLOW) {
            Ok(_) | Err(Errno::NOENT) => {}
            Err(error) => return Err(error).on_host("create", path),
        }
        let draft = Draft::new(&directory).on_host("create", path)?;
        Ok(Self { draft, name, path: path.into(), old, overwrite })
    }

    /// The file, open for reading and writing.
    pub fn file(&self) -> &File {
        &self.draft.file
    }

    /// Makes the contents durable, and then the name.
    ///
    /// # Errors
    /// Failed I/O, or [`Error::Exists`] if the name was taken meanwhile.
    pub fn commit(self) -> Result<()> {
        self.sync()?;
        let (directory, path) = (self.draft.directory.clone(), self.path.clone());
        self.publish()?;
        sync_directory(&directory, &path)
    }

    /// For a program that a signal is stopping: removes the temporary names of all unfinished
    /// files, and lets no more be finished. Such names exist on hosts without `O_TMPFILE`.
    ///
    /// It takes a lock, so call it from a thread and not from the signal's handler.
    pub fn remove_unfinished() {
        draft::remove_unfinished();
    }

    /// Commits two files that are useless apart. If the second fails, the first is taken back.
    pub(crate) fn commit_with(self, second: Self) -> Result<()> {
        self.sync()?;
        second.sync()?;
        let places = [&self, &second].map(|new| (new.draft.directory.clone(), new.path.clone()));
        let (directory, name, replaces) = (&places[0].0, self.name.clone(), self.old.is_some());
        let keep =
            |spare: &[u8]| fs::linkat(directory, &name[..], directory, spare, AtFlags::empty());
        let kept = replaces.then(|| Spare::make(directory, keep).ok()).flatten();
        self.publish()?;
        if let Err(error) = second.publish() {
            let _ = match kept {
                Some((old, ())) => old.rename(&name, true),
                None => fs::unlinkat(directory, &name[..], AtFlags::empty()),
            };
            return Err(error);
        }
        drop(kept);
        places.iter().try_for_each(|(directory, path)| sync_directory(directory, path))
    }

    /// The file that it replaces.
    pub(crate) fn old_identity(&self) -> Option<Identity> {
        fs::fstat(self.old.as_ref()?).ok().map(|stat| Identity::of(&stat))
    }

    fn sync(&self) -> Result<()> {
        self.file().sync_all().on_host("write to", &self.path)
    }

    fn publish(self) -> Result<()> {
        self.draft.publish(&self.name, self.overwrite).on_host("create", &self.path)
    }
}

fn sync_directory(directory: &Directory, path: &Path) -> Result<()> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    match fs::openat(directory, ".", flags, Mode::empty()).and_then(fs::fsync) {
        // The directory may not be read, or its host has no such call.
        Err(Errno::ACCESS | Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => Ok(()),
        other => other.on_host("sync the directory of", path),
    }
}
