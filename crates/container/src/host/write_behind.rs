use std::fs::File;

use super::system;

/// Sends a file to the disk while it is still being written, so that the last sync waits for little.
pub(super) struct WriteBehind<'a> {
    file: &'a File,
    sent: u64,
}

impl<'a> WriteBehind<'a> {
    /// More than all the chunks that can be in flight.
    const STEP: u64 = 8 << 20;

    pub(super) fn new(file: &'a File) -> Self {
        Self { file, sent: 0 }
    }

    pub(super) fn reach(&mut self, offset: u64) {
        if offset >= self.sent + 2 * Self::STEP {
            system::release_cache(self.file, self.sent..self.sent + Self::STEP);
            self.sent += Self::STEP;
        }
    }
}
