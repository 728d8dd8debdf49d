//! Counts the sectors that are written under a key whose random IVs are short enough to collide.
//!
//! Between sessions the count is kept by the filesystem if it can, which then counts what Linux
//! writes too, and otherwise by a LUKS2 token.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use sectorlock_block::{self as block, BlockDevice, Operation};
use serde::{Deserialize, Serialize};

use crate::{LuksHeader, ReadOnly, Result};

const TOKEN: &str = "sectorlock-write-count";
/// The token is brought up to date this often, so a crash loses no more of the count.
const STEP: u64 = 1 << 16;
/// Writing stops this far short of the limit, to allow for what crashes have lost.
const MARGIN: u64 = 1 << 26;
/// A volume with no more than this left opens read-only, and does not fail in mid-session.
const LAST_SESSION: u64 = 1 << 22;

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default)]
struct Token {
    /// The sectors written since each was given its first tag.
    writes: u64,
    /// What the filesystem had counted under earlier keys, in bytes.
    earlier_bytes: u64,
}

pub(crate) struct WriteCount {
    header: Arc<dyn BlockDevice>,
    limit: u64,
    writes: AtomicU64,
    /// What the header holds.
    token: Mutex<Token>,
    is_kept_by_filesystem: bool,
}

impl WriteCount {
    pub(crate) fn read(header: Arc<dyn BlockDevice>, limit: u64) -> Result<Self> {
        let token: Token = LuksHeader::read(&header)?.token(TOKEN)?.unwrap_or_default();
        let (writes, token) = (token.writes.min(limit).into(), token.into());
        Ok(Self { header, limit: limit - MARGIN, writes, token, is_kept_by_filesystem: false })
    }

    /// Takes the count from a filesystem that has written `bytes` in its life, and leaves it there.
    pub(crate) fn leave_to_filesystem(&mut self, bytes: u64, sector_size: usize) {
        let earlier = self.token.get_mut().unwrap_or_else(PoisonError::into_inner).earlier_bytes;
        let sectors = bytes.saturating_sub(earlier) / sector_size as u64;
        self.writes.fetch_max(sectors.min(self.limit), Ordering::Relaxed);
        self.is_kept_by_filesystem = true;
    }

    /// Why a volume of this many `sectors` should not begin to be written.
    pub(crate) fn refusal(&self, sectors: u64) -> Option<ReadOnly> {
        let used = self.writes.load(Ordering::Relaxed) + sectors;
        (used + LAST_SESSION > self.limit).then_some(ReadOnly::WriteLimit)
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.is_kept_by_filesystem || !self.header.is_read_only()
    }

    /// Counts `more` writes to a volume of this many `sectors`, unless they would pass the limit.
    pub(crate) fn add(&self, more: u64, sectors: u64, offset: u64) -> block::Result<()> {
        let allowed = |done| Some(done + more).filter(|sum| sum + sectors <= self.limit);
        let refusal = || io::Error::other(ReadOnly::WriteLimit.to_string());
        let before = self.writes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, allowed);
        let before = before.map_err(|_| block::Error::io(Operation::Write, offset, refusal()))?;
        if before / STEP == (before + more) / STEP { Ok(()) } else { self.save() }
    }

    pub(crate) fn save(&self) -> block::Result<()> {
        if self.is_kept_by_filesystem || self.header.is_read_only() {
            return Ok(());
        }
        self.store(None).map_err(|error| block::Error::io(Operation::Flush, 0, error))
    }

    pub(crate) fn store(&self, earlier_bytes: Option<u64>) -> Result<()> {
        let mut token = self.token.lock().unwrap_or_else(PoisonError::into_inner);
        let writes = self.writes.load(Ordering::Relaxed);
        if writes > token.writes || earlier_bytes.is_some() {
            let new = Token { writes, earlier_bytes: earlier_bytes.unwrap_or(token.earlier_bytes) };
            LuksHeader::read(&self.header)?.set_token(TOKEN, &new)?;
            *token = new;
        }
        Ok(())
    }
}

impl Drop for WriteCount {
    fn drop(&mut self) {
        // `Volume::settle` is what reports a failure.
        let _ = self.save();
    }
}
