use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{self, Mode, OFlags};

use super::{Directory, Identity};

/// How many directories of the way down stay open.
const HELD: usize = 32;

/// A way down into a host's tree, of any depth: it uses no long path, and few descriptors.
pub(crate) struct Descent {
    base: Directory,
    levels: Vec<(Identity, Option<Directory>)>,
}

impl Descent {
    pub(crate) fn new(base: Directory) -> Self {
        Self { base, levels: Vec::new() }
    }

    pub(crate) fn current(&self) -> &Directory {
        self.levels
            .last()
            .map_or(&self.base, |(_, open)| open.as_ref().expect("`leave` reopens it"))
    }

    /// Goes into a directory, and never through a symbolic link.
    pub(crate) fn enter(&mut self, name: &[u8]) -> rustix::io::Result<()> {
        let (identity, directory) = open(self.current(), name)?;
        self.levels.push((identity, Some(Arc::new(directory))));
        if let Some(far) = self.levels.len().checked_sub(HELD + 1) {
            self.levels[far].1 = None;
        }
        Ok(())
    }

    /// Goes up, and gives the directory that was left.
    pub(crate) fn leave(&mut self) -> io::Result<Directory> {
        let left = self.current().clone();
        if let [.., (expected, parent @ None), _] = &mut self.levels[..] {
            let (found, directory) = open(&left, b"..")?;
            if found != *expected {
                return Err(io::Error::other("it was moved during the copy"));
            }
            *parent = Some(Arc::new(directory));
        }
        self.levels.pop();
        Ok(left)
    }
}

fn open(parent: impl AsFd, name: &[u8]) -> rustix::io::Result<(Identity, OwnedFd)> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let directory = fs::openat(parent, name, flags, Mode::empty())?;
    Ok((Identity::of(&fs::fstat(&directory)?), directory))
}
