//! A device as it would be once its journal is replayed.

use std::collections::BTreeMap;
use std::sync::Arc;

use sectorlock_block::{BlockDevice, Error, Result, Unaligned, check_read};

use super::records::{self, write_be};
use super::scan::LoggedCopy;
use crate::store::disk::Disk;

pub(crate) struct Overlay {
    device: Unaligned<Arc<dyn BlockDevice>>,
    block_size: u64,
    copies: BTreeMap<u64, LoggedCopy>,
}

impl Overlay {
    pub(crate) fn new(
        device: Arc<dyn BlockDevice>,
        block_size: u64,
        copies: BTreeMap<u64, LoggedCopy>,
    ) -> Self {
        Self { device: Unaligned::new(device), block_size, copies }
    }

    /// Writes every copy home, and flushes. The log is untouched, so this can be done again.
    pub(crate) fn replay(&self, disk: &Disk) -> crate::Result<()> {
        // A program that was killed may have left its last commit block unflushed.
        disk.device().flush()?;
        let mut block = vec![0; self.block_size as usize];
        for (&home, &copy) in &self.copies {
            self.read_copy(copy, &mut block)?;
            super::writer::write_home(disk, &[(home, &block)])?;
        }
        disk.flush()
    }

    fn read_copy(&self, copy: LoggedCopy, block: &mut [u8]) -> Result<()> {
        self.device.read_at(copy.block * self.block_size, block)?;
        if copy.escaped {
            write_be(block, 0, records::MAGIC);
        }
        Ok(())
    }
}

impl BlockDevice for Overlay {
    fn size(&self) -> u64 {
        self.device.size() / self.block_size * self.block_size
    }

    fn sector_size(&self) -> usize {
        self.block_size as usize
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        let (first, size) = (offset / self.block_size, self.block_size as usize);
        // A block that has a copy in the log is never read in place: it may be torn, and fail
        // authentication.
        let mut done = 0;
        for (&home, &copy) in self.copies.range(first..first + (buffer.len() / size) as u64) {
            let start = (home - first) as usize * size;
            self.device.read_at(offset + done as u64, &mut buffer[done..start])?;
            done = start + size;
            self.read_copy(copy, &mut buffer[start..done])?;
        }
        self.device.read_at(offset + done as u64, &mut buffer[done..])
    }

    fn write_at(&self, _offset: u64, _data: &[u8]) -> Result<()> {
        Err(Error::ReadOnly)
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }
}
