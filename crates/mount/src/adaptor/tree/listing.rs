//! Directory listings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use fuser::{
    Errno, FileAttr, FileHandle, FopenFlags, Generation, INodeNo, InitFlags, ReplyDirectory,
    ReplyDirectoryPlus, ReplyOpen,
};
use sectorlock_container::fs::{self, DirEntry, Filesystem};

use super::super::attributes::{blank, file_type};
use super::super::reply::{Entry, Outcome};
use super::Tree;

impl Tree {
    pub(super) fn open_dir(&self, reply: ReplyOpen) {
        self.state.note_activity();
        if self.state.has(InitFlags::FUSE_NO_OPENDIR_SUPPORT) && !self.watch_activity {
            // The kernel then never asks again, and caches listings.
            return reply.error(Errno::ENOSYS);
        }
        reply.opened(FileHandle(0), FopenFlags::FOPEN_CACHE_DIR | FopenFlags::FOPEN_KEEP_CACHE);
    }

    pub(super) fn list(
        &self,
        node: INodeNo,
        cursor: u64,
        reply: &mut ReplyDirectory,
    ) -> Outcome<()> {
        self.walk(node, cursor, |_, entry| {
            let name = OsStr::from_bytes(entry.name);
            !reply.add(self.view.node(entry.id), entry.next, file_type(entry.kind), name)
        })
    }

    /// Lists names with their attributes, which saves the kernel a lookup for each.
    pub(super) fn list_with_attributes(
        &self,
        node: INodeNo,
        cursor: u64,
        reply: &mut ReplyDirectoryPlus,
    ) -> Outcome<()> {
        self.walk(node, cursor, |filesystem, entry| {
            // The kernel takes no reference to these two, and ignores their attributes.
            let is_dot = matches!(entry.name, b"." | b"..");
            let (attributes, generation, ttl) = match is_dot {
                true => self.name_only(entry),
                false => (filesystem.metadata(entry.id))
                    .map_or_else(|_| self.name_only(entry), |metadata| self.entry(&metadata)),
            };
            let name = OsStr::from_bytes(entry.name);
            let full = reply.add(attributes.ino, entry.next, name, &ttl, &attributes, generation);
            if !full && !is_dot {
                filesystem.pin(entry.id);
            }
            !full
        })
    }

    /// An impossible size makes the kernel list the name but forget the node. So a damaged inode
    /// fails when it is used, and does not hide its neighbours.
    fn name_only(&self, entry: &DirEntry<'_>) -> Entry {
        let attributes = blank(self.view.node(entry.id), file_type(entry.kind));
        (FileAttr { size: u64::MAX, ..attributes }, Generation(0), self.name_ttl)
    }

    /// Gives entries to `add` until it has no room. An error after the first waits for the next call.
    fn walk(
        &self,
        node: INodeNo,
        cursor: u64,
        mut add: impl FnMut(&dyn Filesystem, &DirEntry<'_>) -> bool,
    ) -> Outcome<()> {
        self.serve(|filesystem| -> fs::Result<()> {
            let mut any = false;
            let outcome = filesystem.read_dir(self.view.id(node), cursor, &mut |entry| {
                any = true;
                add(filesystem, &entry)
            });
            if any { Ok(()) } else { outcome }
        })
    }
}
