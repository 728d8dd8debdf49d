//! One small unit in a call, where the wait for the first masks matters more than their cost.
//!
//! The vector units have a whole batch of masks ready in a quarter of the integer units' time.

use super::masks::{ROW, Row};
use super::rounds::{Buffers, batch};
use super::simd::Simd;
use crate::round_keys::RoundKeys;
use crate::xts::{BLOCK, Block};

#[inline(always)]
pub(super) fn suits(unit_size: usize) -> bool {
    unit_size <= 1024 && unit_size.is_multiple_of(ROW * BLOCK)
}

/// Processes a unit whose size [`suits`].
#[inline(always)]
pub(super) fn process<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut data: Buffers<'_>,
    first_mask: &Block,
) {
    let eight_blocks = 8 / S::LANES;
    let first_mask = simd.splat(first_mask);
    let mut masks = [first_mask; N];
    for i in 0..eight_blocks {
        masks[i] = simd.times_rising_powers(first_mask, i * S::LANES);
    }
    loop {
        for i in eight_blocks..N {
            masks[i] = simd.times_x8(masks[i - eight_blocks]);
        }
        let mut row = Row::EMPTY;
        for i in 0..N {
            simd.store(masks[i], &mut row.0.as_flattened_mut()[i * S::BYTES..]);
        }
        data = batch::<S, N, DECRYPT>(simd, keys, data, &row.0, &mut ());
        if data.is_empty() {
            return;
        }
        for i in 0..eight_blocks {
            masks[i] = simd.times_x8(masks[N - eight_blocks + i]);
        }
    }
}
