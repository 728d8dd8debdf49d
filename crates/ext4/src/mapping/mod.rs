//! Which blocks hold which parts of a file, whether an extent tree or a block map says so.

mod extent_node;
mod extent_tree;
mod headroom;
mod indirect;

use std::ops::Range;

pub(crate) use headroom::Headroom;

use crate::allocation::blocks::AllocationRequest;
use crate::ondisk::features::{Incompatible, RoCompat};
use crate::ondisk::inode::{self, Inode};
use crate::store::state::State;
use crate::{Defect, FileKind, Result, Structure};

/// No file has a block at or beyond this number.
pub(crate) const END: u64 = 1 << 32;

/// A long job stops for a commit once it has changed this many metadata blocks.
pub(crate) const BLOCKS_PER_STEP: usize = 48;

/// Bounds the time for which a step holds the lock, when it changes the same blocks over and over.
pub(crate) const RUNS_PER_STEP: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backing {
    Hole,
    /// Data, from this block of the device on.
    Written(u64),
    /// Reserved blocks that read as zeros.
    Unwritten(u64),
}

/// Consecutive blocks of a file that are stored alike. Never empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) logical: u64,
    pub(crate) length: u64,
    pub(crate) backing: Backing,
}

impl Run {
    pub(crate) fn new(logical: Range<u64>, backing: Backing) -> Self {
        Self { logical: logical.start, length: logical.end - logical.start, backing }
    }

    pub(crate) fn end(&self) -> u64 {
        self.logical + self.length
    }

    pub(crate) fn blocks(&self) -> Option<Range<u64>> {
        match self.backing {
            Backing::Hole => None,
            Backing::Written(start) | Backing::Unwritten(start) => Some(start..start + self.length),
        }
    }

    /// The part before the file's block `end`.
    pub(crate) fn until(self, end: u64) -> Self {
        Self { length: self.length.min(end - self.logical), ..self }
    }

    /// The part from the file's block `start` on.
    pub(crate) fn from(self, start: u64) -> Self {
        let skipped = start - self.logical;
        let backing = match self.backing {
            Backing::Hole => Backing::Hole,
            Backing::Written(block) => Backing::Written(block + skipped),
            Backing::Unwritten(block) => Backing::Unwritten(block + skipped),
        };
        Self::new(start..self.end(), backing)
    }
}

impl State {
    /// Gives a new file, directory or long link an empty map.
    pub(crate) fn start_map(&self, inode: &mut Inode) {
        if self.layout.features.incompatible.contains(Incompatible::EXTENT) {
            inode.add_flags(inode::EXTENTS);
            extent_node::encode(inode.map_mut(), 0, &[], None);
        }
    }

    /// The largest size that `inode` can have.
    pub(crate) fn size_limit(&self, inode: &Inode) -> u64 {
        let block_size = self.layout.block_size;
        let mapped = match inode.has(inode::EXTENTS) {
            true => END - 1,
            false => indirect::capacity(block_size).min(END - 1),
        };
        // Without `huge_file`, a file and its map must fit a 32-bit count of sectors.
        let counted = match self.layout.features.ro_compat.contains(RoCompat::HUGE_FILE) {
            true => u64::MAX,
            false => (512 << 32) / 128 * 127,
        };
        counted.min(mapped * block_size)
    }

    /// The run that starts at the file's block `logical`. It may stop short of a like one.
    pub(crate) fn run_at(&mut self, inode: &Inode, logical: u64) -> Result<Run> {
        let run = if logical >= END || !inode.has_blocks() {
            Run::new(logical..u64::MAX, Backing::Hole)
        } else if inode.has(inode::EXTENTS) {
            self.find_extent(inode, logical)?.from(logical)
        } else {
            self.find_indirect(inode, logical)?
        };
        if let Some(blocks) = run.blocks() {
            self.check_owned(inode, blocks)?;
        }
        Ok(run)
    }

