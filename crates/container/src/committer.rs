//! Commits a filesystem's changes in the background.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::fs::Filesystem;

/// This leaves two of the promised five seconds for the commit itself.
const INTERVAL: Duration = Duration::from_secs(3);

/// A thread that has ended by the time this is dropped.
pub(crate) struct Committer {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Committer {
    /// `None` if the filesystem takes no changes, or no thread can be had.
    pub(crate) fn start(filesystem: &Arc<dyn Filesystem>) -> Option<Self> {
        if filesystem.read_only_reason().is_some() {
            return None;
        }
        let (filesystem, (stop, stopped)) = (filesystem.clone(), mpsc::channel());
        let commit = move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // A failure stops the filesystem, so the next change, sync or close reports it.
                let _ = filesystem.sync();
            }
        };
        let thread = thread::Builder::new().name("commit".into()).spawn(commit).ok()?;
        Some(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
