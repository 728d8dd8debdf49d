//! Gives a name to something new, in place of whatever had it.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::Result;
use crate::error::Inside;
use crate::fs::{self, FileKind, Filesystem, Metadata, NewNode, NodeId, RenameMode};

/// A name that is to be given to something other than a directory, in one step.
pub(crate) struct Place<'a> {
    fs: &'a dyn Filesystem,
    directory: NodeId,
    name: &'a [u8],
    overwrite: bool,
    /// What has the name now.
    pub(super) old: Option<Metadata>,
}

impl<'a> Place<'a> {
    /// Refuses a name that cannot be had, before any work is spent on it.
    pub(crate) fn claim(
        fs: &'a dyn Filesystem,
        directory: NodeId,
        name: &'a [u8],
        overwrite: bool,
    ) -> fs::Result<Self> {
        let old = match fs.lookup(directory, name) {
            Ok(old) if old.kind == FileKind::Directory => return Err(fs::Error::IsDirectory),
            Ok(_) if !overwrite => return Err(fs::Error::Exists),
            Ok(old) => Some(old),
            Err(fs::Error::NotFound) => None,
            Err(error) => return Err(error),
        };
        Ok(Self { fs, directory, name, overwrite, old })
    }

    /// Makes a file that gets its name only once `fill` has succeeded.
    pub(crate) fn file<T>(
        &self,
        node: &NewNode<'_>,
        path: &[u8],
        fill: impl FnOnce(NodeId) -> Result<T>,
    ) -> Result<T> {
        let id = self.fs.create_unlinked(self.directory, node).inside(path)?.id;
        let outcome = fill(id).and_then(|value| self.link(id).map(|()| value).inside(path));
        let released = self.fs.unpin(id, 1).inside(path);
        outcome.and_then(|value| released.map(|()| value))
    }

    pub(crate) fn link(&self, id: NodeId) -> fs::Result<()> {
        // A rename between two names of one node would leave both.
        if self.old.as_ref().is_some_and(|old| old.id == id) {
            return Ok(());
        }
        self.take(|name| self.fs.link(id, self.directory, name)).map(drop)
    }

    pub(crate) fn node(&self, node: &NewNode<'_>) -> fs::Result<NodeId> {
        self.take(|name| self.fs.create(self.directory, name, node))
    }

    fn take(&self, make: impl Fn(&[u8]) -> fs::Result<Metadata>) -> fs::Result<NodeId> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        if self.old.is_none() {
            match make(self.name) {
                // Another thread has taken the name since it was claimed.
                Err(fs::Error::Exists) if self.overwrite => {}
                made => return Ok(made?.id),
            }
        }
        let (spare, made) = loop {
            let spare = format!(".sectorlock-{}", SERIAL.fetch_add(1, Ordering::Relaxed));
            match make(spare.as_bytes()) {
                Err(fs::Error::Exists) => {}
                made => break (spare.into_bytes(), made?),
            }
        };
        let Self { fs, directory, name, .. } = *self;
        fs.rename(directory, &spare, directory, name, RenameMode::Replace)
            .inspect_err(|_| drop(fs.unlink(directory, &spare)))?;
        Ok(made.id)
    }
}
