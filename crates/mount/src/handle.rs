//! What other threads know of a mount, and may ask of it.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use sectorlock_container::{Resizer, block, fs};

use crate::error_log::ErrorLog;
use crate::sync_option::SyncOption;

/// How a mount is doing, or how it ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Where the container was last seen, if it is a file. It follows renames.
    pub container: Option<PathBuf>,
    /// How it was mounted, whatever the kernel has been told since.
    pub read_only: bool,
    /// It has stopped serving, and is closing the container or has closed it.
    pub closing: bool,
    /// Why it has turned read-only, or could not be closed.
    pub failure: Option<String>,
    /// The first write-back that was lost.
    pub loss: Option<String>,
    /// Damage and other errors that it has met and survived, up to a hundred.
    pub problems: Vec<String>,
}

/// Watches and steers a mount from any thread. Only [`resize`](Self::resize) waits for the
/// container, and a handle does not keep it open.
#[derive(Clone, Debug)]
pub struct Handle(pub(crate) Arc<Shared>);

impl Handle {
    /// How the mount is doing. It still answers after the end.
    pub fn status(&self) -> Status {
        let Shared { log, file, read_only, closing, .. } = &*self.0;
        Status {
            container: file.lock().clone(),
            read_only: *read_only,
            closing: closing.load(Ordering::Relaxed),
            failure: log.failure.get().cloned(),
            loss: log.loss.get().cloned(),
            problems: log.messages.lock().clone(),
        }
    }

    /// Has the mount remove itself, busy or not, and close the container.
    pub fn stop(&self) {
        self.0.send(Event::Stop);
    }

    /// Has it close the container, after someone else has [detached](crate::table::Entry::detach)
    /// it. Otherwise a busy mount lives on out of sight.
    pub fn close(&self) {
        self.0.send(Event::Unmounted);
    }

    /// Has it collect the pages that were changed through mappings, and then call `done`. If the
    /// mount ends first, `done` is called then.
    pub fn write_back(&self, done: impl FnOnce() + Send + 'static) {
        self.0.send(Event::WriteBack(CallOnDrop(Some(Box::new(done)))));
    }

    /// Runs `work`, which may grow or trim the container. Closing fails the work, and waits for it.
    ///
    /// `None` unless it serves a container's files, for writing.
    pub fn resize<T>(&self, work: impl FnOnce(&Resizer) -> T) -> Option<T> {
        self.0.resizer.read().as_ref().map(work)
    }

    /// Turns on [`dirsync`](crate::MountOptions::with_dirsync), which a remount cannot.
    pub fn set_dirsync(&self) {
        self.0.dirsync.store(true, Ordering::SeqCst);
    }
}

pub(crate) enum Event {
    WriteBack(CallOnDrop),
    /// There is something to commit.
    Changed,
    /// The kernel sends no more requests.
    Ended,
    /// The mount has left the mount table. It may live on out of sight.
    Unmounted,
    /// We must take it out ourselves, busy or not.
    Stop,
}

/// So that a callback is called even if its event is never received.
pub(crate) struct CallOnDrop(Option<Box<dyn FnOnce() + Send>>);

impl Drop for CallOnDrop {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|call| call());
    }
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) events: Sender<Event>,
    pub(crate) log: ErrorLog,
    pub(crate) closing: AtomicBool,
    pub(crate) dirsync: AtomicBool,
    pub(crate) sync: OnceLock<SyncOption>,
    pub(crate) file: Mutex<Option<PathBuf>>,
    pub(crate) resizer: RwLock<Option<Resizer>>,
    pub(crate) sector_size: u64,
    pub(crate) read_only: bool,
}

impl Shared {
    pub(crate) fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }

    /// Logs a failure that its error number cannot convey.
    pub(crate) fn problem(&self, error: &fs::Error) {
        match error {
            fs::Error::Failed(reason) => self.log.fail(reason.clone()),
            fs::Error::Device(block::Error::Authentication { offset }) => {
                let sector = offset / self.sector_size;
                let message =
                    format!("sector {sector} (payload byte {offset}) failed authentication");
                self.log.report(message);
            }
            other => self.log.report(other.to_string()),
        }
    }

    /// The kernel has let go of the mount, and every request is answered.
    pub(crate) fn ended(&self, outcome: io::Result<()>) {
        self.closing.store(true, Ordering::Relaxed);
        if let Err(error) = outcome {
            self.log.report(format!("the connection to the kernel failed: {error}"));
        }
        self.send(Event::Ended);
    }

    /// Whether a change to names or attributes must be durable before it is acknowledged. The
    /// kernel leaves the `sync` and `dirsync` options to us, except for writes.
    pub(crate) fn wants_each_change_committed(&self) -> bool {
        self.dirsync.load(Ordering::SeqCst) || self.sync.get().is_none_or(SyncOption::is_set)
    }
}
