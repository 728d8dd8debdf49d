use sectorlock_block::{BlockDevice, Unaligned};

use crate::geometry::Geometry;
use crate::{Error, Result, SectorAuthenticator, superblock};

/// Where a volume's sectors, tags and journal lie. Sizes and offsets are in bytes.
///
/// It comes from a device, or from [`FormatOptions::plan`](crate::FormatOptions::plan).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) geometry: Geometry,
    pub(crate) size: u64,
    pub(crate) salt: Option<[u8; 16]>,
}

impl Layout {
    /// Reads the superblock at `offset`.
    ///
    /// # Errors
    /// If it is missing, damaged or uses a feature that we lack, or the device fails.
    pub fn read(device: &dyn BlockDevice, offset: u64) -> Result<Self> {
        superblock::read(&Unaligned::new(device), offset)
    }

    /// The size of the data.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The size of what one tag protects.
    pub fn sector_size(&self) -> usize {
        self.geometry.block_size
    }

    /// The size of a tag, with its IV if that is stored.
    pub fn tag_size(&self) -> usize {
        self.geometry.tag_size
    }

    /// The size of the journal.
    pub fn journal_size(&self) -> u64 {
        self.geometry.journal_size()
    }

    /// The share, from 0 to 1, that tags take of the space after the journal.
    pub fn overhead(&self) -> f64 {
        let tags = self.geometry.tag_run() as f64;
        tags / (tags + self.geometry.data_run as f64)
    }

    /// Where on the device the sector that holds byte `offset` of the data begins.
    pub fn data_offset(&self, offset: u64) -> u64 {
        self.geometry.data_offset(self.block_at(offset))
    }

    /// Where on the device that sector's tag begins.
    pub fn tag_offset(&self, offset: u64) -> u64 {
        self.geometry.tag_offset(self.block_at(offset))
    }

    /// The size that the data could grow to on a device of `device_size` bytes.
    pub fn capacity(&self, device_size: u64) -> u64 {
        self.geometry.capacity(device_size)
    }

    /// The least device that holds the volume.
    pub fn device_size(&self) -> u64 {
        self.geometry.device_size(self.size).unwrap_or(u64::MAX)
    }

    /// Offsets past the end count as the end, so that no sum can overflow.
    fn block_at(&self, offset: u64) -> u64 {
        offset.min(self.size - 1) / self.sector_size() as u64
    }

    pub(crate) fn check(&self, device_size: u64, tags: &dyn SectorAuthenticator) -> Result<()> {
        let (stored, made) = (self.tag_size(), tags.tag_size());
        if stored != made {
            return Err(Error::invalid(format!(
                "the volume has tags of {stored} bytes, and the algorithm's have {made}"
            )));
        }
        if device_size < self.device_size() {
            return Err(Error::Truncated { size: device_size, needed: self.device_size() });
        }
        Ok(())
    }
}
