//! Space that is about to be free.
//!
//! A deleted file keeps its blocks until the kernel forgets it, and `unlink` does not wait for
//! that. Someone who deletes a file to make room must find the room all the same.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use sectorlock_container::fs;

/// Ample time for the kernel's notice to reach one of our threads.
const AMPLE_DELAY: Duration = Duration::from_millis(50);

/// Enough on all but a loaded machine, and no burden to a program that asks after every removal.
const USUAL_DELAY: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Reclaim {
    last_removal: Mutex<Option<Instant>>,
    freeing: Mutex<Tickets>,
    freed: Condvar,
}

/// A number for each node that is being freed, so that nobody waits for one that began later.
#[derive(Default)]
struct Tickets {
    next: u64,
    open: BTreeSet<u64>,
}

impl Reclaim {
    pub(super) fn note_removal(&self) {
        *self.last_removal.lock() = Some(Instant::now());
    }

    pub(super) fn has_recent_removal(&self) -> bool {
        self.last_removal.lock().is_some_and(|time| time.elapsed() < AMPLE_DELAY)
    }

    /// Runs `free`, which must not unwind.
    pub(super) fn freeing<T>(&self, free: impl FnOnce() -> T) -> T {
        let mut tickets = self.freeing.lock();
        let ticket = tickets.next;
        tickets.next += 1;
        tickets.open.insert(ticket);
        drop(tickets);
        let outcome = free();
        self.freeing.lock().open.remove(&ticket);
        self.freed.notify_all();
        outcome
    }

    /// Whether a node is being freed, once the kernel has had a moment to tell us of one.
    pub(super) fn is_freeing(&self) -> bool {
        self.await_notice(USUAL_DELAY);
        !self.freeing.lock().open.is_empty()
    }

    /// Waits for the nodes that are being freed now.
    pub(super) fn wait_for_freeing(&self) {
        let mut tickets = self.freeing.lock();
        let later = tickets.next;
        self.freed.wait_while(&mut tickets, |tickets| tickets.open.range(..later).next().is_some());
    }

    fn await_notice(&self, delay: Duration) {
        let last_removal = *self.last_removal.lock();
        if let Some(time) = last_removal {
            std::thread::sleep(delay.saturating_sub(time.elapsed()));
        }
    }

    /// Runs `action`, and once more if it lacked space.
    pub(super) fn with_space<T>(&self, mut action: impl FnMut() -> fs::Result<T>) -> fs::Result<T> {
        match action() {
            Err(fs::Error::NoSpace | fs::Error::NoInodes) => {
                self.await_notice(AMPLE_DELAY);
                self.wait_for_freeing();
                action()
            }
            outcome => outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_one_deletion_holds_up_no_other() {
        let reclaim = Reclaim::default();
        std::thread::scope(|scope| {
            reclaim.freeing(|| {
                let waiter = scope.spawn(|| reclaim.wait_for_freeing());
                // This wakes a thread only if one is waiting.
                while !reclaim.freed.notify_one() {
                    assert!(!waiter.is_finished(), "it did not wait");
                    std::thread::yield_now();
                }
                assert!(reclaim.freeing(|| reclaim.is_freeing()));
                assert!(!waiter.is_finished());
            });
        });
        assert!(!reclaim.is_freeing());
    }
}
