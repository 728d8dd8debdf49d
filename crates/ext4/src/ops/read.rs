//! Reading a file's data, and finding its holes.

use std::ops::Range;

use crate::mapping::{Backing, Run};
use crate::ondisk::inode::{self, Inode};
use crate::range_lock::Access;
use crate::store::state::State;
use crate::{Defect, Error, Ext4, NodeId, Result, Structure};

/// How many runs are looked up under one hold of the lock.
const RUNS_PER_LOOKUP: usize = 64;

enum Source {
    Inline(Vec<u8>),
    Runs(Vec<Run>),
}

impl Ext4 {
    /// Reads from `offset`, and gives the count, which is short only at the end of the file.
    ///
    /// # Errors
    /// [`Error::IsDirectory`], or [`Error::InvalidArgument`] for anything else that is no file.
    pub fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let wanted = offset..offset.saturating_add(buffer.len() as u64);
        let _range = self.ranges.lock(id, self.blocks_of(&wanted), Access::Shared);
        let mut position = offset;
        loop {
            let (end, source) = self.inspect(|state| {
                let file = state.file(id)?;
                let end = wanted.end.min(file.size()).max(position);
                if file.has(inode::INLINE_DATA) {
                    return Ok((end, Source::Inline(state.inline_data(&file)?)));
                }
                Ok((end, Source::Runs(state.runs(&file, self.blocks_of(&(position..end)))?)))
            })?;
            let count = (end - offset) as usize;
            match source {
                Source::Inline(data) => {
                    let held = data.get(offset as usize..).unwrap_or_default();
                    let (copied, rest) = buffer[..count].split_at_mut(held.len().min(count));
                    copied.copy_from_slice(&held[..copied.len()]);
                    rest.fill(0);
                    position = end;
                }
                Source::Runs(runs) => {
                    for run in runs {
                        // Whole blocks, if the buffer has room: part of one costs a second request.
                        let stop = wanted.end.min(run.end() * self.block_size);
                        let part = (position - offset) as usize..(stop - offset) as usize;
                        self.read_run(run, position, &mut buffer[part.clone()])?;
                        buffer[count.min(part.end)..part.end].fill(0);
                        position = stop.min(end);
                    }
                }
            }
            if position == end {
                return Ok(count);
            }
        }
    }

    /// Gives the offset found, which may lie past the end, and the file's size.
    pub(crate) fn seek(&self, id: NodeId, offset: u64, want_data: bool) -> Result<(u64, u64)> {
        let (mut position, mut passed) = (offset, 0);
        loop {
            let (file, runs, blocks) = self.inspect(|state| {
                let file = state.file(id)?;
                let runs = state.runs(&file, self.blocks_of(&(position..file.size())))?;
                Ok((file, runs, state.layout.blocks))
            })?;
            if offset >= file.size() {
                return Err(Error::NoSuchOffset);
            }
            for run in runs {
                let is_data =
                    matches!(run.backing, Backing::Written(_)) || file.has(inode::INLINE_DATA);
                if is_data == want_data {
                    return Ok((position, file.size()));
                }
                position = run.end() * self.block_size;
                passed += 1;
            }
            if position >= file.size() {
                return Ok((position, file.size()));
            }
            if passed > 4 * blocks {
                let how = "has a map that repeats itself";
                return Err(file.damaged(Structure::BlockMap, Defect::Loop, how));
            }
        }
    }

    /// The run that starts at a file's block `logical`.
    pub(super) fn run_of(&self, id: NodeId, logical: u64) -> Result<Run> {
        self.inspect(|state| state.file(id).and_then(|file| state.run_at(&file, logical)))
    }

    /// The blocks of a file that hold these bytes.
    pub(super) fn blocks_of(&self, bytes: &Range<u64>) -> Range<u64> {
        let first = bytes.start / self.block_size;
        first..if bytes.is_empty() { first } else { bytes.end.div_ceil(self.block_size) }
    }

    /// Reads part of a run, from the file's byte `position`.
    pub(super) fn read_run(&self, run: Run, position: u64, buffer: &mut [u8]) -> Result<()> {
        let Backing::Written(block) = run.backing else {
            buffer.fill(0);
            return Ok(());
        };
        self.disk.read(block * self.block_size + (position - run.logical * self.block_size), buffer)
    }
}

impl State {
    /// The first runs of `blocks`.
    fn runs(&mut self, file: &Inode, blocks: Range<u64>) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        let mut next = blocks.start;
        while next < blocks.end && runs.len() < RUNS_PER_LOOKUP {
            let run = self.run_at(file, next)?.until(blocks.end);
            next = run.end();
            runs.push(run);
        }
        Ok(runs)
    }
}
