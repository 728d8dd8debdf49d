use std::ops::Range;

use parking_lot::RwLock;

use crate::{BlockDevice, Result, check_read, check_write};

/// Serves requests at any offset and length, from a device that needs whole sectors.
///
/// Part of a sector is written by reading, patching and rewriting it. A lock keeps that apart from
/// other requests, so threads may write different bytes of one sector.
#[derive(Debug)]
pub struct Unaligned<D> {
    device: D,
    patching: RwLock<()>,
}

impl<D: BlockDevice> Unaligned<D> {
    /// Wraps `device`, which must not be written in any other way meanwhile.
    pub fn new(device: D) -> Self {
        Self { device, patching: RwLock::new(()) }
    }

    /// The device underneath.
    pub fn get_ref(&self) -> &D {
        &self.device
    }

    /// Gives the device back.
    pub fn into_inner(self) -> D {
        self.device
    }

    /// Splits a request into a partial head, whole sectors and a partial tail. Any may be empty.
    fn split(&self, offset: u64, length: usize) -> [Range<usize>; 3] {
        let sector = self.device.sector_size();
        let head = ((offset.next_multiple_of(sector as u64) - offset) as usize).min(length);
        let body_end = length - (length - head) % sector;
        [0..head, head..body_end, body_end..length]
    }

    /// Reads the sector around `offset`, and gives the offset's place in it.
    fn read_around(&self, offset: u64) -> Result<(Vec<u8>, usize)> {
        let mut sector = vec![0; self.device.sector_size()];
        let place = offset % sector.len() as u64;
        self.device.read_at(offset - place, &mut sector)?;
        Ok((sector, place as usize))
    }
}

impl<D: BlockDevice> BlockDevice for Unaligned<D> {
    fn size(&self) -> u64 {
        let size = self.device.size();
        size - size % self.device.sector_size() as u64
    }

    fn sector_size(&self) -> usize {
        1
    }

    fn is_read_only(&self) -> bool {
        self.device.is_read_only()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        let [head, body, tail] = self.split(offset, buffer.len());
        let _shared = self.patching.read();
        for part in [head, tail].into_iter().filter(|part| !part.is_empty()) {
            let (sector, place) = self.read_around(offset + part.start as u64)?;
            buffer[part.clone()].copy_from_slice(&sector[place..][..part.len()]);
        }
        if body.is_empty() {
            return Ok(());
        }
        self.device.read_at(offset + body.start as u64, &mut buffer[body])
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        check_write(self, offset, data.len() as u64)?;
        let [head, body, tail] = self.split(offset, data.len());
        for part in [head, tail].into_iter().filter(|part| !part.is_empty()) {
            let position = offset + part.start as u64;
            let _exclusive = self.patching.write();
            let (mut sector, place) = self.read_around(position)?;
            sector[place..][..part.len()].copy_from_slice(&data[part]);
            self.device.write_at(position - place as u64, &sector)?;
        }
        if body.is_empty() {
            return Ok(());
        }
        let _shared = self.patching.read();
        self.device.write_at(offset + body.start as u64, &data[body])
    }

    fn lock_header(&self) -> Result<crate::HeaderGuard> {
        self.device.lock_header()
    }

    fn flush(&self) -> Result<()> {
        self.device.flush()
    }

    fn resize(&self, size: u64) -> Result<()> {
        self.device.resize(size)
    }

    /// Discards the whole sectors inside the range, and leaves the partial ones.
    fn discard(&self, offset: u64, length: u64) -> Result<()> {
        check_write(self, offset, length)?;
        let sector = self.device.sector_size() as u64;
        let (start, end) = (offset.next_multiple_of(sector), (offset + length) / sector * sector);
        if start >= end {
            return Ok(());
        }
        self.device.discard(start, end - start)
    }
}
