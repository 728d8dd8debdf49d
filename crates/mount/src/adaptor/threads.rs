//! How many threads can serve a mount.
//!
//! fuser starts its threads after it has mounted, gives up if one of them cannot start, and aborts
//! if one has no memory for its buffer. So we find out beforehand what the limits allow.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

/// fuser's buffer of 16 MiB, and a stack.
const MEMORY_PER_THREAD: usize = 19 << 20;

/// For the caches, and for the stacks of other threads.
const OTHER_MEMORY: usize = 32 << 20;

/// The session's own thread, and one for the owner of the mount to start.
const OTHER_THREADS: usize = 2;

/// As many of `wanted` threads as can be had, and at least one.
pub(super) fn available(wanted: usize) -> io::Result<usize> {
    let fitting = fitting_in_memory(wanted);
    if fitting == 0 {
        return Err(io::Error::new(io::ErrorKind::OutOfMemory, "not enough memory"));
    }
    match startable(fitting + OTHER_THREADS).saturating_sub(OTHER_THREADS) {
        0 => Err(io::Error::new(io::ErrorKind::WouldBlock, "not enough threads can be started")),
        count => Ok(count),
    }
}

fn fitting_in_memory(wanted: usize) -> usize {
    let reserve = |size| {
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(size).ok().map(|()| std::hint::black_box(room))
    };
    let sizes = [OTHER_MEMORY].into_iter().chain(std::iter::repeat_n(MEMORY_PER_THREAD, wanted));
    let held: Vec<Vec<u8>> = sizes.map_while(reserve).collect();
    held.len().saturating_sub(1)
}

fn startable(wanted: usize) -> usize {
    let gate = RwLock::new(());
    let wait = || {
        drop(gate.read());
        Path::new("/proc/thread-self").canonicalize()
    };
    let tasks: Vec<_> = std::thread::scope(|scope| {
        let closed = gate.write();
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, wait).ok();
        let threads: Vec<_> = (0..wanted).map_while(start).collect();
        drop(closed);
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    // A thread counts against the limits for a moment after it has been joined.
    let deadline = Instant::now() + Duration::from_secs(2);
    while tasks.iter().flatten().any(|task| task.exists()) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(200));
    }
    tasks.len()
}
