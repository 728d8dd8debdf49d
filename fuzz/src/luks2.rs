//! Getting a mutated LUKS2 header past its checksums.

use sectorlock_block::{BlockDevice, MemoryDevice};
use sha2::{Digest, Sha256};

pub const COPY: u64 = 16 << 10;
pub const JSON: usize = 4096;

/// The copy at `offset`, of the size that it claims.
pub fn copy_at(disk: &MemoryDevice, offset: u64) -> Option<Vec<u8>> {
    let mut copy = vec![0; 512];
    disk.read_at(offset, &mut copy).ok()?;
    let size = u64::from_be_bytes(*copy[8..].first_chunk()?);
    copy.resize((JSON as u64..=8 * COPY).contains(&size).then_some(size as usize)?, 0);
    disk.read_at(offset, &mut copy).ok().map(|()| copy)
}

/// Makes the second copy from the first, so that one mutation changes both.
pub fn mirror(disk: &MemoryDevice) -> Option<()> {
    let mut copy = copy_at(disk, 0)?;
    copy[..4].reverse();
    copy.copy_within(8..16, 256);
    disk.write_at(copy.len() as u64, &copy).ok()
}

pub fn seal(disk: &MemoryDevice, offset: u64) -> Option<()> {
    let mut copy = copy_at(disk, offset)?;
    copy[448..512].fill(0);
    let checksum = Sha256::digest(&copy);
    copy[448..480].copy_from_slice(&checksum);
    disk.write_at(offset, &copy[..512]).ok()
}
