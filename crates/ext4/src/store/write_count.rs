//! The superblock's count of all the bytes that were ever written (`s_kbytes_written`).
//!
//! Commits record more than has been written, so that a crash errs on the high side and few of them
//! need the superblock. Closing records the true figure.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// No operation starts while the count is this far past its record.
const MAX_UNRECORDED: u64 = 64 << 20;

/// About the most that a commit and a checkpoint write.
const COMMIT_BYTES: u64 = 48 << 20;

/// How far a commit records ahead. The most keeps a long write from flushing often.
const LEAST_AHEAD: u64 = 2 * COMMIT_BYTES;
const MOST_AHEAD: u64 = 1 << 30;

/// All figures are bytes since the filesystem was opened.
#[derive(Default)]
pub(crate) struct WriteCount {
    written: AtomicU64,
    recorded: AtomicU64,
}

impl WriteCount {
    pub(crate) fn add(&self, bytes: u64) {
        self.written.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    pub(crate) fn unrecorded(&self) -> u64 {
        self.written().saturating_sub(self.recorded.load(Relaxed))
    }

    /// Whether the record covers a commit and a checkpoint that would start now.
    pub(crate) fn is_ahead(&self) -> bool {
        self.written() + COMMIT_BYTES <= self.recorded.load(Relaxed)
    }

    pub(crate) fn needs_commit(&self) -> bool {
        self.unrecorded() >= MAX_UNRECORDED
    }

    /// The figure for a commit to record.
    pub(crate) fn record_ahead(&self) -> u64 {
        self.record_with(self.written().saturating_mul(16).clamp(LEAST_AHEAD, MOST_AHEAD))
    }

    /// The figure to record if `coming` more bytes will be written.
    pub(crate) fn record_with(&self, coming: u64) -> u64 {
        let figure = self.written() + coming;
        self.recorded.store(figure, Relaxed);
        figure
    }
}
