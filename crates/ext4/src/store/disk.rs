//! The device, with the rule that nothing is written after a failure.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use sectorlock_block::{BlockDevice, Unaligned};

use super::write_count::WriteCount;
use crate::{Error, Result};

pub(crate) struct Disk {
    device: Unaligned<Arc<dyn BlockDevice>>,
    failure: OnceLock<String>,
    unflushed: AtomicBool,
    pub(crate) count: WriteCount,
}

impl Disk {
    pub(crate) fn new(device: Arc<dyn BlockDevice>) -> Self {
        Self {
            device: Unaligned::new(device),
            failure: OnceLock::new(),
            unflushed: false.into(),
            count: WriteCount::default(),
        }
    }

    pub(crate) fn device(&self) -> &dyn BlockDevice {
        self.device.get_ref()
    }

    pub(crate) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        Ok(self.device.read_at(offset, buffer)?)
    }

    pub(crate) fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.change(|| {
            self.count.add(self.whole_sectors(offset, data.len() as u64));
            self.device.write_at(offset, data)
        })?;
        self.unflushed.store(true, Ordering::Release);
        Ok(())
    }

    pub(crate) fn write_zeros(&self, blocks: Range<u64>, block_size: u64) -> Result<()> {
        const BLOCKS_PER_WRITE: u64 = 256;
        let bytes_from =
            |block: u64| ((blocks.end - block).min(BLOCKS_PER_WRITE) * block_size) as usize;
        let zeros = vec![0; bytes_from(blocks.start)];
        (blocks.clone().step_by(BLOCKS_PER_WRITE as usize))
            .try_for_each(|block| self.write(block * block_size, &zeros[..bytes_from(block)]))
    }

    /// How many bytes the device takes for a write of `length` bytes at `offset`.
    pub(crate) fn whole_sectors(&self, offset: u64, length: u64) -> u64 {
        let sector = self.device().sector_size() as u64;
        (offset % sector + length).next_multiple_of(sector)
    }

    /// Callers take turns, under the journal's lock: one that finds nothing to flush relies on the
    /// previous flush being over.
    pub(crate) fn flush(&self) -> Result<()> {
        self.change(|| match self.unflushed.swap(false, Ordering::AcqRel) {
            true => self.device.flush(),
            false => Ok(()),
        })
    }

    pub(crate) fn discard(&self, offset: u64, length: u64) -> Result<()> {
        self.change(|| match self.device.discard(offset, length) {
            Err(sectorlock_block::Error::Unsupported(_)) => Ok(()),
            other => other,
        })
    }

    /// Refuses every later write. The first reason is the one that is kept.
    pub(crate) fn fail(&self, reason: &str) {
        self.failure.get_or_init(|| reason.to_owned());
    }

    pub(crate) fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    pub(crate) fn check_healthy(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |reason| Err(Error::Failed(reason.to_owned())))
    }

    fn change(&self, request: impl FnOnce() -> sectorlock_block::Result<()>) -> Result<()> {
        self.check_healthy()?;
        Ok(request().inspect_err(|error| self.fail(&error.to_string()))?)
    }
}
