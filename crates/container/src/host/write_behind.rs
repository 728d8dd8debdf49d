use std::fs::File;

use super::system;

/// Sends a file to the disk while it is still being written, so that the last sync waits for little.
pub(crate) struct WriteBehind<'a> {
    file: Option<&'a File>,
    sent: u64,
}

impl<'a> WriteBehind<'a> {
    /// More than all the chunks that can be in flight.
    const STEP: u64 = 8 << 20;

    pub(crate) fn new(file: Option<&'a File>) -> Self {
        Self { file, sent: 0 }
    }

    pub(crate) fn reach(&mut self, offset: u64) {
        if let Some(file) = self.file.filter(|_| offset >= self.sent + 2 * Self::STEP) {
            system::release_cache(file, self.sent..self.sent + Self::STEP);
            self.sent += Self::STEP;
        }
    }
}
