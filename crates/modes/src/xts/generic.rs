use core::fmt;

use cipher::consts::U16;
use cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};

use super::{BLOCK, UNIT_SIZES, key};
use crate::doubling::double;
use crate::{Direction, Error, Result, Run, SectorCipher, UnitSizes};

/// XTS over any block cipher with 128-bit blocks.
#[derive(Clone)]
pub struct Xts<C> {
    data: C,
    tweak: C,
}

impl<C> Xts<C> {
    /// XTS over two ciphers that are already keyed. Nothing checks that their keys differ.
    pub const fn from_ciphers(data: C, tweak: C) -> Self {
        Self { data, tweak }
    }
}

impl<C: KeyInit> Xts<C> {
    /// Takes the data key followed by the tweak key.
    ///
    /// # Errors
    /// If the cipher takes no key of half that length, or the halves are equal.
    pub fn new(key: &[u8]) -> Result<Self> {
        let xts = Self::new_allowing_equal_halves(key)?;
        key::refuse_equal_halves(key).map(|()| xts)
    }

    /// As [`new`](Self::new), for old data whose key has equal halves, which weakens XTS.
    ///
    /// # Errors
    /// If the cipher takes no key of half that length.
    pub fn new_allowing_equal_halves(key: &[u8]) -> Result<Self> {
        let (data, tweak) = key::halves(key)?;
        let keyed =
            |half| C::new_from_slice(half).map_err(|_| Error::KeyLength { length: key.len() });
        Ok(Self::from_ciphers(keyed(data)?, keyed(tweak)?))
    }
}

impl<C> SectorCipher for Xts<C>
where
    C: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + Send + Sync,
{
    fn unit_sizes(&self) -> UnitSizes {
        UNIT_SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let size = run.unit_size();
        UNIT_SIZES.check(size)?;
        let masked = |blocks: &mut [u8], first: u128| {
            let blocks = blocks.as_chunks_mut::<BLOCK>().0;
            let whiten = |blocks: &mut [[u8; BLOCK]]| {
                blocks.iter_mut().fold(first, |mask, block| {
                    *block = (u128::from_le_bytes(*block) ^ mask).to_le_bytes();
                    double(mask)
                })
            };
            whiten(blocks);
            match direction {
                Direction::Encrypt => {
                    self.data.encrypt_blocks(Array::cast_slice_from_core_mut(blocks))
                }
                Direction::Decrypt => {
                    self.data.decrypt_blocks(Array::cast_slice_from_core_mut(blocks))
                }
            }
            whiten(blocks)
        };
        for (mut tweak, unit) in run.tweaks().zip(run.into_data().chunks_exact_mut(size)) {
            self.tweak.encrypt_block((&mut tweak).into());
            let plain = if size.is_multiple_of(BLOCK) { size } else { (size / BLOCK - 1) * BLOCK };
            let (body, ending) = unit.split_at_mut(plain);
            let mask = masked(body, u128::from_le_bytes(tweak));
            if !ending.is_empty() {
                let (first, second) = match direction {
                    Direction::Encrypt => (mask, double(mask)),
                    Direction::Decrypt => (double(mask), mask),
                };
                masked(ending, first);
                sectorlock_cts::exchange(ending, BLOCK);
                masked(ending, second);
            }
        }
        Ok(())
    }
}

impl<C> fmt::Debug for Xts<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Xts").finish_non_exhaustive()
    }
}
