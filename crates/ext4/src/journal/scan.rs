//! Reads a log that a crash left, and finds the newest committed copy of each block.

use std::collections::BTreeMap;

use super::Log;
use super::records::{self, Dialect, Tag};
use crate::ondisk::{read_u16, read_u32};
use crate::store::disk::Disk;
use crate::{Defect, Error, Result, Structure};

/// The tag that opens the area of fast commits.
const FAST_COMMIT_HEAD: u16 = 9;

/// More than the longest transaction that we write.
const LOOK_AHEAD_BLOCKS: u64 = 12 << 10;

/// A block's copy in the log.
#[derive(Clone, Copy)]
pub(crate) struct LoggedCopy {
    /// The device's block that holds it.
    pub(super) block: u64,
    pub(super) escaped: bool,
}

pub(crate) struct Scan {
    /// By the block that each belongs in.
    pub(crate) copies: BTreeMap<u64, LoggedCopy>,
    /// A number that no block in the log carries, not even one of a half-written transaction.
    pub(crate) unused_sequence: u32,
    /// Why `copies` lacks something that was committed. It then holds all that came before.
    pub(crate) damage: Option<Error>,
}

/// The records of one transaction, each with its position in the log.
#[derive(Default)]
struct Pending {
    tags: Vec<(Tag, u64)>,
    revokes: Vec<u64>,
    torn: bool,
}

struct Scanner<'a> {
    log: &'a Log,
    disk: &'a Disk,
    dialect: Dialect,
    position: u64,
    /// Stops a log that never ends after one lap.
    blocks_left: u64,
    sequence: u32,
    /// When the last transaction that was read was committed.
    committed: (u64, u32),
    block: Vec<u8>,
    copies: BTreeMap<u64, LoggedCopy>,
}

pub(crate) fn scan(log: &Log, disk: &Disk) -> Scan {
    let (dialect, ring) = (log.dialect(), log.ring());
    let mut scanner = Scanner {
        log,
        disk,
        dialect,
        position: log.tail().unwrap_or(0),
        blocks_left: ring.end - ring.start,
        sequence: log.sequence(),
        committed: (0, 0),
        block: vec![0; dialect.block_size],
        copies: BTreeMap::new(),
    };
    let damage = log.tail().and_then(|_| scanner.run().err());
    // e2fsck empties a damaged log without erasing the transactions beyond the damage, whose
    // numbers follow on from the log's own. There are fewer of them than the log has blocks.
    let unused_sequence = scanner.sequence.wrapping_add(ring.end as u32);
    Scan { copies: scanner.copies, unused_sequence, damage }
}

