//! The record of a hotzone's old ciphertext, and getting that ciphertext back from it.

use sectorlock_block::BlockDevice;
use sectorlock_integrity::sha256_of_sectors;

use super::State;
use super::ciphers::Ciphers;
use crate::crypt::Segment;
use crate::hash::Hash;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(in crate::luks) enum Resilience {
    /// A hash of each block. `spelling` is the header's name for it.
    Checksum { hash: Hash, spelling: String, block_size: usize },
    /// A copy.
    Journal,
    /// No record, and so no hotzone in the header. We never write in this way.
    None,
}

impl Resilience {
    /// Checksums, unless a torn sector would have lost what no search can bring back.
    pub(super) fn for_change(old: &Segment, new: &Segment) -> Result<Self> {
        for segment in [old, new] {
            if segment.spec()?.is_wide_block() && segment.sector_size > 512 {
                return Ok(Self::Journal);
            }
        }
        // cryptsetup recovers by whole blocks, so they must be whole sectors, and are best no more.
        let (hash, block_size) = (Hash::Sha256, old.sector_size.max(new.sector_size));
        Ok(Self::Checksum { hash, spelling: hash.name().to_owned(), block_size })
    }

    pub(in crate::luks) fn name(&self) -> &'static str {
        match self {
            Self::Checksum { .. } => "checksum",
            Self::Journal => "journal",
            Self::None => "none",
        }
    }

    /// The bytes of record for `length` bytes of hotzone.
    pub(in crate::luks) fn record_size(&self, length: u64) -> u64 {
        match self {
            Self::Checksum { hash, block_size, .. } => {
                length / *block_size as u64 * hash.size() as u64
            }
            Self::Journal | Self::None => length,
        }
    }

    pub(super) fn record(&self, old: &[u8], record: &mut [u8]) {
        match *self {
            Self::Checksum { hash: Hash::Sha256, block_size, .. } => {
                sha256_of_sectors(old, block_size, record.as_chunks_mut().0);
            }
            Self::Checksum { hash, block_size, .. } => {
                let pairs = old.chunks(block_size).zip(record.chunks_mut(hash.size()));
                pairs.for_each(|(block, checksum)| hash.digest(&[block], checksum));
            }
            Self::Journal | Self::None => record.copy_from_slice(old),
        }
    }
}

impl State {
    /// The hotzone is recorded and recovered in blocks of this size.
    pub(in crate::luks) fn block_size(&self) -> u64 {
        match self.resilience {
            Resilience::Checksum { block_size, .. } => block_size as u64,
            Resilience::Journal | Resilience::None => self.unit(),
        }
    }

    /// Reads whole blocks of the hotzone as they were before it was written to.
    pub(super) fn read_old(
        &self,
        (header, data): (&dyn BlockDevice, &dyn BlockDevice),
        ciphers: &Ciphers,
        offset: u64,
        buffer: &mut [u8],
        passes_damage: bool,
    ) -> Result<()> {
        let place = self.area.start + self.resilience.record_size(offset - self.hotzone.start);
        let Resilience::Checksum { hash, block_size, .. } = self.resilience else {
            return Ok(header.read_at(place, buffer)?);
        };
        let mut checksums = vec![0; self.resilience.record_size(buffer.len() as u64) as usize];
        header.read_at(place, &mut checksums)?;
        data.read_at(self.old.segment.offset + offset, buffer)?;
        let blocks = (offset..).step_by(block_size).zip(buffer.chunks_mut(block_size));
        for ((offset, block), expected) in blocks.zip(checksums.chunks(hash.size())) {
            let is_old = |block: &[u8]| {
                let checksum = &mut [0; Hash::MAX_SIZE][..hash.size()];
                hash.digest(&[block], checksum);
                checksum == expected
            };
            if !ciphers.revert(offset, block, &is_old)? && !passes_damage {
                return Err(Error::UnmatchedSector { offset });
            }
        }
        Ok(())
    }
}
