//! The two modes of old TrueCrypt volumes that nothing else uses.

use sectorlock_modes::{Direction, Result, Run, SectorCipher, Tweaks, UnitSizes};

use super::suite::SEED;
use crate::crc32::crc32;
use crate::kdf_search::{Blocks, UNIT};
use crate::secret::SecretBytes;

#[derive(Clone, Copy)]
pub(super) enum Part {
    Header,
    Data,
}

fn for_each_sector(run: Run<'_>, mut work: impl FnMut(u64, &mut [u8]) -> Result<()>) -> Result<()> {
    let (tweaks, size) = (run.tweaks(), run.unit_size());
    let mut sectors = tweaks.zip(run.into_data().chunks_mut(size));
    sectors.try_for_each(|(tweak, sector)| work(u128::from_le_bytes(tweak) as u64, sector))
}

fn xor_repeating(data: &mut [u8], mask: &[u8]) {
    data.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
}

/// CBC, with eight secret bytes XORed all over the ciphertext. TrueCrypt used it up to 4.0.
pub(super) struct WhitenedCbc {
    cbc: Box<dyn SectorCipher>,
    block_size: usize,
    seed: SecretBytes,
    part: Part,
}

impl WhitenedCbc {
    pub(super) fn boxed(
        cbc: Box<dyn SectorCipher>,
        block_size: usize,
        seed: &[u8],
        part: Part,
    ) -> Box<dyn SectorCipher> {
        Box::new(Self { cbc, block_size, seed: SecretBytes::copy_of(seed), part })
    }

    fn iv_and_whitening(&self, sector: u64) -> ([u8; 16], [u8; 8]) {
        let mut seed = [0; SEED];
        seed.copy_from_slice(&self.seed);
        xor_repeating(&mut seed, &sector.to_le_bytes());
        let word = |index: usize| u64::from(crc32(&seed[self.block_size + 4 * index..][..4]));
        let whitening = match self.part {
            Part::Header => std::array::from_fn(|at| seed[8 + at]),
            Part::Data => ((word(0) ^ word(3)) | (word(1) ^ word(2)) << 32).to_le_bytes(),
        };
        (std::array::from_fn(|at| seed[at]), whitening)
    }
}

impl SectorCipher for WhitenedCbc {
    fn unit_sizes(&self) -> UnitSizes {
        self.cbc.unit_sizes()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        for_each_sector(run, |sector, data| {
            let (iv, whitening) = self.iv_and_whitening(sector);
            if direction == Direction::Decrypt {
                xor_repeating(data, &whitening);
            }
            let size = data.len();
            self.cbc.process(direction, Run::in_place(data, size, Tweaks::list(&[iv]))?)?;
            if direction == Direction::Encrypt {
                xor_repeating(data, &whitening);
            }
            Ok(())
        })
    }
}

/// LRW for 8-byte blocks, over GF(2^64) modulo x^64 + x^4 + x^3 + x + 1.
pub(super) struct Lrw64 {
    cipher: Box<dyn Blocks>,
    tweak_key: SecretBytes,
}

impl Lrw64 {
    pub(super) fn boxed(cipher: Box<dyn Blocks>, seed: &[u8]) -> Box<dyn SectorCipher> {
        Box::new(Self { cipher, tweak_key: SecretBytes::copy_of(&seed[..8]) })
    }

    fn mask(&self, sector: u64, data: &mut [u8]) {
        let key = u64::from_be_bytes(std::array::from_fn(|at| self.tweak_key[at]));
        for (block, bytes) in (1..).zip(data.chunks_mut(8)) {
            let index = sector.wrapping_mul(UNIT as u64 / 8).wrapping_add(block);
            let product = (0..64 - index.leading_zeros()).rev().fold(0u64, |sum, bit| {
                sum << 1
                    ^ 0x1b & (sum >> 63).wrapping_neg()
                    ^ key & (index >> bit & 1).wrapping_neg()
            });
            xor_repeating(bytes, &product.to_be_bytes());
        }
    }
}

impl SectorCipher for Lrw64 {
    fn unit_sizes(&self) -> UnitSizes {
        UnitSizes::new(8, UNIT).multiples_of(8)
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        self.unit_sizes().check(run.unit_size())?;
        for_each_sector(run, |sector, data| {
            self.mask(sector, data);
            self.cipher.apply(direction, data);
            self.mask(sector, data);
            Ok(())
        })
    }
}
