//! The state that a mount shares with the kernel, whatever it shows.

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fuser::{Errno, INodeNo, InitFlags, KernelConfig, Notifier, OpenFlags};
use parking_lot::Mutex;
use sectorlock_container::fs;

use super::busy_poll::BusyPoll;
use super::errors;
use super::handles::Handles;
use super::reply::Opened;
use crate::handle::{Event, Shared};
use crate::table::LOSS_ATTRIBUTE;

/// How long the kernel may keep what we tell it. Nobody else changes the filesystem.
pub(super) const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// The largest read or write that we accept. Each thread may hold one of each.
const MAX_REQUEST: u32 = 1 << 20;

/// What we use where the kernel has it.
///
/// The write-back cache is left out on purpose. With it, `write` cannot report a full container,
/// `SEEK_DATA` misses data that the kernel still holds, and each new file costs two more requests.
/// So is asynchronous direct I/O, after which many kernels keep stale pages in the cache.
const WANTED: InitFlags = InitFlags::FUSE_PARALLEL_DIROPS.union(InitFlags::FUSE_HANDLE_KILLPRIV_V2);

pub(crate) struct State {
    pub(super) handles: Handles,
    pub(super) shared: Arc<Shared>,
    pub(super) writable: bool,
    pub(super) busy_poll: BusyPoll,
    agreed: OnceLock<InitFlags>,
    notifier: OnceLock<Notifier>,
    active: AtomicBool,
    changes: AtomicU64,
    changes_seen: AtomicU64,
    uncommitted: AtomicBool,
    postponed: Mutex<Vec<(INodeNo, Range<u64>)>>,
}

impl State {
    pub(super) fn new(shared: Arc<Shared>, busy_poll: BusyPoll) -> Self {
        Self {
            busy_poll,
            handles: Handles::default(),
            writable: !shared.read_only,
            shared,
            agreed: OnceLock::new(),
            notifier: OnceLock::new(),
            active: AtomicBool::new(false),
            changes: AtomicU64::new(0),
            changes_seen: AtomicU64::new(0),
            uncommitted: AtomicBool::new(false),
            postponed: Mutex::default(),
        }
    }

    /// Agrees on what every mount wants and on `extra`, as far as this kernel offers them.
    pub(super) fn negotiate(&self, config: &mut KernelConfig, extra: InitFlags) -> io::Result<()> {
        let agreed = (WANTED | extra) & config.capabilities();
        if config.add_capabilities(agreed).is_err() || config.set_max_write(MAX_REQUEST).is_err() {
            return Err(io::Error::other("the FUSE settings were refused"));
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

    fn take_activity(&self) -> bool {
        self.active.swap(false, Ordering::Relaxed)
    }

    /// Whether a file is open, or a request has come since the last call.
    pub(crate) fn was_used(&self) -> bool {
        self.take_activity() || self.handles.any_open()
    }

    /// Whether the kernel may hold changes that we have not seen.
    pub(crate) fn may_be_mapped(&self) -> bool {
        !self.handles.mappable_nodes().is_empty()
    }

    /// Call it after the change, so that the commit which it brings about includes it, and before
    /// the answer, so that nothing older is served from then on.
    pub(super) fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::SeqCst);
        if !self.uncommitted.swap(true, Ordering::SeqCst) {
            self.shared.send(Event::Changed);
        }
    }

    /// Whether anything has changed since the last call.
    pub(crate) fn was_changed(&self) -> bool {
        let changes = self.changes();
        self.changes_seen.swap(changes, Ordering::SeqCst) != changes
    }

    /// How many changes there have been.
    pub(super) fn changes(&self) -> u64 {
        self.changes.load(Ordering::SeqCst)
    }

    pub(super) fn begin_commit(&self) {
        self.uncommitted.store(false, Ordering::SeqCst);
        let postponed = std::mem::take(&mut *self.postponed.lock());
        for (node, range) in postponed {
            self.drop_pages(node, range.start, Some(range.end));
        }
    }

    /// Reports mapped pages that were refused. The kernel does not offer them again, and their
    /// writer may have gone.
    pub(super) fn lose_pages(&self, node: INodeNo, errno: Errno) {
        let cause = io::Error::from_raw_os_error(errno.code());
        let what = format!("mapped pages of inode {} could not be written: {cause}", node.0);
        self.shared.log.lose(&what);
    }

    /// The value of [`LOSS_ATTRIBUTE`], if that is what is asked for and there is one.
    pub(super) fn loss_attribute(&self, node: INodeNo, name: &OsStr) -> Option<Vec<u8>> {
        let loss = self.shared.log.loss.get()?;
        (node == INodeNo::ROOT && name == LOSS_ATTRIBUTE).then(|| loss.clone().into_bytes())
    }

    /// The number for `error`. Reports the errors that a number does not explain.
    pub(super) fn errno(&self, error: &fs::Error) -> Errno {
        if errors::is_worth_logging(error) {
            self.shared.problem(error);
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

    /// Leaves [`drop_pages`](Self::drop_pages) to the next commit, for want of a thread.
    pub(super) fn drop_pages_later(&self, node: INodeNo, range: Range<u64>) {
        self.postponed.lock().push((node, range));
        self.note_change();
    }

    fn invalidate(&self, node: INodeNo, offset: i64, length: i64) {
        // It fails only if the kernel no longer knows the node, or the mount.
        let _ = self.notifier.get().map(|notifier| notifier.inval_inode(node, offset, length));
    }

    /// Collects the changes that the kernel holds back, which are those made through mappings.
    pub(crate) fn write_back_mappings(&self) {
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
