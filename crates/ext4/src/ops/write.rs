//! Writing a file's data, in three steps: choose the blocks, write them, and only then map them.

use std::ops::Range;

use super::{check_appendable, check_changeable};
use crate::mapping::{Backing, Headroom, Run};
use crate::ondisk::features::RoCompat;
use crate::ondisk::inode::Inode;
use crate::range_lock::{Access, WHOLE};
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Defect, Error, Ext4, NodeId, Result, Structure};

/// With the length of a piece, this bounds what one step adds to a transaction.
const PIECES_PER_STEP: usize = 8;

/// Up to this many bytes are copied, if that saves requests for partly written blocks.
const SHORT_WRITE: u64 = 64 << 10;

/// Part of a write, and where it goes.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// What those blocks of the file are now. A hole's new blocks are reserved.
    pub(super) before: Run,
    pub(super) block: u64,
}

impl Piece {
    pub(super) fn after(&self) -> Run {
        Run { backing: Backing::Written(self.block), ..self.before }
    }

    fn is_unwritten(&self) -> bool {
        matches!(self.before.backing, Backing::Unwritten(_))
    }

    fn reserved(&self) -> Option<Range<u64>> {
        self.after().blocks().filter(|_| self.before.backing == Backing::Hole)
    }
}

/// How a write into part of an unwritten extent gets mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Conversion {
    /// The extent is split, which can take a block for the map.
    Split,
    /// The rest of the extent is filled with zeros, as Linux does when it has no such block.
    ZeroOut,
}

/// What a write has yet to store.
#[derive(Clone, Copy)]
pub(super) struct Data<'a> {
    /// Where `bytes` go in the file.
    pub(super) position: u64,
    pub(super) bytes: &'a [u8],
    pub(super) write: DiskWrite,
}

/// [`Disk::write`] or [`Disk::write_buffered`].
type DiskWrite = fn(&Disk, u64, &[u8]) -> Result<()>;

enum Plan {
    Ready {
        pieces: Vec<Piece>,
        size: u64,
    },
    /// The write moves the end of the file, so it needs the lock from this block on.
    Extends {
        from: u64,
    },
}

impl Ext4 {
    /// Writes at `offset`, straight to the device, and sets the modification time. Gives the
    /// count, which is short only if space runs out, the file reaches its largest size, or
    /// damage is met part way. Space that was reserved does not run out.
    ///
    /// # Errors
    /// [`Error::FileTooLarge`] or [`Error::IsDirectory`].
    pub fn write(&self, id: NodeId, offset: u64, data: &[u8]) -> Result<usize> {
        self.write_with(Disk::write, id, offset, data)
    }

    pub(crate) fn write_with(
        &self,
        write: DiskWrite,
        id: NodeId,
        offset: u64,
        data: &[u8],
    ) -> Result<usize> {
        let end = offset.checked_add(data.len() as u64).ok_or(Error::FileTooLarge)?;
        let mut locked = self.blocks_of(&(offset..end));
        let mut range = self.ranges.lock(id, locked.clone(), Access::Exclusive);
        let (mut position, mut conversion) = (offset, Conversion::Split);
        loop {
            let most_pieces = if conversion == Conversion::Split { PIECES_PER_STEP } else { 1 };
            let plan =
                |state: &mut State| state.plan_write(id, position..end, &locked, most_pieces);
            let reached = match self.transact(plan) {
                Ok(Plan::Extends { from }) => {
                    drop(range);
                    locked = from..u64::MAX;
                    range = self.ranges.lock(id, locked.clone(), Access::Exclusive);
                    continue;
                }
                Ok(Plan::Ready { pieces, size }) => {
                    let bytes = &data[(position - offset) as usize..];
                    let rest = Data { position, bytes, write };
                    match self.write_pieces(id, &pieces, size, rest, conversion) {
                        Err(Error::NoSpace)
                            if conversion == Conversion::Split
                                && pieces.iter().any(Piece::is_unwritten) =>
                        {
                            // The zeros go where another thread may be writing.
                            drop(range);
                            (locked, conversion) = (WHOLE, Conversion::ZeroOut);
                            range = self.ranges.lock(id, WHOLE, Access::Exclusive);
                            continue;
                        }
                        reached => reached,
                    }
                }
                Err(error) => Err(error),
            };
            position = match reached {
                // An error would hide that the file has changed. The next write meets it again.
                Err(_) if position > offset && self.disk.failure().is_none() => break,
                reached => reached?,
            };
            if position == end {
                break;
            }
        }
        Ok((position - offset) as usize)
    }

