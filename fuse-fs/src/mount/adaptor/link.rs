//! The state that a mount shares with the kernel, whatever it shows.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fuser::{Errno, INodeNo, InitFlags, KernelConfig, Notifier, OpenFlags};
use sectorlock_container::fs;

use super::handles::Handles;
use super::relay::Relay;
use super::reply::Opened;
use super::{Observer, Settings, errors};

/// How long the kernel may keep what we tell it. Nobody else changes the filesystem.
pub(super) const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// The largest read or write that we accept. Each thread may hold one of each.
const MAX_REQUEST: u32 = 1 << 20;

/// What we use where the kernel has it.
///
/// The write-back cache is left out on purpose. With it, `write` cannot report a full container,
/// `SEEK_DATA` misses data that the kernel still holds, and each new file costs two more requests.
const WANTED: InitFlags = InitFlags::FUSE_PARALLEL_DIROPS
    .union(InitFlags::FUSE_ASYNC_DIO)
    .union(InitFlags::FUSE_HANDLE_KILLPRIV_V2)
    .union(InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP);

pub(super) struct Link {
    pub(super) handles: Handles,
    pub(super) observer: Arc<dyn Observer>,
    pub(super) writable: bool,
    pub(super) relay: Relay,
    agreed: OnceLock<InitFlags>,
    notifier: OnceLock<Notifier>,
    active: AtomicBool,
}

impl Link {
    pub(super) fn new(settings: &Settings, observer: Arc<dyn Observer>) -> Self {
        Self {
            relay: Relay::new(std::thread::available_parallelism().map_or(1, usize::from)),
            handles: Handles::default(),
            observer,
            writable: !settings.is_read_only(),
            agreed: OnceLock::new(),
            notifier: OnceLock::new(),
            active: AtomicBool::new(false),
        }
    }

    /// Agrees on what every mount wants and on `extra`, as far as this kernel offers them.
    pub(super) fn negotiate(&self, config: &mut KernelConfig, extra: InitFlags) -> io::Result<()> {
        let agreed = (WANTED | extra) & config.capabilities();
        if config.add_capabilities(agreed).is_err() || config.set_max_write(MAX_REQUEST).is_err() {
            return Err(io::Error::other("the FUSE settings were refused"));
        }
        // Kernels without this (before 6.6) do not keep direct writes and cached pages in step.
        if agreed.contains(InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP) {
            self.handles.allow_direct();
        }
        let _ = self.agreed.set(agreed);
        Ok(())
    }

    pub(super) fn has(&self, capability: InitFlags) -> bool {
        self.agreed.get().is_some_and(|agreed| agreed.contains(capability))
    }

    pub(super) fn connect(&self, notifier: Notifier) {
        let _ = self.notifier.set(notifier);
    }

    pub(super) fn open(&self, node: INodeNo, flags: OpenFlags) -> Opened {
        self.note_activity();
        self.handles.open(node, flags)
    }

    pub(super) fn note_activity(&self) {
        // Reading first keeps the cache line shared between threads.
        if !self.active.load(Ordering::Relaxed) {
            self.active.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn take_activity(&self) -> bool {
        self.active.swap(false, Ordering::Relaxed)
    }

    /// The number for `error`. Reports the errors that a number does not explain.
    pub(super) fn errno(&self, error: &fs::Error) -> Errno {
        if errors::needs_words(error) {
            self.observer.problem(error);
        }
        errors::errno(error)
    }

    /// Makes the kernel ask for a node's attributes again.
    pub(super) fn drop_attributes(&self, node: INodeNo) {
        self.invalidate(node, -1, 0);
    }

    /// Makes the kernel write back and drop its pages of a node, from `start` to `end` if any.
    ///
    /// For a file this waits for other requests, so no thread that serves them may call it.
    pub(super) fn drop_pages(&self, node: INodeNo, start: u64, end: Option<u64>) {
        self.invalidate(node, start as i64, end.map_or(0, |end| (end - start) as i64));
    }

    fn invalidate(&self, node: INodeNo, offset: i64, length: i64) {
        // It fails only if the kernel no longer knows the node, or the mount.
        let _ = self.notifier.get().map(|notifier| notifier.inval_inode(node, offset, length));
    }

    pub(super) fn write_back_mappings(&self) {
        let nodes = self.handles.mappable_nodes();
        if nodes.is_empty() {
            return;
        }
        for node in nodes {
            self.drop_pages(node, 0, None);
        }
        // Older kernels do not wait for pages that were on their way already. The bound is for
        // a process that never stops writing.
        for _ in 0..40 {
            self.take_activity();
            std::thread::sleep(Duration::from_millis(50));
            if !self.take_activity() {
                break;
            }
        }
    }
}