    /// Points part of a file at other blocks. The caller takes, frees and counts those.
    pub(crate) fn remap(
        &mut self,
        inode: &mut Inode,
        mut run: Run,
        headroom: Headroom,
    ) -> Result<()> {
        loop {
            let piece = run.until(self.run_at(inode, run.logical)?.end());
            let end = match inode.has(inode::EXTENTS) {
                true => self.assign_extent(inode, piece, headroom)?,
                false => self.assign_indirect(inode, piece)?,
            };
            if end == run.end() {
                return Ok(());
            }
            run = run.from(end);
        }
    }

    /// Frees a step's worth of the file's blocks in `range`, and gives what is left of the range.
    pub(crate) fn unmap(&mut self, inode: &mut Inode, range: Range<u64>) -> Result<Range<u64>> {
        let end = if inode.has_blocks() { range.end.min(END) } else { 0 };
        let headroom = if end == END { Headroom::Use } else { Headroom::Keep };
        let mut next = range.start;
        for _ in 0..RUNS_PER_STEP {
            if next >= end || self.cache.edited() >= BLOCKS_PER_STEP {
                break;
            }
            let mut run = self.run_at(inode, next)?.until(end);
            if run.backing != Backing::Hole {
                run = run.until(next + self.layout.blocks_per_group);
            }
            // Holes too, since that frees map blocks which point to nothing.
            self.remap(inode, Run { backing: Backing::Hole, ..run }, headroom)?;
            if let Some(blocks) = run.blocks() {
                self.free_blocks(blocks, inode.kind != FileKind::File)?;
                inode.add_blocks(-(run.length as i64));
            }
            next = run.end();
        }
        Ok(next..end)
    }

    /// A request for the blocks of `hole`, next to the block before it.
    pub(crate) fn allocation_request(
        &mut self,
        inode: &Inode,
        hole: Run,
    ) -> Result<AllocationRequest> {
        let goal = match hole.logical.checked_sub(1) {
            Some(before) => self.run_at(inode, before)?.blocks().map(|blocks| blocks.start + 1),
            None => None,
        };
        Ok(AllocationRequest {
            owner: inode.number,
            logical: hole.logical,
            count: hole.length,
            goal,
        })
    }

    /// Allocates and maps blocks for the start of `hole`, and gives them.
    pub(crate) fn fill_hole(
        &mut self,
        inode: &mut Inode,
        hole: Run,
        backing: fn(u64) -> Backing,
    ) -> Result<Range<u64>> {
        let request = self.allocation_request(inode, hole)?;
        let blocks = self.allocate_blocks(request)?;
        let length = blocks.end - blocks.start;
        self.remap(inode, Run { length, backing: backing(blocks.start), ..hole }, Headroom::Keep)?;
        inode.add_blocks(length as i64);
        Ok(blocks)
    }

    /// Calls `visit` with each block that the map itself takes.
    pub(crate) fn visit_map_blocks(
        &mut self,
        inode: &Inode,
        visit: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        match inode.has(inode::EXTENTS) {
            _ if !inode.has_blocks() => Ok(()),
            true => self.visit_extent_nodes(inode, visit),
            false => self.visit_indirect_blocks(inode, visit),
        }
    }

    pub(crate) fn check_owned(&self, inode: &Inode, blocks: Range<u64>) -> Result<()> {
        // The journal's blocks are the system's own, once it has been found.
        if self.are_file_blocks(&blocks)
            || inode.number == inode::JOURNAL && blocks.end <= self.layout.blocks
        {
            return Ok(());
        }
        let how = format!("points to block {}, which no file may hold", blocks.start);
        Err(inode.damaged(Structure::BlockMap, Defect::OutOfRange, how))
    }

    fn take_map_block(&mut self, inode: &mut Inode) -> Result<u64> {
        inode.add_blocks(1);
        self.allocate_map_block()
    }

    fn free_map_block(&mut self, inode: &mut Inode, block: u64) -> Result<()> {
        inode.add_blocks(-1);
        self.free_blocks(block..block + 1, true)
    }
}
