//! Changing a file's length, and reserving or giving back its space.

use std::ops::Range;

use super::write::{Data, Piece};
use super::{check_appendable, check_changeable};
use crate::mapping::{BLOCKS_PER_STEP, Backing, Headroom, RUNS_PER_STEP, Run};
use crate::ondisk::inode::{self, Inode};
use crate::range_lock::{Access, WHOLE};
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Changes, Error, Ext4, Filesystem, Metadata, NodeId, Result, SpaceChange};

impl Ext4 {
    pub(crate) fn punch(&self, id: NodeId, bytes: Range<u64>) -> Result<()> {
        let blocks = self.zero_edges(id, bytes)?;
        self.in_steps(id, blocks, |state, file, blocks| state.unmap(file, blocks))
    }

    /// Refuses a range whose holes outnumber the free blocks, before it can take them all.
    fn require_room(&self, id: NodeId, bytes: &Range<u64>) -> Result<()> {
        let (mut blocks, mut holes) = (self.blocks_of(bytes), 0);
        let available = self.statistics()?.available_blocks;
        while holes + (blocks.end - blocks.start) > available {
            if holes > available {
                return Err(Error::NoSpace);
            }
            let run = self.run_of(id, blocks.start)?.until(blocks.end);
            holes += if run.backing == Backing::Hole { run.length } else { 0 };
            blocks.start = run.end();
        }
        Ok(())
    }

    /// Gives the holes in `bytes` storage, and with `zero` makes all of them read as zeros.
    pub(crate) fn reserve(
        &self,
        id: NodeId,
        bytes: Range<u64>,
        size: u64,
        keep_size: bool,
        zero: bool,
    ) -> Result<()> {
        self.require_room(id, &bytes)?;
        let zeroed = if zero { self.zero_edges(id, bytes.clone())? } else { 0..0 };
        if !keep_size && bytes.end > size {
            self.clear_tail(id, size)?;
        }
        self.in_steps(id, self.blocks_of(&bytes), |state, file, blocks| {
            let left = state.reserve_step(file, blocks, &zeroed)?;
            if !keep_size && left.is_empty() {
                state.extend_file(file, bytes.end);
            }
            Ok(left)
        })
    }

    /// Runs `step`, each time in a transaction of its own, until nothing is left of `blocks`.
    fn in_steps(
        &self,
        id: NodeId,
        mut blocks: Range<u64>,
        step: impl Fn(&mut State, &mut Inode, Range<u64>) -> Result<Range<u64>>,
    ) -> Result<()> {
        loop {
            blocks = self.transact(|state| {
                let mut file = state.file(id)?;
                let left = step(state, &mut file, blocks.clone())?;
                file.set_modified(state.now());
                state.store(&file).map(|()| left)
            })?;
            if blocks.is_empty() {
                return Ok(());
            }
        }
    }

    /// Zeroes the parts of blocks at both ends of `bytes`, and gives the whole blocks between.
    fn zero_edges(&self, id: NodeId, bytes: Range<u64>) -> Result<Range<u64>> {
        let start = bytes.start.next_multiple_of(self.block_size).min(bytes.end);
        let end = (bytes.end / self.block_size * self.block_size).max(start);
        self.zero_within_block(id, bytes.start..start)?;
        self.zero_within_block(id, end..bytes.end)?;
        Ok(start / self.block_size..end / self.block_size)
    }

    /// Sets the length and makes the other `changes` at once. Freeing the blocks may take longer.
    pub(crate) fn resize_file(&self, id: NodeId, size: u64, changes: &Changes) -> Result<Metadata> {
        let _range = self.ranges.lock(id, WHOLE, Access::Exclusive);
        let before = self.transact(|state| {
            let file = state.file(id)?;
            check_changeable(&file)?;
            if size > state.size_limit(&file).max(file.size()) {
                return Err(Error::FileTooLarge);
            }
            if size > file.size() {
                state.check_extendable(&file)?;
            }
            Ok(file.size())
        })?;
        let shrinking = size <= before;
        if !shrinking {
            self.clear_tail(id, before)?;
        }
        let copy = if size < before { self.copy_last_block(id, size)? } else { None };
        let mut next = self.releasing(copy.as_slice(), || {
            self.transact(|state| {
                let mut file = state.file(id)?;
                copy.iter().try_for_each(|copy| state.swap_in(&mut file, copy))?;
                state.apply(&mut file, changes)?;
                file.set_size(0);
                state.extend_file(&mut file, size);
                state.store(&file)?;
                let next = if shrinking { state.truncate_step(&mut file, 0, false)? } else { None };
                state.release_pieces(copy.as_slice(), true);
                Ok(next)
            })
        })?;
        if size < before && copy.is_none() && !size.is_multiple_of(self.block_size) {
            self.clear_tail_after_commit(id, size)?;
        }
        while let Some(from) = next {
            next = self.transact(|state| {
                let mut file = state.file(id)?;
                state.truncate_step(&mut file, from, false)
            })?;
        }
        self.metadata(id)
    }

