//! The plaintext of a length-preserving cipher, as a block device.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use sectorlock_block::{BlockDevice, Error, Operation, Result, Unaligned, check_read, check_write};

use super::{SectorCrypt, Segment};

/// A long request moves in pieces of this size, so that the cipher and the copy to or from the
/// device meet in the processor's cache. From 256 KiB to here the speed measured the same, and
/// network filesystems prefer few writes.
const PIECE: usize = 1 << 20;
const PAGE: usize = 4096;

thread_local! {
    /// Ciphertext on its way to the device. It grows to a piece at most, and is reused.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(super) struct CryptDevice {
    device: Box<dyn BlockDevice>,
    crypt: SectorCrypt,
    offset: u64,
    size: AtomicU64,
    /// [`PIECE`] in whole sectors.
    piece: usize,
    resizable: bool,
    read_only: bool,
}

impl CryptDevice {
    pub(super) fn new(
        mut device: Box<dyn BlockDevice>,
        crypt: SectorCrypt,
        segment: &Segment,
        read_only: bool,
    ) -> Self {
        let &Segment { offset, size, sector_size, .. } = segment;
        let alignment = device.sector_size();
        if !offset.is_multiple_of(alignment as u64) || !sector_size.is_multiple_of(alignment) {
            device = Box::new(Unaligned::new(device));
        }
        let room = size.unwrap_or(device.size().saturating_sub(offset));
        Self {
            device,
            crypt,
            offset,
            size: AtomicU64::new(room - room % sector_size as u64),
            piece: PIECE.next_multiple_of(sector_size),
            resizable: size.is_none(),
            read_only,
        }
    }

    fn sector_at(&self, offset: u64) -> u64 {
        offset / self.sector_size() as u64
    }

    fn write_through(&self, scratch: &mut Vec<u8>, offset: u64, data: &[u8]) -> Result<()> {
        let needed = data.len().min(self.piece) + PAGE;
        if scratch.len() < needed {
            *scratch = vec![0; needed];
        }
        // Wide stores and the kernel's copy both run faster from the start of a page.
        let padding = scratch.as_ptr().addr().wrapping_neg() % PAGE;
        for (offset, piece) in (offset..).step_by(self.piece).zip(data.chunks(self.piece)) {
            let ciphertext = &mut scratch[padding..][..piece.len()];
            self.crypt
                .encrypt_to(self.sector_at(offset), piece, ciphertext)
                .map_err(|error| Error::io(Operation::Write, offset, io::Error::other(error)))?;
            self.device.write_at(self.offset + offset, ciphertext)?;
        }
        Ok(())
    }
}

impl BlockDevice for CryptDevice {
    fn size(&self) -> u64 {
        self.size.load(Ordering::Acquire)
    }

    fn sector_size(&self) -> usize {
        self.crypt.sector_size
    }

    fn is_read_only(&self) -> bool {
        self.read_only || self.device.is_read_only()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        for (offset, piece) in (offset..).step_by(self.piece).zip(buffer.chunks_mut(self.piece)) {
            self.device.read_at(self.offset + offset, piece)?;
            self.crypt
                .decrypt(self.sector_at(offset), piece)
                .map_err(|error| Error::io(Operation::Read, offset, io::Error::other(error)))?;
        }
        Ok(())
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        check_write(self, offset, data.len() as u64)?;
        // Taken, not borrowed: the device underneath may be another volume. And it is gone already
        // if a destructor writes while the thread ends.
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        let result = self.write_through(&mut scratch, offset, data);
        let _ = SCRATCH.try_with(|cell| cell.set(scratch));
        result
    }

    fn flush(&self) -> Result<()> {
        if self.read_only { Ok(()) } else { self.device.flush() }
    }

    fn resize(&self, size: u64) -> Result<()> {
        check_write(self, 0, 0)?;
        let sector_size = self.sector_size();
        if !size.is_multiple_of(sector_size as u64) {
            return Err(Error::Unaligned { offset: 0, length: size, sector_size });
        }
        if !self.resizable && size != self.size() {
            return Err(Error::Unsupported(Operation::Resize));
        }
        let too_large = || Error::io(Operation::Resize, size, io::ErrorKind::FileTooLarge);
        let end = self.offset.checked_add(size).ok_or_else(too_large)?;
        if size < self.size() || end > self.device.size() {
            self.device.resize(end)?;
        }
        self.size.store(size, Ordering::Release);
        Ok(())
    }

    fn discard(&self, offset: u64, length: u64) -> Result<()> {
        check_write(self, offset, length)?;
        self.device.discard(self.offset + offset, length)
    }
}
