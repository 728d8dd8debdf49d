//! Space that is about to be free.
//!
//! A deleted file keeps its blocks until the kernel forgets it, and `unlink` does not wait for
//! that. Someone who deletes a file to make room must find the room all the same.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use sectorlock_container::fs;

/// Ample time for the kernel's notice to reach one of our threads.
const AMPLE_DELAY: Duration = Duration::from_millis(50);

/// Enough on all but a loaded machine, and no burden to a program that asks after every removal.
const USUAL_DELAY: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Reclaim {
    last_removal: Mutex<Option<Instant>>,
    /// Shared by the threads that are freeing nodes.
    freeing: RwLock<()>,
}

impl Reclaim {
    pub(super) fn note_removal(&self) {
        *self.last_removal.lock() = Some(Instant::now());
    }

    pub(super) fn has_recent_removal(&self) -> bool {
        self.last_removal.lock().is_some_and(|time| time.elapsed() < AMPLE_DELAY)
    }

    pub(super) fn begin_freeing(&self) -> RwLockReadGuard<'_, ()> {
        self.freeing.read()
    }

    /// Waits a moment for the files that were deleted and closed to be freed.
    pub(super) fn wait_for_freeing(&self) {
        self.wait(USUAL_DELAY);
    }

    fn wait(&self, delay: Duration) {
        let last_removal = *self.last_removal.lock();
        if let Some(time) = last_removal {
            std::thread::sleep(delay.saturating_sub(time.elapsed()));
        }
        drop(self.freeing.write());
    }

    /// Runs `action`, and once more if it lacked space.
    pub(super) fn with_space<T>(&self, mut action: impl FnMut() -> fs::Result<T>) -> fs::Result<T> {
        match action() {
            Err(fs::Error::NoSpace | fs::Error::NoInodes) => {
                self.wait(AMPLE_DELAY);
                action()
            }
            outcome => outcome,
        }
    }
}