impl Scanner<'_> {
    fn run(&mut self) -> Result<()> {
        if self.dialect.has(records::FEATURE_ASYNC_COMMIT) && !self.dialect.is_checksummed() {
            return Err(Error::Unsupported("replaying a journal_async_commit log".into()));
        }
        while let Some(transaction) = self.read_transaction()? {
            if let Err(error) = self.verify(&transaction) {
                // Only an asynchronous commit can reach the disk before its blocks.
                let unfinished = self.dialect.has(records::FEATURE_ASYNC_COMMIT);
                return if unfinished && !self.has_successor()? { Ok(()) } else { Err(error) };
            }
            self.apply(&transaction)?;
            self.sequence = self.sequence.wrapping_add(1);
        }
        self.refuse_later_commits()?;
        self.refuse_fast_commits()
    }

    /// Damage to a header looks like the end of the log, but then commit blocks follow it. Those
    /// that are older than the log's own were left by e2fsck, before Linux wrote there again.
    fn refuse_later_commits(&mut self) -> Result<()> {
        if !self.dialect.is_checksummed() || self.dialect.has(records::FEATURE_ASYNC_COMMIT) {
            return Ok(());
        }
        for _ in 0..self.blocks_left.min(LOOK_AHEAD_BLOCKS) {
            let position = self.advance();
            if self.log.read(self.disk, position, &mut self.block).is_err() {
                continue;
            }
            let sequence = records::sequence_of(&self.block);
            if u64::from(sequence.wrapping_sub(self.sequence)) < LOOK_AHEAD_BLOCKS
                && records::type_of(&self.block, sequence) == Some(records::COMMIT)
                && self.dialect.is_intact(&self.block)
                && records::commit_time(&self.block) >= self.committed
            {
                return Err(self.damaged(Defect::Missing, "has lost a header"));
            }
        }
        Ok(())
    }

    /// The next transaction, if it was committed.
    fn read_transaction(&mut self) -> Result<Option<Pending>> {
        let mut pending = Pending::default();
        while self.blocks_left > 0 {
            let position = self.advance();
            self.log.read(self.disk, position, &mut self.block)?;
            let Some(block_type) = records::type_of(&self.block, self.sequence) else { break };
            let intact = self.dialect.is_intact(&self.block);
            pending.torn |= !intact;
            match block_type {
                records::DESCRIPTOR => {
                    for tag in self.dialect.read_tags(&self.block) {
                        pending.tags.push((tag, self.advance()));
                    }
                }
                records::REVOKE => pending.revokes.push(position),
                // A torn commit block ends the log, but a damaged one has more after it.
                records::COMMIT if intact || self.has_successor()? => {
                    self.committed = records::commit_time(&self.block);
                    return Ok(Some(pending));
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn advance(&mut self) -> u64 {
        let (position, ring) = (self.position, self.log.ring());
        self.position = if position + 1 == ring.end { ring.start } else { position + 1 };
        self.blocks_left = self.blocks_left.saturating_sub(1);
        position
    }

    fn has_successor(&mut self) -> Result<bool> {
        self.log.read(self.disk, self.position, &mut self.block)?;
        Ok(records::type_of(&self.block, self.sequence.wrapping_add(1)).is_some())
    }

    fn verify(&mut self, transaction: &Pending) -> Result<()> {
        if transaction.torn {
            return Err(self.damaged(Defect::Checksum, "fails a checksum"));
        }
        let device_blocks = self.disk.device().size() / self.dialect.block_size as u64;
        for &(tag, position) in &transaction.tags {
            if tag.home >= device_blocks {
                return Err(self.damaged(Defect::OutOfRange, "has a block beyond the device"));
            }
            self.log.read(self.disk, position, &mut self.block)?;
            if !self.dialect.matches(tag, &self.block, self.sequence) {
                return Err(self.damaged(Defect::Checksum, "has a block that fails its checksum"));
            }
        }
        Ok(())
    }

    fn apply(&mut self, transaction: &Pending) -> Result<()> {
        for &(Tag { home, escaped, .. }, position) in &transaction.tags {
            self.copies
                .insert(home, LoggedCopy { block: self.log.locate(position)?.start, escaped });
        }
        // A revoke cancels the copies in its own transaction too.
        for &position in &transaction.revokes {
            self.log.read(self.disk, position, &mut self.block)?;
            let revoked = self.dialect.read_revokes(&self.block);
            for home in
                revoked.ok_or_else(|| self.damaged(Defect::Malformed, "has a bad revoke block"))?
            {
                self.copies.remove(&home);
            }
        }
        Ok(())
    }

    /// Fast commits that follow the last full transaction hold changes that we cannot replay.
    fn refuse_fast_commits(&mut self) -> Result<()> {
        if self.dialect.has(records::FEATURE_FAST_COMMIT) {
            self.log.read(self.disk, self.log.ring().end + 1, &mut self.block)?;
            if (read_u16(&self.block, 0), read_u32(&self.block, 8))
                == (FAST_COMMIT_HEAD, self.sequence)
            {
                return Err(Error::Unsupported("replaying a fast_commit log".into()));
            }
        }
        Ok(())
    }

    fn damaged(&self, defect: Defect, how: &str) -> Error {
        let message = format!("transaction {} in the journal {how}", self.sequence);
        Structure::Journal.damaged_at(self.sequence.into(), defect, message)
    }
}
