//! Taking and giving back blocks.
//!
//! File data is *reserved* in memory, written with no lock held, and only then *claimed* in the
//! bitmap. So no transaction ever points to a block whose contents are not yet written.

use std::ops::Range;

use super::groups::Bitmap;
use super::placement::RUN_LENGTHS;
use crate::ondisk::bitmap;
use crate::store::state::{Effect, State};
use crate::{Defect, Error, Reservation, Result, Structure};

/// A file longer than this many blocks is likely to go on growing.
const SMALL_FILE_BLOCKS: u64 = 16;

/// Blocks wanted for a file. Fewer may be given.
#[derive(Clone, Copy)]
pub(crate) struct AllocationRequest {
    pub(crate) owner: u32,
    /// Where in the file they will go.
    pub(crate) logical: u64,
    pub(crate) count: u64,
    /// The block that would continue the file without a gap.
    pub(crate) goal: Option<u64>,
}

/// How many of a filesystem's `blocks` are kept back for extent trees, so that a punch or a delete
/// can finish when it is full.
pub(crate) fn emergency_share(blocks: u64) -> u64 {
    (blocks / 128).clamp(16, 1024)
}

impl State {
    pub(crate) fn emergency_blocks(&self) -> u64 {
        emergency_share(self.layout.blocks)
    }

    /// How many blocks files can have right now.
    pub(crate) fn spare_blocks(&self) -> u64 {
        self.totals.free_blocks.saturating_sub(self.busy_blocks.total() + self.emergency_blocks())
    }

    /// Sets blocks aside for a file's contents, until [`release_blocks`](Self::release_blocks).
    pub(crate) fn reserve_blocks(&mut self, request: AllocationRequest) -> Result<Range<u64>> {
        let blocks = self.choose_blocks(request, self.spare_blocks())?;
        self.busy_blocks.insert(blocks.clone());
        self.effects.push(Effect::Reserved(blocks.clone()));
        Ok(blocks)
    }

    /// Takes blocks off the busy list, after their write or the commit that freed them.
    pub(crate) fn release_blocks(&mut self, blocks: Range<u64>, claimed: bool) {
        if !claimed {
            self.placement.reopen(blocks.start);
        }
        self.busy_blocks.remove(blocks);
    }

    /// Takes blocks whose contents need no writing first.
    pub(crate) fn allocate_blocks(&mut self, request: AllocationRequest) -> Result<Range<u64>> {
        let blocks = self.choose_blocks(request, self.spare_blocks())?;
        self.claim_blocks(blocks.clone())?;
        Ok(blocks)
    }

    /// Takes one block for a file's map, from the emergency blocks if need be.
    pub(crate) fn allocate_map_block(&mut self) -> Result<u64> {
        let blocks = self.choose_blocks(
            AllocationRequest { owner: 0, logical: 0, count: 1, goal: None },
            self.totals.free_blocks,
        )?;
        self.claim_blocks(blocks.clone())?;
        Ok(blocks.start)
    }

    pub(crate) fn claim_blocks(&mut self, blocks: Range<u64>) -> Result<()> {
        self.mark_blocks(blocks, true)
    }

    /// Frees blocks, which stay busy until the transaction commits: until then a crash brings
    /// their file back. `cached` says that they held metadata.
    pub(crate) fn free_blocks(&mut self, blocks: Range<u64>, cached: bool) -> Result<()> {
        self.mark_blocks(blocks.clone(), false)?;
        self.busy_blocks.insert(blocks.clone());
        self.effects.push(Effect::Freed { blocks, cached });
        Ok(())
    }

    /// Whether a file may hold these blocks.
    pub(crate) fn are_file_blocks(&self, blocks: &Range<u64>) -> bool {
        blocks.start > self.layout.first_block
            && blocks.end <= self.layout.blocks
            && !self.system_blocks.overlaps(blocks)
    }

    pub(crate) fn mark_blocks(&mut self, blocks: Range<u64>, used: bool) -> Result<()> {
        let mut next = blocks.start;
        while next < blocks.end {
            let mut group = self.group(self.layout.group_of(next))?;
            let own = self.layout.group_blocks(group.number);
            let bits = next - own.start..blocks.end.min(own.end) - own.start;
            if !bitmap::is_all(&self.bitmap(&group, Bitmap::Blocks)?, bits.clone(), !used) {
                let how = if used { "in use twice" } else { "in use, but marked free" };
                let how = format!("a block in {next}..{} is {how}", blocks.end);
                return Err(group.damaged(Structure::BlockBitmap, Defect::Inconsistent, how));
            }
            let change = (bits.end - bits.start) as i32 * if used { -1 } else { 1 };
            group.free_blocks = group.free_blocks.saturating_add_signed(change);
            self.totals.free_blocks = self.totals.free_blocks.saturating_add_signed(change.into());
            self.edit_bitmap(&mut group, Bitmap::Blocks, |map| bitmap::fill(map, bits, used))?;
            next = own.end;
        }
        Ok(())
    }

    fn choose_blocks(&mut self, request: AllocationRequest, spare: u64) -> Result<Range<u64>> {
        if spare == 0 {
            return Err(Error::NoSpace);
        }
        let request = AllocationRequest { count: request.count.min(spare), ..request };
        let mut damage = None;
        let mut found = self.search(request, &mut damage);
        if found.is_none() {
            self.placement.forget_hints();
            found = self.search(request, &mut damage);
        }
        let mut blocks = found.ok_or(damage.unwrap_or(Error::NoSpace))?;
        let purpose =
            if request.owner == 0 { Reservation::Metadata } else { Reservation::Contents };
        if let Err(refusal) = self.provisioning.reserve_run(blocks.clone(), purpose) {
            let hint = self.placement.stored_from;
            let stored = self.search_stored(hint, request).or_else(|| {
                self.placement.forget_hints();
                self.search_stored(0, request)
            });
            blocks =
                stored.or_else(|| self.search_reserved(hint, request, purpose)).ok_or(refusal)?;
            self.placement.stored_from = blocks.end;
            self.provisioning.reserve_run(blocks.clone(), purpose)?;
        }
        let file_blocks = request.logical + blocks.end - blocks.start;
        if file_blocks > SMALL_FILE_BLOCKS {
            self.placement.open_window(request.owner, blocks.end, file_blocks);
        }
        Ok(blocks)
    }

