//! A file's lock, which is given up when its container closes and taken again by any later use.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use super::lock::lock;
use crate::error::OnHost;
use crate::{Error, Result};

/// The size and the time of the last change, which no program can set.
type Stamp = (u64, i64, i64);

/// Holds the file's stamp while the lock is given up.
#[derive(Default)]
pub(super) struct Lease(RwLock<Option<Stamp>>);

impl Lease {
    /// With `is_exact`, it first waits until any change would get a later time.
    pub(super) fn release(&self, file: &File, is_exact: bool) {
        let mut released = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let Ok(now @ (_, _, nanoseconds)) = stamp(file) else { return };
        if is_exact {
            // FAT counts in two seconds. Finer times still advance only with the kernel's tick.
            std::thread::sleep(Duration::from_millis(if nanoseconds == 0 { 2000 } else { 20 }));
        }
        released.get_or_insert(now);
        let _ = file.unlock();
    }

    pub(super) fn is_released(&self) -> bool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).is_some()
    }

    /// Keeps the lock for as long as the guard lives. What was learnt of the file would be wrong
    /// after a change by someone else, so that is refused.
    pub(super) fn hold(
        &self,
        file: &File,
        exclusive: bool,
        path: &Path,
    ) -> Result<RwLockReadGuard<'_, Option<Stamp>>> {
        loop {
            match self.0.read().unwrap_or_else(PoisonError::into_inner) {
                held if held.is_none() => return Ok(held),
                _ => {}
            }
            let mut released = self.0.write().unwrap_or_else(PoisonError::into_inner);
            let Some(then) = *released else { continue };
            lock(file, exclusive, path)?;
            if stamp(file).on_host("examine", path)? != then {
                let _ = file.unlock();
                return Err(Error::Replaced { path: path.to_owned() });
            }
            *released = None;
        }
    }
}

fn stamp(file: &File) -> std::io::Result<Stamp> {
    file.metadata().map(|found| (found.len(), found.ctime(), found.ctime_nsec()))
}
