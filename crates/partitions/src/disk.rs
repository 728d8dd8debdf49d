use std::ops::Range;

use crate::Result;
use crate::block::BlockDevice;

pub(crate) const SECTOR_SIZES: [usize; 4] = [512, 1024, 2048, 4096];

/// A device that takes any request, addressed in the sectors that a table counts in.
#[derive(Clone, Copy)]
pub(crate) struct Disk<'a> {
    pub(crate) device: &'a dyn BlockDevice,
    pub(crate) sector_size: u64,
}

impl Disk<'_> {
    pub(crate) fn sector_count(self) -> u64 {
        self.device.size() / self.sector_size
    }

    /// `length` bytes from the start of a sector, if the device reaches that far.
    pub(crate) fn read(self, sector: u64, length: usize) -> Result<Option<Vec<u8>>> {
        let offset = sector.saturating_mul(self.sector_size);
        if offset.checked_add(length as u64).is_none_or(|end| end > self.device.size()) {
            return Ok(None);
        }
        let mut bytes = vec![0; length];
        self.device.read_at(offset, &mut bytes)?;
        Ok(Some(bytes))
    }

    pub(crate) fn bytes(self, sectors: Range<u64>) -> Option<Range<u64>> {
        let offset = |sector: u64| sector.checked_mul(self.sector_size);
        Some(offset(sectors.start)?..offset(sectors.end)?).filter(|range| !range.is_empty())
    }
}
