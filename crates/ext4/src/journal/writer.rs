//! Commits and checkpoints: the order of writes and flushes that makes every crash safe.
//!
//! The log fills from its start and never wraps. When the next transaction might not fit, all that
//! it holds is written home and it starts again.

use std::ops::Range;
use std::sync::Arc;

use zerocopy::IntoBytes;

use super::Log;
use crate::ondisk::layout::Layout;
use crate::ondisk::superblock::{self, Superblock};
use crate::store::cache::Block;
use crate::store::disk::Disk;
use crate::store::state::Transaction;
use crate::{Error, Result};

/// These two bound the memory that changed metadata takes.
const MAX_TRANSACTION_BYTES: u64 = 8 << 20;
const MAX_LOGGED_BYTES: u64 = 24 << 20;
const MAX_WRITE_BYTES: usize = 1 << 20;

pub(crate) struct Writer {
    disk: Arc<Disk>,
    /// ext2 has none: its transactions go straight home, and a crash can tear one.
    log: Option<Log>,
    block_size: u64,
    sequence: u32,
    /// Where the next transaction goes, while the filesystem is marked as in use.
    head: Option<u64>,
}

impl Writer {
    /// Takes over a log whose transactions have all been replayed, and empties it.
    pub(crate) fn new(
        disk: Arc<Disk>,
        mut log: Option<Log>,
        layout: &Layout,
        unused_sequence: u32,
    ) -> Result<Self> {
        if let Some(log) = &mut log {
            if log.tail().is_some() {
                log.write_tail(&disk, 0, unused_sequence)?;
                disk.flush()?;
            }
            log.choose_dialect(layout);
        }
        Ok(Self { disk, log, block_size: layout.block_size, sequence: unused_sequence, head: None })
    }

    /// A writer for a filesystem that has no journal, or that will not be written.
    pub(crate) fn without_log(disk: Arc<Disk>, layout: &Layout) -> Self {
        Self { disk, log: None, block_size: layout.block_size, sequence: 0, head: None }
    }

    fn length(&self) -> u64 {
        self.log.as_ref().map_or(u32::MAX.into(), |log| log.ring().end - log.ring().start)
    }

    /// No operation starts while the running transaction has this many blocks.
    pub(crate) fn transaction_limit(&self) -> usize {
        (self.length() / 4).min(MAX_TRANSACTION_BYTES / self.block_size) as usize
    }

    /// The most blocks that one operation may add to it.
    pub(crate) fn operation_limit(&self) -> u64 {
        (self.length() * 3 / 8).min(2048)
    }

    pub(crate) fn commit(&mut self, transaction: &Transaction, layout: &Layout) -> Result<()> {
        let mut head = self.begin(layout)?;
        let (disk, sequence) = (&*self.disk, self.sequence);
        let Some(log) = &self.log else { return disk.flush() };
        let dialect = log.dialect();
        let tagged = transaction.blocks.chunks(dialect.tags_per_block());
        let revokes = transaction.revoked.chunks(dialect.revokes_per_block());
        let commit_at = head + (transaction.blocks.len() + tagged.len() + revokes.len()) as u64;
        if commit_at >= log.ring().end {
            return Err(Error::Failed("a transaction does not fit in the journal".into()));
        }

        let mut buffer = Vec::new();
        for revoked in revokes {
            dialect.append_revokes(&mut buffer, revoked, sequence);
        }
        for blocks in tagged {
            if buffer.len() >= MAX_WRITE_BYTES / 2 {
                log.write(disk, head, &buffer)?;
                head += buffer.len() as u64 / self.block_size;
                buffer.clear();
            }
            dialect.append_blocks(&mut buffer, blocks, sequence);
        }
        // The commit block's place is zeroed now. Writing it then changes one sector, and cannot tear.
        buffer.resize(buffer.len() + dialect.block_size, 0);
        log.write(disk, head, &buffer)?;
        // This also orders the file data that the transaction points to.
        disk.flush()?;
        log.write(disk, commit_at, &dialect.commit_block(sequence, transaction.time))?;
        disk.flush()?;
        (self.head, self.sequence) = (Some(commit_at + 1), sequence.wrapping_add(1));
        Ok(())
    }

    /// Whether the `logged` blocks must go home before the next commit.
    pub(crate) fn needs_checkpoint(&self, logged: usize) -> bool {
        let (Some(log), Some(head)) = (&self.log, self.head) else { return true };
        head + self.largest_commit(logged) > log.ring().end
            || logged as u64 * self.block_size > MAX_LOGGED_BYTES
    }

    fn largest_commit(&self, logged: usize) -> u64 {
        let largest = self.transaction_limit() as u64 + self.operation_limit();
        // Descriptors and revoke records add less than a 32nd.
        largest + (largest + logged as u64) / 32 + 8
    }

    /// The device's blocks that the next commit may be written to.
    pub(crate) fn next_blocks(&self, logged: usize) -> Vec<Range<u64>> {
        let Some(log) = &self.log else { return Vec::new() };
        let mut position = self.head.unwrap_or(log.ring().start);
        let end = log.ring().end.min(position + self.largest_commit(logged));
        let mut runs = Vec::new();
        while position < end
            && let Ok(run) = log.locate(position)
        {
            let length = (run.end - run.start).min(end - position);
            runs.push(run.start..run.start + length);
            position += length;
        }
        runs
    }

