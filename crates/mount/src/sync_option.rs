//! Follows the `sync` option of a mount, which a remount changes without a word to FUSE.

use std::fs::File;
use std::io;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::table;

#[derive(Debug)]
pub(crate) struct SyncOption {
    /// Polling it tells whether the table has changed since the last poll.
    table: File,
    device: String,
    /// Unknown after a change, until the table has been read.
    is_set: Mutex<Option<bool>>,
}

impl SyncOption {
    pub(crate) fn of(device: String) -> io::Result<Self> {
        Ok(Self { table: File::open(table::PATH)?, device, is_set: Mutex::new(None) })
    }

    /// It is right as soon as a remount has returned, and usually costs one system call.
    pub(crate) fn is_set(&self) -> bool {
        let mut is_set = self.is_set.lock();
        let mut changes = [PollFd::new(&self.table, PollFlags::PRI)];
        if is_set.is_none() || poll(&mut changes, Some(&Timespec::default())) != Ok(0) {
            let before = *is_set;
            *is_set = table::read().ok().map(|entries| {
                // A mount that has left the table keeps its options.
                let ours = entries.iter().find(|entry| entry.device == self.device);
                ours.map_or(before == Some(true), |entry| entry.has_option("sync"))
            });
        }
        is_set.unwrap_or(true)
    }
}
