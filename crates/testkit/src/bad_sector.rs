use std::io;
use std::ops::Range;

use sectorlock_block::{BlockDevice, Error, Operation, Result};

/// A disk on which a range of bytes cannot be read.
pub struct BadSectorDevice<D>(pub D, pub Range<u64>);

impl<D: BlockDevice> BlockDevice for BadSectorDevice<D> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn sector_size(&self) -> usize {
        self.0.sector_size()
    }

    fn is_read_only(&self) -> bool {
        self.0.is_read_only()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        if offset < self.1.end && self.1.start < offset + buffer.len() as u64 {
            let first = offset.max(self.1.start);
            return Err(Error::io(Operation::Read, first, io::Error::other("a bad sector")));
        }
        self.0.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.0.write_at(offset, data)
    }

    fn flush(&self) -> Result<()> {
        self.0.flush()
    }
}