    /// Writes and maps `pieces`, and gives the position that they reach.
    fn write_pieces(
        &self,
        id: NodeId,
        pieces: &[Piece],
        size: u64,
        data: Data<'_>,
        conversion: Conversion,
    ) -> Result<u64> {
        let position = data.position;
        let Some(last) = pieces.last() else { return Ok(position) };
        let end = (position + data.bytes.len() as u64).min(last.before.end() * self.block_size);
        self.releasing(pieces, || {
            if position >= size.next_multiple_of(self.block_size) {
                self.clear_tail(id, size)?;
            }
            pieces.iter().try_for_each(|&piece| self.write_piece(piece, size, data))?;
            let zeroed = (conversion == Conversion::ZeroOut && last.is_unwritten())
                .then(|| self.zero_around(id, last, size))
                .transpose()?;
            let (pieces, headroom) = match &zeroed {
                Some(zeroed) => (&zeroed[..], Headroom::Use),
                None => (pieces, Headroom::Keep),
            };
            self.transact(|state| {
                let mut file = state.file(id)?;
                file.set_modified(state.now());
                let in_place = pieces.iter().all(|piece| piece.before == piece.after());
                if in_place && end <= file.size() {
                    return state.store_times(&file);
                }
                for piece in pieces {
                    let before = file.sectors();
                    state.publish(&mut file, piece, headroom)?;
                    // Zeroing out needs no block, so a split may not take an emergency block.
                    if conversion == Conversion::Split
                        && piece.is_unwritten()
                        && file.sectors() > before
                        && state.totals.free_blocks < state.emergency_blocks()
                    {
                        return Err(Error::NoSpace);
                    }
                }
                state.extend_file(&mut file, end);
                state.store(&file)?;
                state.release_pieces(pieces, true);
                Ok(())
            })
        })?;
        Ok(end)
    }

    /// Writes zeros to the rest of the unwritten extent that holds `piece`, up to the file's end,
    /// and gives the pieces to map. If the extent is to be split there, they make room for that.
    fn zero_around(&self, id: NodeId, piece: &Piece, size: u64) -> Result<Vec<Piece>> {
        let end = size.div_ceil(self.block_size).max(piece.before.end());
        let runs = self.inspect(|state| {
            let file = state.file(id)?;
            let start = state.find_extent(&file, piece.before.logical)?.logical;
            let extent = state.run_at(&file, start)?;
            let earlier = state.extent_to_join(&file, start)?.filter(|_| end < extent.end());
            let earlier = earlier.map(|run| state.run_at(&file, run.logical)).transpose()?;
            Ok([earlier, Some(extent.until(end))])
        })?;
        let mut pieces = Vec::new();
        for before in runs.into_iter().flatten() {
            let Some(blocks) = before.blocks() else { continue };
            let [from, to] = [piece.before.logical, piece.before.end()]
                .map(|logical| blocks.start + (logical - before.logical).min(before.length));
            self.disk.write_zeros(blocks.start..from, self.block_size)?;
            self.disk.write_zeros(to..blocks.end, self.block_size)?;
            pieces.push(Piece { before, block: blocks.start });
        }
        Ok(pieces)
    }

    /// Gives the blocks reserved for `pieces` back if `work` fails.
    pub(super) fn releasing<T>(
        &self,
        pieces: &[Piece],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        work().inspect_err(|_| self.state.lock().release_pieces(pieces, false))
    }

    /// Writes whole blocks: `data`, and around it what a reader of a file of `size` bytes would
    /// see there.
    pub(super) fn write_piece(&self, piece: Piece, size: u64, data: Data<'_>) -> Result<()> {
        let Data { position, write, .. } = data;
        let block_size = self.block_size;
        let bytes = piece.before.logical * block_size..piece.before.end() * block_size;
        let start = position.clamp(bytes.start, bytes.end);
        let end = (position + data.bytes.len() as u64).clamp(bytes.start, bytes.end);
        let new = if start < end {
            &data.bytes[(start - position) as usize..(end - position) as usize]
        } else {
            &[]
        };
        if (start..end) == bytes {
            return write(&self.disk, piece.block * block_size, new);
        }
        if bytes.end - bytes.start > SHORT_WRITE {
            let split =
                if start > bytes.start { piece.before.logical + 1 } else { piece.before.end() - 1 };
            let head = Piece { before: piece.before.until(split), ..piece };
            let tail =
                Piece { before: piece.before.from(split), block: piece.block + head.before.length };
            return [head, tail]
                .into_iter()
                .try_for_each(|part| self.write_piece(part, size, data));
        }

        let mut blocks = vec![0; (bytes.end - bytes.start) as usize];
        let local = |byte: u64| (byte.clamp(bytes.start, bytes.end) - bytes.start) as usize;
        let (first, last) = (bytes.start, bytes.end - block_size);
        let keeps_head = bytes.start < start.min(size);
        let keeps_tail = end < bytes.end.min(size) && !(keeps_head && first == last);
        for block in [keeps_head.then_some(first), keeps_tail.then_some(last)].into_iter().flatten()
        {
            self.read_run(
                piece.before,
                block,
                &mut blocks[local(block)..local(block + block_size)],
            )?;
        }
        blocks[local(size)..].fill(0);
        blocks[local(start)..local(end)].copy_from_slice(new);
        write(&self.disk, piece.block * block_size, &blocks)
    }

