//! What the rounds compute on.

use core::ops::{BitAnd, BitOr, BitXor, Not};

use crate::{Block, to_words, write_words};

/// The same 32-bit word of each of [`LANES`](Self::LANES) blocks.
pub(super) trait Word:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    const LANES: usize;

    fn splat(word: u32) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn rotate_left(self, bits: u32) -> Self;

    /// Reads exactly `LANES` blocks.
    fn load(blocks: &[Block]) -> [Self; 4];

    /// Writes exactly `LANES` blocks, each to the place that `load` took its lane from.
    fn store(words: [Self; 4], blocks: &mut [Block]);
}

impl Word for u32 {
    const LANES: usize = 1;

    #[inline(always)]
    fn splat(word: u32) -> Self {
        word
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        self << bits
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        u32::rotate_left(self, bits)
    }

    #[inline(always)]
    fn load(blocks: &[Block]) -> [Self; 4] {
        to_words(&blocks[0])
    }

    #[inline(always)]
    fn store(words: [Self; 4], blocks: &mut [Block]) {
        write_words(words, &mut blocks[0]);
    }
}
