//! NH, the fast first stage of Adiantum's hash.

use crate::support::{BLOCK, Block};
use crate::wide::padded;

/// The most bytes in one hash.
pub(super) const CHUNK: usize = 1024;
/// Each pass uses the key from one block further on.
const PASSES: usize = 4;
pub(super) const KEY_BLOCKS: usize = CHUNK / BLOCK + PASSES - 1;

type Sums = [u64; PASSES];

pub(super) fn nh(key: &[Block; KEY_BLOCKS], chunk: &[u8]) -> [[u8; 8]; PASSES] {
    #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
    use portable as add_blocks;
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    use sse2::add_blocks;

    let (blocks, tail) = chunk.as_chunks();
    let mut sums = add_blocks([0; PASSES], key, blocks);
    if !tail.is_empty() {
        sums = portable(sums, &key[blocks.len()..], &[padded(tail, 0)]);
    }
    sums.map(u64::to_le_bytes)
}

fn portable(mut sums: Sums, key: &[Block], blocks: &[Block]) -> Sums {
    let word = |block: &Block, i: usize| u32::from_le_bytes(block.as_chunks().0[i]);
    for (block, keys) in blocks.iter().zip(key.windows(PASSES)) {
        for (sum, key) in sums.iter_mut().zip(keys) {
            let term = |i| u64::from(word(block, i).wrapping_add(word(key, i)));
            *sum = sum.wrapping_add(term(0) * term(2)).wrapping_add(term(1) * term(3));
        }
    }
    sums
}

/// No more than SSE2, because the CPUs that need Adiantum have no more.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code)]
mod sse2 {
    use core::arch::x86_64::*;

    use super::{Block, PASSES, Sums};
    use crate::support::x86::vector;

    pub(super) fn add_blocks(sums: Sums, key: &[Block], blocks: &[Block]) -> Sums {
        // SAFETY: this module is compiled only where SSE2 is given.
        unsafe { compiled(sums, key, blocks) }
    }

    #[target_feature(enable = "sse2")]
    fn compiled(sums: Sums, key: &[Block], blocks: &[Block]) -> Sums {
        let mut halves = sums.map(|sum| _mm_set_epi64x(0, sum as i64));
        for (block, keys) in blocks.iter().zip(key.windows(PASSES)) {
            for (sum, key) in halves.iter_mut().zip(keys) {
                let terms = _mm_add_epi32(vector(*block), vector(*key));
                let (first, second) =
                    (_mm_shuffle_epi32(terms, 0x50), _mm_shuffle_epi32(terms, 0xfa));
                *sum = _mm_add_epi64(*sum, _mm_mul_epu32(first, second));
            }
        }
        halves.map(|sum| _mm_cvtsi128_si64(_mm_add_epi64(sum, _mm_bsrli_si128(sum, 8))) as u64)
    }

    #[test]
    fn agrees_with_the_portable_code() {
        let bytes = sectorlock_testkit::seeded_bytes(1, 16 * (super::KEY_BLOCKS + 64));
        let (key, blocks) = bytes.as_chunks().0.split_at(super::KEY_BLOCKS);
        let start = [1, 2, 3, 4];
        assert_eq!(add_blocks(start, key, blocks), super::portable(start, key, blocks));
    }
}
