use std::fmt;

/// Hears how long work is going, on the calling thread. `&mut |_| {}` ignores it.
pub type OnProgress<'a> = &'a mut dyn FnMut(Progress);

/// How far one stage of long work has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// The bytes done in this stage.
    pub done: u64,
    /// The bytes in the whole stage, if that is known.
    pub total: Option<u64>,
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
            Self::Checking => "checking",
            Self::Syncing => "syncing",
        })
    }
}

impl Stage {
    /// Reports the start of a stage that has no measure.
    pub(crate) fn announce(self, listener: OnProgress<'_>) {
        self.begin(None, listener);
    }

    /// Reports the start of a stage, and gives the meter that reports the rest.
    pub(crate) fn begin(self, total: Option<u64>, listener: OnProgress<'_>) -> Meter<'_> {
        let progress = Progress { stage: self, done: 0, total };
        listener(progress);
        Meter { progress, listener }
    }
}

/// Counts the bytes of one stage for a listener.
pub(crate) struct Meter<'a> {
    progress: Progress,
    listener: OnProgress<'a>,
}

impl Meter<'_> {
    pub(crate) fn advance(&mut self, bytes: u64) {
        let Progress { done, total, .. } = &mut self.progress;
        *done = done.saturating_add(bytes);
        // A file can grow between being measured and being copied.
        *total = total.map(|total| total.max(*done));
        (self.listener)(self.progress);
    }
}
