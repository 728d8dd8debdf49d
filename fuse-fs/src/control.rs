//! Waiting for a mount that has left its folder, but still commits.
//!
//! `fusermount3 -u`, `umount` and `kill` all return before the container is free.

use std::path::Path;
use std::time::{Duration, Instant};

use sectorlock_container::{Error, OpenOptions, Storage};
pub(crate) use sectorlock_mount::control::{Closed, Daemon, Listener, Report, daemons_holding};

use crate::progress::with_spinner;

/// A mount that takes longer to close is held up by its host.
const TIMEOUT: Duration = Duration::from_secs(60);

/// As [`Storage::open`], which itself waits a second for the lock.
pub(crate) fn open_when_closed(file: &Path, options: &OpenOptions) -> Result<Storage, Error> {
    let start = Instant::now();
    let mut opened = Storage::open(file, options);
    while matches!(opened, Err(Error::InUse { .. })) && start.elapsed() < TIMEOUT {
        if !daemons_holding(file).iter().any(|daemon| daemon.report.closing) {
            // It may have finished between our last try and that question.
            let is_free = sectorlock_container::holders(file).is_empty();
            return if is_free { Storage::open(file, options) } else { opened };
        }
        opened =
            with_spinner("waiting for its last mount to close", || Storage::open(file, options));
    }
    opened
}
