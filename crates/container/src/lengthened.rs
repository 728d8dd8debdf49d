//! A device that has lost its end, shown at its former size.

use std::sync::Arc;

use crate::block::{BlockDevice, Error, Result};

/// Lets a volume or a filesystem open. What is missing fails to read, and is never made up.
pub(crate) struct Lengthened {
    device: Arc<dyn BlockDevice>,
    size: u64,
}

impl Lengthened {
    pub(crate) fn to(size: u64, device: Arc<dyn BlockDevice>) -> Arc<dyn BlockDevice> {
        let size = size.checked_next_multiple_of(device.sector_size() as u64).unwrap_or(0);
        Arc::new(Self { size: size.max(device.size()), device })
    }
}

impl BlockDevice for Lengthened {
    fn size(&self) -> u64 {
        self.size
    }

    fn sector_size(&self) -> usize {
        self.device.sector_size()
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.device.read_at(offset, buffer)
    }

    fn write_at(&self, _offset: u64, _data: &[u8]) -> Result<()> {
        Err(Error::ReadOnly)
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }
}
