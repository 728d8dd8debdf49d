//! Where names match in any case, one file of a tree could take the place of another.

use std::collections::HashSet;

use crate::fs::{Error, Filesystem, NodeId, Result};

/// What a copy has put in one directory. Each is pinned, or FAT would give it another number.
pub(super) struct Placed<'a> {
    fs: &'a dyn Filesystem,
    directory: NodeId,
    nodes: HashSet<NodeId>,
}

impl<'a> Placed<'a> {
    pub(super) fn new(fs: &'a dyn Filesystem, directory: NodeId) -> Self {
        Self { fs, directory, nodes: HashSet::new() }
    }

    fn find(&self, name: &[u8]) -> Option<NodeId> {
        let found = self.fs.ignores_case().then(|| self.fs.lookup(self.directory, name));
        Some(found?.ok()?.id)
    }

    /// Refuses a name that leads to something from this same copy.
    pub(super) fn refuse_collision(&self, name: &[u8]) -> Result<()> {
        match self.find(name) {
            Some(id) if self.nodes.contains(&id) => Err(Error::InvalidArgument(
                "FAT cannot tell this name from another in its folder, as it ignores case",
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn add(&mut self, name: &[u8]) {
        if let Some(id) = self.find(name).filter(|&id| self.nodes.insert(id)) {
            self.fs.pin(id);
        }
    }
}

impl Drop for Placed<'_> {
    fn drop(&mut self) {
        // A failed write stops the filesystem, so the next change reports it.
        self.nodes.drain().for_each(|id| drop(self.fs.unpin(id, 1)));
    }
}
