//! Open files, and the choice between the kernel's page cache and direct I/O for each.
//!
//! Writing through the page cache is several times slower than writing directly, but small reads
//! and `mmap` need the cache. A file opened only for writing can use neither, so it goes direct, as
//! does one opened with `O_DIRECT`. The two ways do not mix while anyone writes directly: a cached
//! reader could then keep a page from just before a write.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fuser::{FileHandle, FopenFlags, INodeNo, OpenAccMode, OpenFlags};
use parking_lot::{Condvar, Mutex};
use rustix::fs::OFlags;

/// A handle is these bits and nothing more.
const DIRECT: u64 = 1;
const READS: u64 = 2;
const WRITES: u64 = 4;

/// `close` returns before we hear of it, so a reader that follows a writer waits this long for it.
const RELEASE_DELAY: Duration = Duration::from_millis(3);

/// How many handles of each sort one file has.
#[derive(Clone, Copy, Default)]
struct Openings([u32; 8]);

impl Openings {
    fn any(&self, mask: u64, bits: u64) -> bool {
        (0..).zip(self.0).any(|(handle, count)| handle & mask == bits && count > 0)
    }

    fn has_direct_writer(&self) -> bool {
        self.any(DIRECT | WRITES, DIRECT | WRITES)
    }

    fn is_mappable(&self) -> bool {
        self.any(READS | WRITES, READS | WRITES)
    }
}

#[derive(Default)]
pub(super) struct Handles {
    files: Mutex<HashMap<INodeNo, Openings>>,
    released: Condvar,
    direct_allowed: AtomicBool,
}

impl Handles {
    pub(super) fn allow_direct(&self) {
        self.direct_allowed.store(true, Ordering::Relaxed);
    }

    pub(super) fn open(&self, node: INodeNo, flags: OpenFlags) -> (FileHandle, FopenFlags) {
        let access = match flags.acc_mode() {
            OpenAccMode::O_RDONLY => READS,
            OpenAccMode::O_WRONLY => WRITES,
            OpenAccMode::O_RDWR => READS | WRITES,
        };
        let prefers_direct = self.direct_allowed.load(Ordering::Relaxed)
            && (access == WRITES || has(flags, OFlags::DIRECT));

        let mut files = self.files.lock();
        if !prefers_direct {
            let has_writer = |files: &mut HashMap<_, _>| {
                files.get(&node).is_some_and(Openings::has_direct_writer)
            };
            self.released.wait_while_for(&mut files, has_writer, RELEASE_DELAY);
        }
        let openings = files.entry(node).or_default();
        let direct = openings.has_direct_writer() || prefers_direct && !openings.any(DIRECT, 0);
        let handle = if direct { access | DIRECT } else { access };
        openings.0[handle as usize] += 1;

        let mut reply = FopenFlags::FOPEN_KEEP_CACHE | FopenFlags::FOPEN_NOFLUSH;
        reply.set(FopenFlags::FOPEN_DIRECT_IO | FopenFlags::FOPEN_PARALLEL_DIRECT_WRITES, direct);
        (FileHandle(handle), reply)
    }

    pub(super) fn release(&self, node: INodeNo, handle: FileHandle) {
        let mut files = self.files.lock();
        let Some(openings) = files.get_mut(&node) else { return };
        if let Some(count) = openings.0.get_mut(handle.0 as usize) {
            *count = count.saturating_sub(1);
        }
        if !openings.any(0, 0) {
            files.remove(&node);
        }
        self.released.notify_all();
    }

    pub(super) fn any_open(&self) -> bool {
        !self.files.lock().is_empty()
    }

    /// Whether the file may be mapped for writing. A mapping keeps its handle open.
    pub(super) fn is_mappable(&self, node: INodeNo) -> bool {
        self.files.lock().get(&node).is_some_and(Openings::is_mappable)
    }

    pub(super) fn mappable_nodes(&self) -> Vec<INodeNo> {
        let files = self.files.lock();
        files.iter().filter(|(_, openings)| openings.is_mappable()).map(|(node, _)| *node).collect()
    }
}

/// What a write must make durable before it returns. The kernel sends no fsync after a direct one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Durability {
    Nothing,
    Data,
    Everything,
}

impl Durability {
    pub(super) fn of_write(flags: OpenFlags) -> Self {
        if has(flags, OFlags::SYNC) {
            Self::Everything
        } else if OFlags::from_bits_retain(flags.0 as u32).intersects(OFlags::SYNC) {
            // `O_DSYNC` is one of the two bits of `O_SYNC`.
            Self::Data
        } else {
            Self::Nothing
        }
    }
}

fn has(flags: OpenFlags, wanted: OFlags) -> bool {
    OFlags::from_bits_retain(flags.0 as u32).contains(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: INodeNo = INodeNo(12);

    fn open(handles: &Handles, flags: OFlags) -> (FileHandle, bool) {
        let (handle, reply) = handles.open(FILE, OpenFlags(flags.bits() as i32));
        (handle, reply.contains(FopenFlags::FOPEN_DIRECT_IO))
    }

    #[test]
    fn an_old_kernel_gets_no_direct_io() {
        assert!(!open(&Handles::default(), OFlags::WRONLY | OFlags::DIRECT).1);
    }

    #[test]
    fn direct_writers_and_cached_handles_never_overlap() {
        let handles = Handles::default();
        handles.allow_direct();
        let (writer, direct) = open(&handles, OFlags::WRONLY);
        assert!(direct);
        let (guest, direct) = open(&handles, OFlags::RDONLY);
        assert!(direct);
        handles.release(FILE, writer);

        let (reader, direct) = open(&handles, OFlags::RDWR);
        assert!(!direct && handles.is_mappable(FILE));
        let (late_writer, direct) = open(&handles, OFlags::WRONLY);
        assert!(!direct);

        for handle in [guest, reader, late_writer] {
            assert!(handles.any_open());
            handles.release(FILE, handle);
        }
        assert!(!handles.any_open());
    }
}
