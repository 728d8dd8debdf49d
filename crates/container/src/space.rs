//! Getting room for a container from its host or its device.
#![cfg_attr(not(unix), allow(unused_variables))]

use crate::{Allocation, OnProgress, Result, Storage, stream};

impl Storage {
    /// Refuses a `size` that is known to be out of reach.
    pub(crate) fn require_room(&self, size: u64, allocation: Allocation) -> Result<()> {
        #[cfg(unix)]
        if let Some(file) = self.file.as_ref().filter(|_| size > self.device().size()) {
            return file.require_room(size, allocation);
        }
        Ok(())
    }

    /// Brings it up to `size` bytes.
    pub(crate) fn enlarge(
        &self,
        size: u64,
        allocation: Allocation,
        progress: OnProgress<'_>,
    ) -> Result<()> {
        let (device, old_size) = (self.device(), self.device().size());
        if size <= old_size {
            return Ok(());
        }
        let result = self.extend(size, allocation, progress).and_then(|()| match allocation {
            Allocation::Fill => stream::fill_randomly(device, old_size..size, progress),
            _ => Ok(()),
        });
        // Give a full host its space back.
        result.inspect_err(|_| drop(device.resize(old_size)))
    }

    /// For [`Allocation::Fill`], the caller goes on to write all of the new space.
    pub(crate) fn extend(
        &self,
        size: u64,
        allocation: Allocation,
        progress: OnProgress<'_>,
    ) -> Result<()> {
        #[cfg(unix)]
        if let Some(file) = &self.file {
            return file.extend(size, allocation, progress);
        }
        Ok(self.device().resize(size)?)
    }

    pub(crate) fn is_sparse(&self) -> bool {
        #[cfg(unix)]
        if let Some(file) = &self.file {
            return file.is_sparse();
        }
        false
    }
}
