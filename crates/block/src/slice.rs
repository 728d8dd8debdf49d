use std::ops::Range;

use crate::{BlockDevice, Result, check_read, check_write};

/// A part of a device, such as a partition. No request reaches outside it, and it keeps its size.
///
/// ```
/// use sectorlock_block::{BlockDevice, MemoryDevice, Slice};
///
/// let disk = MemoryDevice::new(4 << 20);
/// let partition = Slice::new(&disk, 1 << 20..2 << 20)?;
/// partition.write_at(0, &[7; 512])?;
/// assert!(partition.write_at(1 << 20, &[7; 512]).is_err());
/// assert!(Slice::new(&disk, 3 << 20..5 << 20).is_err());
///
/// let mut sector = [0; 512];
/// disk.read_at(1 << 20, &mut sector)?;
/// assert_eq!(sector, [7; 512]);
/// # Ok::<(), sectorlock_block::Error>(())
/// ```
#[derive(Debug)]
pub struct Slice<D> {
    device: D,
    start: u64,
    size: u64,
}

impl<D: BlockDevice> Slice<D> {
    /// The bytes of `device` in `range`.
    ///
    /// # Errors
    /// If that is not whole sectors, or reaches past the end.
    pub fn new(device: D, range: Range<u64>) -> Result<Self> {
        let (start, size) = (range.start, range.end.saturating_sub(range.start));
        check_read(&device, start, size).map(|()| Self { device, start, size })
    }
}

impl<D: BlockDevice> BlockDevice for Slice<D> {
    fn size(&self) -> u64 {
        self.size
    }

    fn sector_size(&self) -> usize {
        self.device.sector_size()
    }

    fn is_read_only(&self) -> bool {
        self.device.is_read_only()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        self.device.read_at(self.start + offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        check_write(self, offset, data.len() as u64)?;
        self.device.write_at(self.start + offset, data)
    }

    fn flush(&self) -> Result<()> {
        self.device.flush()
    }

    fn discard(&self, offset: u64, length: u64) -> Result<()> {
        check_write(self, offset, length)?;
        self.device.discard(self.start + offset, length)
    }
}