    /// As [`checkpoint`](Self::checkpoint), but the superblock goes home only when the rest is
    /// there. Linux checks the descriptors that it counts before it looks at the log.
    pub(crate) fn checkpoint_superblock_last(
        &mut self,
        blocks: &[(u64, Block)],
        layout: &Layout,
    ) -> Result<()> {
        self.begin(layout)?;
        let (superblock, rest) =
            blocks.split_at(blocks.partition_point(|block| block.0 <= layout.superblock_place().0));
        write_home(&self.disk, rest)?;
        self.disk.flush()?;
        self.checkpoint(superblock)
    }

    /// Writes committed blocks home, and starts the log again.
    pub(crate) fn checkpoint(&mut self, blocks: &[(u64, Block)]) -> Result<()> {
        write_home(&self.disk, blocks)?;
        self.disk.flush()?;
        self.rewind()
    }

    /// Writes committed blocks home, and marks the filesystem as cleanly closed.
    /// `written_before` is its count of bytes written when it was opened.
    pub(crate) fn finish(
        &mut self,
        blocks: &[(u64, Block)],
        layout: &Layout,
        written_before: u64,
    ) -> Result<()> {
        if self.head.take().is_none() {
            return Ok(());
        }
        write_home(&self.disk, blocks)?;
        self.disk.flush()?;
        if let Some(log) = &mut self.log {
            log.write_tail(&self.disk, 0, self.sequence)?;
            self.disk.flush()?;
        }
        let last_write = self.disk.whole_sectors(0, self.block_size);
        let written = written_before.saturating_add(self.disk.count.record_with(last_write));
        self.edit_superblock(layout, |superblock| {
            superblock.set_in_use(false);
            superblock.set_bytes_written(written);
        })
    }

    /// Leaves a trace in the superblock without the log, which a full host may have no room for.
    /// The undoing of a repair goes by that to tell that free blocks have lost their contents.
    pub(crate) fn show_use(&mut self, layout: &Layout) -> Result<()> {
        if self.head.is_some() {
            return Ok(());
        }
        self.edit_superblock(layout, |it| {
            it.set_bytes_written(it.bytes_written().saturating_add(self.block_size))
        })
    }

    /// Marks the filesystem as in use, before the first commit. Gives the head.
    fn begin(&mut self, layout: &Layout) -> Result<u64> {
        if self.head.is_none() {
            self.edit_superblock(layout, |superblock| superblock.set_in_use(true))?;
            self.rewind()?;
        }
        Ok(self.head.unwrap_or(0))
    }

    /// Empties the log. The new tail is flushed before anything overwrites the old transactions.
    fn rewind(&mut self) -> Result<()> {
        let start = self.log.as_ref().map_or(0, |log| log.ring().start);
        if let Some(log) = &mut self.log {
            log.write_tail(&self.disk, start, self.sequence)?;
            self.disk.flush()?;
        }
        self.head = Some(start);
        Ok(())
    }

    /// Changes the superblock in its place, without the journal.
    fn edit_superblock(&self, layout: &Layout, edit: impl FnOnce(&mut Superblock)) -> Result<()> {
        let (number, offset) = layout.superblock_place();
        let mut block = vec![0; self.block_size as usize];
        self.disk.read(number * self.block_size, &mut block)?;
        let mut superblock = Superblock::from_bytes(&block[offset..]);
        edit(&mut superblock);
        superblock.replace(&mut block[offset..]);
        self.disk.write(number * self.block_size, &block)?;
        self.disk.flush()
    }
}

/// Writes sorted blocks to their places, neighbours together.
pub(super) fn write_home<B: AsRef<[u8]>>(disk: &Disk, blocks: &[(u64, B)]) -> Result<()> {
    let Some(block_size) = blocks.first().map(|(_, block)| block.as_ref().len()) else {
        return Ok(());
    };
    let mut buffer = Vec::new();
    let neighbours = blocks.chunk_by(|left, right| left.0 + 1 == right.0);
    for run in neighbours.flat_map(|run| run.chunks(MAX_WRITE_BYTES / block_size)) {
        buffer.clear();
        run.iter().for_each(|(_, block)| buffer.extend_from_slice(block.as_ref()));
        let offset = run[0].0 * block_size as u64;
        if let Some(at) = superblock::OFFSET.checked_sub(offset).map(|at| at as usize)
            && at < buffer.len()
        {
            keep_superblock_untearable(disk, &mut buffer[at..][..superblock::SIZE]);
        }
        disk.write(offset, &buffer)?;
    }
    Ok(())
}

/// A copy that Linux logged has its own checksum, so it differs from the device's in two sectors.
fn keep_superblock_untearable(disk: &Disk, copy: &mut [u8]) {
    let new = Superblock::from_bytes(copy);
    if new.verify().is_ok()
        && let Ok(mut current) = Superblock::read(disk.device(), superblock::OFFSET)
    {
        new.replace(current.as_mut_bytes());
        copy.copy_from_slice(current.as_bytes());
    }
}