    /// Writes what a file of `size` bytes keeps of its last block to a new one, if there is room.
    ///
    /// Linux expects zeros after a file's end. Writing them in place would destroy synced bytes
    /// while a crash could still undo the truncation.
    fn copy_last_block(&self, id: NodeId, size: u64) -> Result<Option<Piece>> {
        if size.is_multiple_of(self.block_size) {
            return Ok(None);
        }
        let logical = size / self.block_size;
        let reserved = self.transact(|state| {
            let file = state.file(id)?;
            let old = state.run_at(&file, logical)?.until(logical + 1);
            if !matches!(old.backing, Backing::Written(_)) {
                return Ok(None);
            }
            Ok(Some((old, state.reserve_piece(&file, Run { backing: Backing::Hole, ..old })?)))
        });
        let (old, copy) = match reserved {
            Ok(Some(reserved)) => reserved,
            Ok(None) | Err(Error::NoSpace) => return Ok(None),
            Err(other) => return Err(other),
        };
        self.releasing(&[copy], || {
            let nothing = Data { position: size, bytes: &[], write: Disk::write };
            self.write_piece(Piece { before: old, ..copy }, size, nothing)
        })?;
        Ok(Some(copy))
    }

    /// Zeroes the tail in place, when there is no block for a copy. The new size is committed
    /// first.
    fn clear_tail_after_commit(&self, id: NodeId, size: u64) -> Result<()> {
        let last = self.run_of(id, size / self.block_size)?;
        if matches!(last.backing, Backing::Written(_)) {
            self.sync()?;
            self.clear_tail(id, size)?;
        }
        Ok(())
    }
}

impl State {
    /// A file's size, and the largest that it can have, if it allows `change`.
    pub(crate) fn size_and_limit_for(
        &mut self,
        id: NodeId,
        change: SpaceChange,
    ) -> Result<(u64, u64)> {
        let file = self.file(id)?;
        match change {
            SpaceChange::Reserve { .. } => check_appendable(&file)?,
            _ => check_changeable(&file)?,
        }
        if change != SpaceChange::Punch && !file.has(inode::EXTENTS) {
            return Err(Error::Unsupported("reserving space in a file without extents".into()));
        }
        self.check_extendable(&file)?;
        Ok((file.size(), self.size_limit(&file)))
    }

    /// Puts a copy in the place of one block of a file.
    fn swap_in(&mut self, file: &mut Inode, copy: &Piece) -> Result<()> {
        self.unmap(file, copy.before.logical..copy.before.end())?;
        self.publish(file, copy, Headroom::Keep)
    }

    /// Does a step's worth of reserving, and gives what is left of `blocks`.
    fn reserve_step(
        &mut self,
        file: &mut Inode,
        mut blocks: Range<u64>,
        zeroed: &Range<u64>,
    ) -> Result<Range<u64>> {
        for done in 0..RUNS_PER_STEP {
            if blocks.is_empty() || self.cache.edited() >= BLOCKS_PER_STEP {
                break;
            }
            let next = blocks.start;
            let edge = [zeroed.start, zeroed.end].into_iter().find(|&edge| edge > next);
            let run = self.run_at(file, next)?.until(edge.unwrap_or(blocks.end).min(blocks.end));
            blocks.start = match run.backing {
                // What was reserved so far is kept, as on Linux. The next step meets the error.
                Backing::Hole if done > 0 && self.spare_blocks() == 0 => break,
                Backing::Hole => {
                    let taken = self.fill_hole(file, run, Backing::Unwritten)?;
                    next + taken.end - taken.start
                }
                Backing::Written(block) if zeroed.contains(&next) => {
                    self.remap(
                        file,
                        Run { backing: Backing::Unwritten(block), ..run },
                        Headroom::Keep,
                    )?;
                    run.end()
                }
                // Linux leaves no free record beside what it reserves.
                Backing::Unwritten(_) => {
                    self.remap(file, run, Headroom::Keep)?;
                    run.end()
                }
                _ => run.end(),
            };
        }
        Ok(blocks)
    }
}
