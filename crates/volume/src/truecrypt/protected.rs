//! An outer volume that keeps writes away from the hidden one.

use std::io;
use std::ops::Range;

use sectorlock_block::{BlockDevice, Error, Operation, Result};

pub(super) struct Protecting {
    pub(super) outer: Box<dyn BlockDevice>,
    /// In the outer volume's offsets.
    pub(super) hidden: Range<u64>,
}

impl Protecting {
    fn check(&self, operation: Operation, offset: u64, length: u64) -> Result<()> {
        if offset.max(self.hidden.start) < offset.saturating_add(length).min(self.hidden.end) {
            let cause = "it would overwrite the hidden volume, which is protected";
            return Err(Error::io(operation, offset, io::Error::other(cause)));
        }
        Ok(())
    }
}

impl BlockDevice for Protecting {
    fn size(&self) -> u64 {
        self.outer.size()
    }

    fn sector_size(&self) -> usize {
        self.outer.sector_size()
    }

    fn is_read_only(&self) -> bool {
        self.outer.is_read_only()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.outer.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.check(Operation::Write, offset, data.len() as u64)?;
        self.outer.write_at(offset, data)
    }

    fn flush(&self) -> Result<()> {
        self.outer.flush()
    }

    fn discard(&self, offset: u64, length: u64) -> Result<()> {
        self.check(Operation::Discard, offset, length)?;
        self.outer.discard(offset, length)
    }
}
