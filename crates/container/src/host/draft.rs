//! Host files that get their names only when they are whole.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::{Directory, system};

const PRIVATE: Mode = Mode::RUSR.union(Mode::WUSR);

/// Every temporary name in the process, for a program that is being stopped to remove.
struct Registry {
    names: BTreeMap<Vec<u8>, Directory>,
    serial: u64,
    stopping: bool,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { names: BTreeMap::new(), serial: 0, stopping: false });

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn remove_unfinished() {
    let mut registry = registry();
    registry.stopping = true;
    for (name, directory) in std::mem::take(&mut registry.names) {
        let _ = fs::unlinkat(directory, name, AtFlags::empty());
    }
}

/// A temporary name, removed on drop.
#[derive(Debug)]
pub(crate) struct Spare {
    directory: Directory,
    name: Vec<u8>,
}

impl Spare {
    /// Has `make` create something under a name that is free.
    pub(crate) fn make<T>(
        directory: &Directory,
        make: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<(Self, T)> {
        let mut registry = registry();
        while !registry.stopping {
            registry.serial += 1;
            let name =
                format!(".sectorlock-{}-{}", std::process::id(), registry.serial).into_bytes();
            let made = match make(&name) {
                Err(Errno::EXIST) => continue,
                made => made?,
            };
            registry.names.insert(name.clone(), directory.clone());
            return Ok((Self { directory: directory.clone(), name }, made));
        }
        Err(Errno::CANCELED)
    }

    pub(crate) fn name(&self) -> &[u8] {
        &self.name
    }

    /// Moves it to `name`. Without `overwrite`, a name that is taken gives `EEXIST`.
    pub(crate) fn rename(self, name: &[u8], overwrite: bool) -> Result<()> {
        let (directory, from) = (self.directory.as_fd(), self.name());
        if overwrite {
            return fs::renameat(directory, from, directory, name);
        }
        // NFS has only the second way, and exFAT through FUSE only the third, which can race.
        system::rename_unless_taken(directory, from, name)
            .or_else(|_| fs::linkat(directory, from, directory, name, AtFlags::empty()))
            .or_else(|_| match fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => fs::renameat(directory, from, directory, name),
                other => other.and(Err(Errno::EXIST)),
            })
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        let mut registry = registry();
        let _ = fs::unlinkat(&self.directory, self.name(), AtFlags::empty());
        registry.names.remove(&self.name);
    }
}

/// A file of mode 0600 that vanishes unless it is published.
#[derive(Debug)]
pub(crate) struct Draft {
    pub(crate) file: File,
    pub(crate) directory: Directory,
    /// Its name meanwhile, if the host needs it to have one.
    spare: Option<Spare>,
}

impl Draft {
    pub(crate) fn new(directory: &Directory) -> Result<Self> {
        let draft = match system::create_tmpfile(directory, PRIVATE) {
            Ok(file) => Self { file: file.into(), directory: directory.clone(), spare: None },
            Err(_) => Self::named(directory)?,
        };
        // The umask may have taken more. A host without modes refuses, and nothing can be done.
        let _ = fs::fchmod(&draft.file, PRIVATE);
        Ok(draft)
    }

    fn named(directory: &Directory) -> Result<Self> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let (spare, file) =
            Spare::make(directory, |name| fs::openat(directory, name, flags, PRIVATE))?;
        Ok(Self { file: file.into(), directory: directory.clone(), spare: Some(spare) })
    }

    pub(crate) fn publish(self, name: &[u8], overwrite: bool) -> Result<()> {
        let link = |name: &[u8]| system::link_tmpfile(&self.file, &self.directory, name);
        match self.spare {
            Some(spare) => spare.rename(name, overwrite),
            None if overwrite => Spare::make(&self.directory, link)?.0.rename(name, true),
            None if registry().stopping => Err(Errno::CANCELED),
            None => link(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::host::open_folder;

    /// One test, since stopping is for the whole process.
    #[test]
    fn a_host_without_nameless_files_is_left_with_whole_files_alone() {
        let folder = tempfile::tempdir().unwrap();
        let directory = open_folder(folder.path()).unwrap();
        let draft = |text: &str| {
            let draft = Draft::named(&directory).unwrap();
            (&draft.file).write_all(text.as_bytes()).unwrap();
            draft
        };
        let contents = || -> Vec<String> {
            let entries = std::fs::read_dir(folder.path()).unwrap();
            entries.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect()
        };

        draft("first").publish(b"name", false).unwrap();
        assert_eq!(draft("second").publish(b"name", false), Err(Errno::EXIST));
        drop(draft("abandoned"));
        assert_eq!(contents(), ["first"]);
        draft("third").publish(b"name", true).unwrap();

        let interrupted = draft("interrupted");
        assert_eq!(contents().len(), 2);
        remove_unfinished();
        assert!(interrupted.publish(b"name", true).is_err());
        assert!(Draft::new(&directory).and_then(|late| late.publish(b"late", false)).is_err());
        assert_eq!(contents(), ["third"]);
    }
}
