//! Where to look for free space. It holds hints only: losing them costs time, never space.
//!
//! Allocation is first-fit, which keeps a sparse container small. Each growing file has a window
//! after its last block that others avoid, so several writers do not interleave.

use std::collections::VecDeque;
use std::ops::Range;

/// A search asks for a free run of at least one of these lengths.
pub(crate) const RUN_LENGTHS: [u64; 4] = [1, 4, 16, 256];
const MAX_WINDOWS: usize = 32;
const MAX_WINDOW_BLOCKS: u64 = 8192;

#[derive(Default)]
pub(crate) struct Placement {
    /// For each of [`RUN_LENGTHS`], a block before which no such run is free.
    pub(crate) search_from: [u64; RUN_LENGTHS.len()],
    /// An inode index, counted across groups, before which none is free.
    pub(crate) inodes_from: u32,
    /// Where free blocks that have storage were last found, when the host had no more.
    pub(crate) stored_from: u64,
    /// Each growing file's inode and window, the least recently used first.
    windows: VecDeque<(u32, Range<u64>)>,
}

impl Placement {
    pub(crate) fn forget_hints(&mut self) {
        *self = Self::default();
    }

    /// Notes that the blocks from `block` on can be given out again.
    pub(crate) fn reopen(&mut self, block: u64) {
        for (from, length) in self.search_from.iter_mut().zip(RUN_LENGTHS) {
            *from = block.saturating_sub(length - 1).min(*from);
        }
    }

    /// The first window of another file that holds `block` or comes after it.
    pub(crate) fn window_from(&self, block: u64, owner: u32) -> Option<Range<u64>> {
        let others = self.windows.iter().filter(|(inode, run)| *inode != owner && run.end > block);
        others.map(|(_, run)| run.clone()).min_by_key(|run| run.start)
    }

    /// Sets a window aside from `block` on, about as long as the file of `file_blocks` is.
    pub(crate) fn open_window(&mut self, owner: u32, block: u64, file_blocks: u64) {
        let own = self.windows.iter().position(|window| window.0 == owner);
        let evicted = own.or((self.windows.len() == MAX_WINDOWS).then_some(0));
        if let Some((_, old)) = evicted.and_then(|index| self.windows.remove(index)) {
            let slid_forward = own.is_some() && (old.start..=old.end).contains(&block);
            if !slid_forward {
                self.reopen(old.start);
            }
        }
        let end = block + file_blocks.min(MAX_WINDOW_BLOCKS);
        let end = self.window_from(block, owner).map_or(end, |next| end.min(next.start));
        if end > block {
            self.windows.push_back((owner, block..end));
        }
    }
}