    /// The first `count` free blocks in a row in the first group, if it has so many.
    pub(crate) fn find_run_in_first_group(&mut self, count: u64) -> Result<Option<Range<u64>>> {
        self.placement.forget_hints();
        let request = AllocationRequest { owner: 0, logical: 0, count, goal: None };
        self.find_in_group(self.layout.group_blocks(0), count, request)
    }

    /// Tries the goal, and then searches for runs of falling length. Damaged groups are passed
    /// over.
    fn search(
        &mut self,
        request: AllocationRequest,
        damage: &mut Option<Error>,
    ) -> Option<Range<u64>> {
        if let Some(goal) = request.goal.filter(|&goal| goal < self.layout.blocks)
            && let Ok(Some(run)) = self.find_in_group(goal..goal + 1, 1, request)
        {
            return Some(run);
        }
        let wanted = if request.logical + request.count > SMALL_FILE_BLOCKS {
            u64::MAX
        } else {
            request.count
        };
        let longest = RUN_LENGTHS.partition_point(|&run| run < wanted).min(RUN_LENGTHS.len() - 1);
        for class in (0..=longest).rev() {
            let mut from = self.placement.search_from[class].max(self.layout.first_block);
            while from < self.layout.blocks {
                let end = self.layout.group_blocks(self.layout.group_of(from)).end;
                match self.find_in_group(from..end, RUN_LENGTHS[class], request) {
                    Ok(Some(run)) => {
                        self.placement.search_from[class] = run.start;
                        return Some(run);
                    }
                    Ok(None) => {}
                    Err(error) => *damage = Some(error),
                }
                from = end;
            }
            self.placement.search_from[class] = from;
        }
        None
    }

    /// Free blocks whose storage is reserved but was never written, which a host shows as a hole.
    /// They come from growing, so after `hint` the search goes backwards, a slice at a time.
    fn search_reserved(
        &mut self,
        hint: u64,
        request: AllocationRequest,
        purpose: Reservation,
    ) -> Option<Range<u64>> {
        /// Each try is a system call.
        const SLICE_BLOCKS: u64 = 2048;
        let layout = self.layout;
        let hinted = (layout.first_block..layout.blocks).contains(&hint);
        let near = hinted.then(|| hint..layout.group_blocks(layout.group_of(hint)).end);
        let slices = (0..layout.groups()).rev().flat_map(|group| {
            let Range { start, end } = layout.group_blocks(group);
            let slices = 0..(end - start).div_ceil(SLICE_BLOCKS);
            slices.rev().map(move |slice| start + slice * SLICE_BLOCKS..end)
        });
        near.into_iter().chain(slices).find_map(|within| {
            let run = self.find_in_group(within, 1, request).ok()??;
            self.provisioning.reserve_run(run.clone(), purpose).is_ok().then_some(run)
        })
    }

    /// Free blocks from `from` on that need nothing from the host, as a deleted file leaves them.
    fn search_stored(&mut self, from: u64, request: AllocationRequest) -> Option<Range<u64>> {
        let mut next = from.max(self.layout.first_block);
        let mut stored_end = next;
        loop {
            if next == stored_end {
                Range { start: next, end: stored_end } = self.provisioning.next_stored(next)?;
            }
            if next >= self.layout.blocks {
                return None;
            }
            let end = self.layout.group_blocks(self.layout.group_of(next)).end.min(stored_end);
            if let Ok(Some(run)) = self.find_in_group(next..end, 1, request) {
                return Some(run.start..run.end.min(stored_end));
            }
            next = end;
        }
    }

    /// The first free run of at least `least` blocks that starts in `starts`, cut to the request.
    fn find_in_group(
        &mut self,
        starts: Range<u64>,
        least: u64,
        request: AllocationRequest,
    ) -> Result<Option<Range<u64>>> {
        let group = self.group(self.layout.group_of(starts.start))?;
        if u64::from(group.free_blocks) < least {
            return Ok(None);
        }
        let map = self.bitmap(&group, Bitmap::Blocks)?;
        let own = self.layout.group_blocks(group.number);
        let find = |blocks: Range<u64>, used| {
            own.start + bitmap::find(&map, blocks.start - own.start..blocks.end - own.start, used)
        };
        let mut next = starts.start;
        while next < starts.end {
            let start = find(next..starts.end, false);
            if start == starts.end {
                break;
            }
            let end = find(start..own.end.min(start + request.count.max(least)), true);
            next = end;
            if end - start < least {
                continue;
            }
            // System blocks are avoided even if a bitmap with no checksum offers them.
            let obstacles = [
                self.busy_blocks.first_from(start),
                self.system_blocks.first_from(start),
                self.placement.window_from(start, request.owner),
            ];
            let obstacle = obstacles.into_iter().flatten().min_by_key(|run| run.start);
            let obstacle = obstacle.filter(|run| run.start < end).unwrap_or(end..end);
            if obstacle.start >= start + least {
                return Ok(Some(start..obstacle.start.min(start + request.count)));
            }
            next = obstacle.end;
        }
        Ok(None)
    }
}
