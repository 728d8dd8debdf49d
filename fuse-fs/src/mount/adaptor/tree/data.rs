//! The contents of files.

use std::sync::Arc;

use fuser::{Errno, INodeNo, ReplyLseek};
use rustix::fs::FallocateFlags as Flags;
use sectorlock_container::fs::{Changes, SpaceChange};

use super::super::handles::Durability;
use super::super::reply::{Answer, Outcome};
use super::Tree;
use super::privileges::{self, Caller};

const SEEK_DATA: i32 = 3;
const SEEK_HOLE: i32 = 4;

impl Tree {
    pub(super) fn read(&self, node: INodeNo, offset: u64, buffer: &mut [u8]) -> Outcome<usize> {
        self.serve(|filesystem| filesystem.read(self.view.id(node), offset, buffer))
    }

    pub(super) fn write(&self, node: INodeNo, offset: u64, data: &[u8]) -> Outcome<usize> {
        let id = self.view.id(node);
        self.serve(|filesystem| self.reclaim.with_space(|| filesystem.write(id, offset, data)))
    }

    /// Writes pages of a shared mapping. The kernel takes any success to mean all of them.
    pub(super) fn write_pages(&self, node: INodeNo, offset: u64, data: &[u8]) -> Outcome<usize> {
        let mut done = 0;
        while done < data.len() {
            match self.write(node, offset + done as u64, &data[done..])? {
                0 => return Err(Errno::ENOSPC),
                length => done += length,
            }
        }
        Ok(done)
    }

    /// A file that is written loses its capabilities, and its set-ID bits if `unprivileged` writes.
    pub(super) fn drop_privileges(
        &self,
        node: INodeNo,
        unprivileged: Option<Caller>,
    ) -> Outcome<()> {
        let id = self.view.id(node);
        self.serve(|filesystem| {
            privileges::drop_capabilities(filesystem, id)?;
            let Some(caller) = unprivileged else { return Ok(()) };
            let shown = self.view.attributes(&filesystem.metadata(id)?);
            if let Some(mode) = privileges::without_set_id(&shown, caller) {
                filesystem.change(id, &Changes::new().with_mode(mode))?;
                self.link.drop_attributes(node);
            }
            Ok(())
        })
    }

    pub(super) fn sync(&self, node: INodeNo, durability: Durability) -> Outcome<()> {
        if durability == Durability::Nothing {
            return Ok(());
        }
        self.serve(|filesystem| {
            let outcome = match durability {
                Durability::Data => filesystem.sync_data(self.view.id(node)),
                _ => filesystem.sync(),
            };
            self.synced(filesystem, outcome)
        })
    }

    pub(super) fn allocate(
        &self,
        node: INodeNo,
        offset: u64,
        length: u64,
        mode: i32,
    ) -> Outcome<()> {
        let flags = Flags::from_bits_retain(mode as u32);
        let keep_size = flags.contains(Flags::KEEP_SIZE);
        let change = match flags - Flags::KEEP_SIZE {
            Flags::PUNCH_HOLE => SpaceChange::Punch,
            Flags::ZERO_RANGE => SpaceChange::Zero { keep_size },
            rest if rest.is_empty() => SpaceChange::Reserve { keep_size },
            _ => return Err(Errno::EOPNOTSUPP),
        };
        self.change(|filesystem| {
            filesystem.change_space(self.view.id(node), offset, length, change)
        })
    }

    pub(super) fn seek(
        self: &Arc<Self>,
        node: INodeNo,
        offset: i64,
        whence: i32,
        reply: ReplyLseek,
    ) {
        let (Ok(offset), SEEK_DATA | SEEK_HOLE) = (u64::try_from(offset), whence) else {
            return reply.error(if offset < 0 { Errno::ENXIO } else { Errno::EINVAL });
        };
        if !self.link.handles.is_mappable(node) {
            return reply.send(self.find(node, offset, whence));
        }
        // If no thread can be had, dropping the reply answers with an error.
        let tree = self.clone();
        let _ = std::thread::Builder::new()
            .spawn(move || reply.send(tree.find_under_mappings(node, offset, whence)));
    }

    fn find(&self, node: INodeNo, offset: u64, whence: i32) -> Outcome<u64> {
        self.serve(|filesystem| match whence {
            SEEK_DATA => filesystem.seek_data(self.view.id(node), offset),
            _ => filesystem.seek_hole(self.view.id(node), offset),
        })
    }

    /// A mapping may have put data into a hole without our knowing, and a sparse copy would lose
    /// it. So the kernel must hand over its pages of a hole before we report that hole.
    fn find_under_mappings(&self, node: INodeNo, offset: u64, whence: i32) -> Outcome<u64> {
        let size = self.attributes(node)?.size;
        let mut hole = self.find(node, offset, SEEK_HOLE)?;
        while hole < size && (whence == SEEK_HOLE || hole == offset) {
            let end = self.find(node, hole, SEEK_DATA).ok().filter(|&end| end > hole);
            self.link.drop_pages(node, hole, end);
            match self.find(node, hole, SEEK_HOLE) {
                Ok(next) if next > hole => hole = next,
                _ => break,
            }
        }
        self.find(node, offset, whence)
    }
}