    /// Zeroes the rest of a file's last block, before the file grows over it. A crash can leave
    /// bytes there whose new size was never committed.
    pub(super) fn clear_tail(&self, id: NodeId, size: u64) -> Result<()> {
        self.zero_within_block(id, size..size.next_multiple_of(self.block_size))
    }

    /// Zeroes bytes of one block in place, unless they are zero already.
    pub(super) fn zero_within_block(&self, id: NodeId, bytes: Range<u64>) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let logical = bytes.start / self.block_size;
        let run = self.run_of(id, logical)?;
        let Backing::Written(number) = run.backing else { return Ok(()) };
        let mut block = vec![0; self.block_size as usize];
        self.disk.read(number * self.block_size, &mut block)?;
        let part = &mut block[(bytes.start % self.block_size) as usize..]
            [..(bytes.end - bytes.start) as usize];
        if part.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        part.fill(0);
        self.disk.write(number * self.block_size, &block)
    }
}

impl State {
    fn plan_write(
        &mut self,
        id: NodeId,
        bytes: Range<u64>,
        locked: &Range<u64>,
        most_pieces: usize,
    ) -> Result<Plan> {
        let file = self.file(id)?;
        let (size, block_size) = (file.size(), self.layout.block_size);
        if bytes.start < size {
            check_changeable(&file)?
        } else {
            check_appendable(&file)?
        }
        if bytes.is_empty() {
            return Ok(Plan::Ready { pieces: Vec::new(), size });
        }
        let limit = self.size_limit(&file) / block_size;
        let mut next = bytes.start / block_size;
        if next >= limit {
            return Err(Error::FileTooLarge);
        }
        if bytes.end > size {
            self.check_extendable(&file)?;
        }
        let from = next.min(size / block_size);
        if bytes.end > size && (locked.start > from || locked.end != u64::MAX) {
            return Ok(Plan::Extends { from });
        }

        let end = bytes.end.div_ceil(block_size).min(limit);
        // Four indirect blocks' worth, where a file has those.
        let longest_piece = block_size;
        let mut pieces: Vec<Piece> = Vec::new();
        while next < end && pieces.len() < most_pieces {
            let run = self.run_at(&file, next)?.until(end.min(next + longest_piece));
            // Mapping can run out of space, and a step that fails must not have overwritten data.
            let overwrites = |run: &Run| matches!(run.backing, Backing::Written(_));
            let mixes =
                pieces.last().is_some_and(|last| overwrites(&last.before) != overwrites(&run));
            if mixes && bytes.start < size {
                break;
            }
            let piece = match run.blocks() {
                Some(blocks) if overwrites(&run) => Ok(Piece { before: run, block: blocks.start }),
                // A sparse copy of a container lacks the storage of what was never written.
                Some(blocks) => (self.provisioning.reserve_table(blocks.clone()))
                    .map(|()| Piece { before: run, block: blocks.start }),
                None => self.reserve_piece(&file, run),
            };
            let piece = match piece {
                Err(Error::NoSpace) if !pieces.is_empty() => break,
                piece => piece?,
            };
            next = piece.before.end();
            pieces.push(piece);
        }
        Ok(Plan::Ready { pieces, size })
    }

    /// Reserves blocks for the start of `hole`.
    pub(super) fn reserve_piece(&mut self, file: &Inode, hole: Run) -> Result<Piece> {
        let request = self.allocation_request(file, hole)?;
        let blocks = self.reserve_blocks(request)?;
        Ok(Piece {
            before: hole.until(hole.logical + blocks.end - blocks.start),
            block: blocks.start,
        })
    }

    /// Maps a piece that has been written.
    pub(super) fn publish(
        &mut self,
        file: &mut Inode,
        piece: &Piece,
        headroom: Headroom,
    ) -> Result<()> {
        if let Some(blocks) = piece.reserved() {
            self.claim_blocks(blocks)?;
            file.add_blocks(piece.before.length as i64);
        }
        if piece.before == piece.after() {
            Ok(())
        } else {
            self.remap(file, piece.after(), headroom)
        }
    }

    /// Must be the last act of its operation, as it cannot be undone.
    pub(super) fn release_pieces(&mut self, pieces: &[Piece], claimed: bool) {
        pieces
            .iter()
            .filter_map(Piece::reserved)
            .for_each(|blocks| self.release_blocks(blocks, claimed));
    }

    /// A truncation that failed half way left old data past the end, which growing would show.
    pub(super) fn check_extendable(&self, file: &Inode) -> Result<()> {
        if file.links() > 0 && self.orphans.contains_key(&file.number) {
            let how = "could not be truncated, and so cannot grow";
            return Err(file.damaged(Structure::BlockMap, Defect::Inconsistent, how));
        }
        Ok(())
    }

    /// Makes a file at least `size` bytes long.
    pub(super) fn extend_file(&mut self, file: &mut Inode, size: u64) {
        file.set_size(size.max(file.size()));
        if size >= 1 << 31 && !self.layout.features.ro_compat.contains(RoCompat::LARGE_FILE) {
            self.edit_superblock(|s| s.edit_features(|f| f.ro_compat |= RoCompat::LARGE_FILE));
        }
    }
}
