//! Keeps one thread awake for a lone program that makes request after request.
//!
//! Waking a sleeping thread costs more than most requests do. So a thread that has answered
//! polls briefly for the next request, and the others park, out of the kernel's reach.
//! When several programs ask at once, no core is spare for polling, and all threads take part.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Long enough for a program to be woken with our answer and to ask again.
const POLL_TIME: Duration = Duration::from_micros(80);

/// A caller is alone once it has made this many requests in a row.
const STREAK: u32 = 16;

/// After this many polls in vain, only one request in as many is followed by a poll.
const MAX_MISSES: u32 = 8;

/// After this many requests that were already waiting, another thread joins in.
const BACKLOG: u32 = 8;

/// A parked thread comes back if nothing was answered for this long. That bounds the
/// delay behind a request that blocks, and leaves an idle mount with no timer running.
const STALL: Duration = Duration::from_millis(2);

/// The counters are hints, so races between them do no harm.
#[derive(Default)]
pub(super) struct BusyPoll {
    cores: usize,
    device: OnceLock<OwnedFd>,
    /// Threads that take requests, or will within microseconds.
    active: Mutex<usize>,
    needed: Condvar,
    caller: AtomicU32,
    streak: AtomicU32,
    answered: AtomicU32,
    misses: AtomicU32,
    backlog: AtomicU32,
}

/// A request being served. Drop it after the answer, and with no lock held: that may wait.
#[must_use]
pub(super) struct InFlight<'a> {
    busy_poll: &'a BusyPoll,
    is_long: bool,
}

impl InFlight<'_> {
    /// From now on, others must not wait behind this thread.
    pub(super) fn prolong(&mut self) {
        if !std::mem::replace(&mut self.is_long, true) {
            let mut active = self.busy_poll.active.lock();
            *active -= 1;
            if *active == 0 {
                self.busy_poll.needed.notify_one();
            }
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.is_long { *self.busy_poll.active.lock() += 1 } else { self.busy_poll.await_next() }
    }
}

impl BusyPoll {
    pub(super) fn new(cores: usize, threads: usize) -> Self {
        Self { cores, active: Mutex::new(threads), ..Self::default() }
    }

    /// More than there are cores, because some of them wait for the disk.
    pub(super) fn wanted_threads(cores: usize) -> usize {
        (cores + 2).clamp(4, 12)
    }

    /// Until this is called, every thread simply sleeps in the kernel.
    pub(super) fn start(&self, device: BorrowedFd<'_>) -> io::Result<()> {
        // With one core, polling for a request would only keep its sender from running.
        if self.cores > 1 {
            let _ = self.device.set(device.try_clone_to_owned()?);
        }
        Ok(())
    }

    /// For a request that takes microseconds. The kernel's own requests have the caller 0.
    pub(super) fn quick(&self, caller: u32) -> InFlight<'_> {
        if caller != 0 && self.caller.swap(caller, Relaxed) != caller {
            self.streak.store(0, Relaxed);
            self.needed.notify_all();
        } else if caller != 0 && self.streak.load(Relaxed) < STREAK {
            self.streak.fetch_add(1, Relaxed);
        }
        InFlight { busy_poll: self, is_long: false }
    }

    /// For a request that others must not wait behind.
    pub(super) fn long(&self) -> InFlight<'_> {
        let mut in_flight = InFlight { busy_poll: self, is_long: false };
        in_flight.prolong();
        in_flight
    }

    /// Returns when this thread should read the next request.
    fn await_next(&self) {
        let is_alone = self.streak.load(Relaxed) >= STREAK;
        let Some(device) = self.device.get().filter(|_| is_alone) else { return };
        self.answered.fetch_add(1, Relaxed);
        if has_request(device) {
            if self.backlog.fetch_add(1, Relaxed) % BACKLOG == BACKLOG - 1 {
                self.needed.notify_one();
            }
            return;
        }
        self.backlog.store(0, Relaxed);
        let misses = self.misses.load(Relaxed);
        if misses > MAX_MISSES && !misses.is_multiple_of(MAX_MISSES) {
            self.misses.fetch_add(1, Relaxed);
        } else if !self.park() {
            self.misses
                .store(if poll_briefly(device) { 0 } else { misses.wrapping_add(1) }, Relaxed);
        }
    }

    /// Waits until this thread is needed, unless it is the last active one. Says whether it waited.
    fn park(&self) -> bool {
        let mut active = self.active.lock();
        if *active == 1 {
            return false;
        }
        *active -= 1;
        loop {
            let answered = self.answered.load(Relaxed);
            let called = !self.needed.wait_for(&mut active, STALL).timed_out();
            if called || self.answered.load(Relaxed) == answered {
                *active += 1;
                return true;
            }
        }
    }
}

/// Whether a request comes within [`POLL_TIME`].
fn poll_briefly(device: &OwnedFd) -> bool {
    let start = Instant::now();
    while start.elapsed() < POLL_TIME {
        // The program that we have just woken may be waiting for this core.
        std::thread::yield_now();
        if has_request(device) {
            return start.elapsed() < POLL_TIME;
        }
    }
    false
}

/// The end of the mount counts as a request, since reading is how a thread learns of it.
fn has_request(device: &OwnedFd) -> bool {
    poll(&mut [PollFd::new(device, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    /// Two active threads and a lone caller, on a pipe that never has a request.
    fn polling() -> (BusyPoll, std::io::PipeWriter) {
        let (device, kernel) = std::io::pipe().unwrap();
        let busy_poll = BusyPoll::new(2, 2);
        (0..=STREAK).for_each(|_| drop(busy_poll.quick(7)));
        busy_poll.start(device.as_fd()).unwrap();
        (busy_poll, kernel)
    }

    #[test]
    fn a_thread_comes_back_when_the_other_answers_nothing() {
        let (busy_poll, _kernel) = polling();
        let start = Instant::now();
        drop(busy_poll.quick(7));
        assert!(start.elapsed() >= STALL, "it did not park");
        assert_eq!(*busy_poll.active.lock(), 2);
    }

    #[test]
    fn the_last_active_thread_stays() {
        let (busy_poll, _kernel) = polling();
        let _fsync = busy_poll.long();
        assert!(!busy_poll.park());
    }

    #[test]
    fn a_second_caller_ends_the_polling() {
        let (busy_poll, _kernel) = polling();
        drop(busy_poll.quick(8));
        assert_eq!(busy_poll.answered.load(Relaxed), 0);
    }
}
