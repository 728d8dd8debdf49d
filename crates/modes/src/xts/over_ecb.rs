//! XTS as masking around a block cipher, which is always given many blocks at a time.
//!
//! The data must be whole units of at least one block, with a tweak for each.

use cipher::consts::U16;
use cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt};

use super::{BLOCK, Block, Masks};
use crate::{Direction, Tweak};

/// The units whose tweaks, and whose stolen blocks, go through the cipher together.
const GROUP: usize = 32;

/// The most blocks of one unit that go through the cipher together.
const BATCH: usize = 256;

type Ecb<'a> = &'a dyn Fn(&mut [Array<u8, U16>]);

pub(crate) fn encrypt<C: BlockCipherEncrypt<BlockSize = U16>>(
    data_cipher: &C,
    tweak_cipher: &C,
    data: &mut [u8],
    unit_size: usize,
    mut tweaks: impl Iterator<Item = Tweak>,
) {
    let passes = Passes {
        direction: Direction::Encrypt,
        data: &|blocks| data_cipher.encrypt_blocks(blocks),
        tweak: &|blocks| tweak_cipher.encrypt_blocks(blocks),
    };
    passes.run(data, unit_size, &mut tweaks);
}

pub(crate) fn decrypt<C: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt>(
    data_cipher: &C,
    tweak_cipher: &C,
    data: &mut [u8],
    unit_size: usize,
    mut tweaks: impl Iterator<Item = Tweak>,
) {
    let passes = Passes {
        direction: Direction::Decrypt,
        data: &|blocks| data_cipher.decrypt_blocks(blocks),
        tweak: &|blocks| tweak_cipher.encrypt_blocks(blocks),
    };
    passes.run(data, unit_size, &mut tweaks);
}

/// Not generic, so that each further cipher adds little code.
struct Passes<'a> {
    direction: Direction,
    data: Ecb<'a>,
    tweak: Ecb<'a>,
}

impl Passes<'_> {
    fn run(&self, data: &mut [u8], unit_size: usize, tweaks: &mut dyn Iterator<Item = Tweak>) {
        let (mut of_units, mut scratch) = ([[0; BLOCK]; GROUP], [[0; BLOCK]; BATCH]);
        for group in data.chunks_mut(unit_size.saturating_mul(GROUP)) {
            let of_units = &mut of_units[..group.len() / unit_size];
            of_units.iter_mut().zip(&mut *tweaks).for_each(|(slot, tweak)| *slot = tweak);
            (self.tweak)(Array::cast_slice_from_core_mut(of_units));
            for (unit, mask) in group.chunks_exact_mut(unit_size).zip(&mut *of_units) {
                *mask = self.whole_blocks(unit, Masks::new(*mask), &mut scratch);
            }
            if !unit_size.is_multiple_of(BLOCK) {
                self.stolen_blocks(group, unit_size, of_units, &mut scratch);
            }
        }
    }

    /// Processes a unit's whole blocks, and gives the mask for its stolen block.
    fn whole_blocks(
        &self,
        unit: &mut [u8],
        mut masks: Masks,
        scratch: &mut [Block; BATCH],
    ) -> Block {
        let (blocks, partial) = unit.as_chunks_mut::<BLOCK>();
        // Decryption takes the last two masks in the other order (IEEE 1619, 5.4.2).
        let swaps = self.direction == Direction::Decrypt && !partial.is_empty();
        let mut batches = blocks.chunks_mut(BATCH);
        let mut stolen = [0; BLOCK];
        while let Some(batch) = batches.next() {
            let scratch = &mut scratch[..batch.len()];
            scratch.fill_with(|| masks.advance());
            if batches.len() == 0 {
                stolen = masks.advance();
                if swaps {
                    core::mem::swap(&mut stolen, &mut scratch[batch.len() - 1]);
                }
            }
            self.masked(batch, scratch);
        }
        stolen
    }

    fn stolen_blocks(&self, group: &mut [u8], size: usize, masks: &[Block], scratch: &mut [Block]) {
        let last_whole = (size / BLOCK - 1) * BLOCK;
        let blocks = &mut scratch[..masks.len()];
        for (unit, block) in group.chunks_exact_mut(size).zip(&mut *blocks) {
            sectorlock_cts::exchange(&mut unit[last_whole..], BLOCK);
            block.copy_from_slice(&unit[last_whole..][..BLOCK]);
        }
        self.masked(blocks, masks);
        for (unit, block) in group.chunks_exact_mut(size).zip(&*blocks) {
            unit[last_whole..][..BLOCK].copy_from_slice(block);
        }
    }

    fn masked(&self, blocks: &mut [Block], masks: &[Block]) {
        xor(blocks, masks);
        (self.data)(Array::cast_slice_from_core_mut(blocks));
        xor(blocks, masks);
    }
}

fn xor(blocks: &mut [Block], masks: &[Block]) {
    for (block, mask) in blocks.iter_mut().zip(masks) {
        *block = (u128::from_ne_bytes(*block) ^ u128::from_ne_bytes(*mask)).to_ne_bytes();
    }
}
