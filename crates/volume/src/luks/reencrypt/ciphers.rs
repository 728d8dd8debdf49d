//! The old and the new cipher of one payload, and sectors that are partly in each.

use super::State;
use super::unlock::Keys;
use crate::crypt::Segment;
use crate::{Error, Result, SectorCrypt, VolumeKey};

/// The least that a disk writes whole.
const TEAR: usize = 512;

/// Takes offsets in bytes of the payload, since the two sizes of sector may differ.
pub(super) struct Cipher {
    crypt: SectorCrypt,
    pub(super) sector_size: u64,
}

impl Cipher {
    fn new(segment: &Segment, key: &VolumeKey) -> Result<Self> {
        let &Segment { sector_size, numbering, .. } = segment;
        let crypt = SectorCrypt::numbered(&segment.spec()?, key.expose(), sector_size, numbering);
        Ok(Self { crypt: crypt.map_err(Error::blame_header)?, sector_size: sector_size as u64 })
    }

    pub(super) fn decrypt(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        self.crypt.decrypt(offset / self.sector_size, data)
    }

    fn encrypt(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        self.crypt.encrypt(offset / self.sector_size, data)
    }
}

pub(super) struct Ciphers {
    pub(super) old: Cipher,
    pub(super) new: Cipher,
}

impl Ciphers {
    pub(super) fn new(state: &State, keys: &Keys) -> Result<Self> {
        let old = Cipher::new(&state.old.segment, &keys.old)?;
        Ok(Self { old, new: Cipher::new(&state.new.segment, &keys.new)? })
    }

    /// Turns old ciphertext into new.
    pub(super) fn convert(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        self.old.decrypt(offset, data)?;
        self.new.encrypt(offset, data)
    }

    /// Turns `block` back into the old ciphertext that `is_old` knows, and tells whether it could. If
    /// not, the block is turned back as if it were wholly new.
    pub(super) fn revert(
        &self,
        offset: u64,
        block: &mut [u8],
        is_old: &dyn Fn(&[u8]) -> bool,
    ) -> Result<bool> {
        if is_old(block) {
            return Ok(true);
        }
        let found = block.to_vec();
        self.new.decrypt(offset, block)?;
        self.old.encrypt(offset, block)?;
        if is_old(block) {
            return Ok(true);
        }
        let old = self.untear(offset, &found, &mut vec![0; found.len()], 0, is_old)?;
        Ok(old.map(|old| block.copy_from_slice(&old)).is_some())
    }

    /// Finds the old ciphertext of a block in which each 512 bytes are either old or new, by trying
    /// all 256 mixtures at most. The first `known` bytes of `plain` are the guess so far.
    ///
    /// In XTS, LRW and CBC no plaintext depends on later ciphertext. CBC needs the ciphertext before
    /// it under the same key, which may have been overwritten, and is made again from the guess.
    fn untear(
        &self,
        offset: u64,
        found: &[u8],
        plain: &mut [u8],
        known: usize,
        is_old: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Option<Vec<u8>>> {
        let mut block = plain.to_vec();
        if known == found.len() {
            self.old.encrypt(offset, &mut block)?;
            return Ok(is_old(&block).then_some(block));
        }
        let piece = known..known + TEAR;
        for cipher in [&self.new, &self.old] {
            block.copy_from_slice(plain);
            cipher.encrypt(offset, &mut block)?;
            block[piece.clone()].copy_from_slice(&found[piece.clone()]);
            cipher.decrypt(offset, &mut block)?;
            plain[piece.clone()].copy_from_slice(&block[piece.clone()]);
            if let Some(old) = self.untear(offset, found, plain, piece.end, is_old)? {
                return Ok(Some(old));
            }
        }
        Ok(None)
    }
}
