//! Finding, making, moving and removing names.
//!
//! Each node that we tell the kernel of is pinned until the kernel forgets it. That is how a file
//! that is open outlives its last name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use fuser::{Errno, FileType, Generation, INodeNo, Owner, RenameFlags};
use sectorlock_container::fs::{self, FileKind, Filesystem, Metadata, NewNode, NodeId, RenameMode};

use super::super::attributes::blank;
use super::super::reply::{Entry, Outcome};
use super::Tree;

impl Tree {
    pub(super) fn entry(&self, metadata: &Metadata) -> Entry {
        (self.shown(metadata), Generation(metadata.generation.into()), self.name_ttl)
    }

    fn pinned(&self, filesystem: &dyn Filesystem, metadata: &Metadata) -> Entry {
        filesystem.pin(metadata.id);
        self.entry(metadata)
    }

    pub(super) fn lookup(&self, parent: INodeNo, name: &OsStr) -> Outcome<Entry> {
        self.serve(|filesystem| match filesystem.lookup(self.view.id(parent), name.as_bytes()) {
            // Unlike an error, this answer is remembered.
            Err(fs::Error::NotFound) => {
                Ok((blank(INodeNo(0), FileType::RegularFile), Generation(0), self.name_ttl))
            }
            found => Ok(self.pinned(filesystem, &found?)),
        })
    }

    pub(super) fn forget(&self, node: INodeNo, count: u64) {
        // Nobody waits for an answer. A failure has been reported, and the next fsync meets it.
        let unpin = || self.serve_quietly(|filesystem| filesystem.unpin(self.view.id(node), count));
        let _ = self.reclaim.freeing(unpin);
        if !self.state.handles.is_mappable(node) {
            self.zero_reads.remove(node);
        }
        // It may have freed a file that has just been deleted.
        if self.reclaim.has_recent_removal() {
            self.state.note_change();
        }
    }

    /// Makes `node` in `parent`. With no name, it lives as long as it is open or until it is linked.
    pub(super) fn create(
        &self,
        parent: INodeNo,
        name: Option<&OsStr>,
        node: NewNode<'_>,
        owner: Owner,
    ) -> Outcome<Entry> {
        self.change(&[parent], |filesystem| {
            let parent = self.view.id(parent);
            let (uid, gid) = self.stored_owner(filesystem, parent, owner)?;
            let node = node.clone().with_owner(uid, gid);
            Ok(match name {
                Some(name) => {
                    self.pinned(filesystem, &filesystem.create(parent, name.as_bytes(), &node)?)
                }
                None => self.entry(&filesystem.create_unlinked(parent, &node)?),
            })
        })
    }

    /// With owners mapped, a new file gets its folder's, which suits the machine it came from.
    fn stored_owner(
        &self,
        filesystem: &dyn Filesystem,
        parent: NodeId,
        caller: Owner,
    ) -> fs::Result<(u32, u32)> {
        if self.view.mapped_owner.is_none() {
            return Ok((caller.uid, caller.gid));
        }
        filesystem.metadata(parent).map(|folder| (folder.uid, folder.gid))
    }

    pub(super) fn link(&self, node: INodeNo, parent: INodeNo, name: &OsStr) -> Outcome<Entry> {
        self.change(&[node, parent], |filesystem| {
            let (id, parent) = (self.view.id(node), self.view.id(parent));
            Ok(self.pinned(filesystem, &filesystem.link(id, parent, name.as_bytes())?))
        })
    }

    pub(super) fn unlink(&self, parent: INodeNo, name: &OsStr) -> Outcome<()> {
        self.remove(&[parent], |filesystem| {
            filesystem.unlink(self.view.id(parent), name.as_bytes())
        })
    }

    pub(super) fn remove_dir(&self, parent: INodeNo, name: &OsStr) -> Outcome<()> {
        self.remove(&[parent], |filesystem| {
            filesystem.remove_dir(self.view.id(parent), name.as_bytes())
        })
    }

    fn remove(
        &self,
        parents: &[INodeNo],
        action: impl Fn(&dyn Filesystem) -> fs::Result<()>,
    ) -> Outcome<()> {
        self.change(parents, action).inspect(|()| self.reclaim.note_removal())
    }

    pub(super) fn rename(
        &self,
        from: (INodeNo, &OsStr),
        to: (INodeNo, &OsStr),
        flags: RenameFlags,
    ) -> Outcome<()> {
        let mode = match flags {
            RenameFlags::RENAME_NOREPLACE => RenameMode::NoReplace,
            RenameFlags::RENAME_EXCHANGE => RenameMode::Exchange,
            _ if flags.is_empty() => RenameMode::Replace,
            _ => return Err(Errno::EINVAL),
        };
        let parents = [from.0, to.0];
        let [from, to] = [from, to].map(|(parent, name)| (self.view.id(parent), name.as_bytes()));
        self.remove(&parents, |filesystem| filesystem.rename(from.0, from.1, to.0, to.1, mode))?;
        if from.0 != to.0 {
            self.drop_listing(to);
            if mode == RenameMode::Exchange {
                self.drop_listing(from);
            }
        }
        Ok(())
    }

    /// The kernel would keep the listing of a directory that has moved, with the old `..` in it.
    fn drop_listing(&self, (parent, name): (NodeId, &[u8])) {
        if let Ok(moved) = self.serve(|filesystem| filesystem.lookup(parent, name))
            && moved.kind == FileKind::Directory
        {
            self.state.drop_pages(self.view.node(moved.id), 0, None);
        }
    }
}
