use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// Hears how long work is going, on the calling thread, and may [cancel](Progress::cancel) it.
/// `&mut |_| {}` ignores it.
pub type OnProgress<'a> = &'a mut dyn FnMut(Progress);

/// How far one stage of long work has come.
#[derive(Clone, Debug)]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// The bytes done in this stage.
    pub done: u64,
    /// The bytes in the whole stage, if that is known.
    pub total: Option<u64>,
    is_cancelled: Arc<AtomicBool>,
}

impl Progress {
    /// Called from a listener, stops the work with [`Error::Cancelled`]. What is left is what any
    /// other failure at that point would leave.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// A stage of long work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Turning the passphrase into a key.
    DerivingKey,
    /// Writing to all of the new space.
    Filling,
    /// Giving every new sector of an authenticated volume its tag.
    Tagging,
    /// Making the filesystem.
    Formatting,
    /// Moving files or sectors.
    Copying,
    /// Comparing a copy with its source.
    Verifying,
    /// Enlarging the volume and its filesystem.
    Growing,
    /// Rewriting the payload under a new key.
    Reencrypting,
    /// Looking for damage.
    Checking,
    /// Waiting for the disk.
    Syncing,
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::DerivingKey => "deriving the key",
            Self::Filling => "filling",
            Self::Tagging => "writing tags",
            Self::Formatting => "formatting",
            Self::Copying => "copying",
            Self::Verifying => "verifying",
            Self::Growing => "growing",
            Self::Reencrypting => "reencrypting",
            Self::Checking => "checking",
            Self::Syncing => "syncing",
        })
    }
}

impl Stage {
    /// Reports the start of a stage that has no measure.
    pub(crate) fn announce(self, listener: OnProgress<'_>) -> Result<()> {
        self.begin(None, listener).map(drop)
    }

    /// Reports the start of a stage, and gives the meter that reports the rest.
    pub(crate) fn begin(self, total: Option<u64>, listener: OnProgress<'_>) -> Result<Meter<'_>> {
        let mut meter = self.meter(listener);
        meter.progress.total = total;
        meter.advance(0).map(|()| meter)
    }

    /// A meter that has reported nothing yet.
    pub(crate) fn meter(self, listener: OnProgress<'_>) -> Meter<'_> {
        let progress = Progress { stage: self, done: 0, total: None, is_cancelled: Arc::default() };
        Meter { progress, listener }
    }

    /// Runs `work`, which reports bytes done and in all, and cannot be told to stop. To cancel it,
    /// `abort` must make it fail.
    pub(crate) fn watch<T>(
        self,
        listener: OnProgress<'_>,
        abort: impl Fn(),
        work: impl FnOnce(&mut dyn FnMut(u64, u64)) -> Result<T>,
    ) -> Result<T> {
        let flag = Arc::<AtomicBool>::default();
        let is_cancelled = || flag.load(Ordering::Relaxed);
        let outcome = work(&mut |done, total| {
            if !is_cancelled() {
                listener(Progress {
                    stage: self,
                    done,
                    total: Some(total),
                    is_cancelled: flag.clone(),
                });
            }
            if is_cancelled() {
                abort();
            }
        });
        if is_cancelled() { Err(Error::Cancelled) } else { outcome }
    }
}

/// Counts the bytes of one stage for a listener.
pub(crate) struct Meter<'a> {
    progress: Progress,
    listener: OnProgress<'a>,
}

impl Meter<'_> {
    pub(crate) fn reach(&mut self, done: u64, total: u64) -> Result<()> {
        (self.progress.done, self.progress.total) = (done, Some(total));
        self.advance(0)
    }

    pub(crate) fn advance(&mut self, bytes: u64) -> Result<()> {
        let Progress { done, total, .. } = &mut self.progress;
        *done = done.saturating_add(bytes);
        // A file can grow between being measured and being copied.
        *total = total.map(|total| total.max(*done));
        (self.listener)(self.progress.clone());
        match self.progress.is_cancelled.load(Ordering::Relaxed) {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }
}
