//! Units with their masks in vector registers.
//!
//! The integer units cannot double masks fast enough for four lanes. Narrower vectors come here
//! for a lone small unit, where the wait for the first masks matters more than their cost.

use core::hint::black_box;

use super::rounds::{Aligned, Buffers, MAX_BATCH, any_blocks, batch};
use super::simd::Simd;
use crate::round_keys::RoundKeys;
use crate::xts::{BLOCK, Block};

/// `for $i in 0..N`, written out. A loop that was left rolled would put the masks in memory.
macro_rules! unrolled {
    ($i:ident => $body:expr) => {
        unrolled!($i, $body, 0 1 2 3 4 5 6 7)
    };
    ($i:ident, $body:expr, $($index:literal)+) => {
        const { assert!(N <= 8) };
        $(
            let $i: usize = $index;
            if $i < N {
                $body;
            }
        )+
    };
}

/// Processes the whole blocks of a group. If units have a partial block, each unit's first mask
/// becomes the mask of its stolen block.
#[inline(always)]
pub(super) fn whole_blocks<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut group: Buffers<'_>,
    size: usize,
    of_units: &mut [Block],
) {
    let mut next = first_masks::<S, N>(simd, &of_units[0]);
    // Each unit's masks are made a unit early: their bit shifts share a port with AES, and would
    // wait for every round before them. On Sapphire Rapids that is 92% of the limit against 77%.
    // Only a store that the compiler must keep stops it from moving them back.
    let next = black_box(&mut next);
    for i in 0..of_units.len() {
        let masks = *next;
        *next = first_masks::<S, N>(simd, &of_units[(i + 1).min(of_units.len() - 1)]);
        let unit;
        (unit, group) = group.split_at(size);
        one_unit::<S, N, DECRYPT, true>(simd, keys, unit, masks, &mut of_units[i]);
    }
}

/// [`whole_blocks`] for a group of one.
#[inline(always)]
pub(super) fn lone_unit<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    unit: Buffers<'_>,
    mask: &mut Block,
) {
    one_unit::<S, N, DECRYPT, false>(simd, keys, unit, first_masks::<S, N>(simd, mask), mask);
}

#[inline(always)]
fn one_unit<S: Simd, const N: usize, const DECRYPT: bool, const PREFETCH: bool>(
    simd: S,
    keys: &RoundKeys,
    unit: Buffers<'_>,
    mut masks: [S::Vector; N],
    mask: &mut Block,
) {
    let size = unit.len();
    let steals = !size.is_multiple_of(BLOCK);
    let mut data = unit.split_at(size - size % BLOCK).0;
    // Eight blocks on is a shift by one byte.
    let batch_shift = N * S::LANES / 8;

    while data.len() > N * S::BYTES {
        if PREFETCH {
            prefetch::<S, N>(simd, &data);
        }
        data = batch::<S, N, DECRYPT>(simd, keys, data, &masks, &mut ());
        unrolled!(i => masks[i] = simd.shift_bytes(masks[i], batch_shift));
    }
    if PREFETCH {
        prefetch::<S, N>(simd, &data);
    }
    if data.len() < N * S::BYTES {
        return short_batch::<S, N, DECRYPT>(simd, keys, data, masks, steals.then_some(mask));
    }
    if steals {
        *mask = simd.first_lane(simd.shift_bytes(masks[0], batch_shift));
        if DECRYPT {
            // The last two masks come in the other order (IEEE 1619, 5.4.2).
            (masks[N - 1], *mask) =
                (simd.with_last_lane(masks[N - 1], mask), simd.last_lane(masks[N - 1]));
        }
    }
    batch::<S, N, DECRYPT>(simd, keys, data, &masks, &mut ());
}

/// The CPU's own prefetcher stops at the end of each page.
#[inline(always)]
fn prefetch<S: Simd, const N: usize>(simd: S, data: &Buffers<'_>) {
    const DISTANCE: usize = 4096;
    unrolled!(i => simd.prefetch(data.get_in().as_ptr().wrapping_add(DISTANCE + i * S::BYTES)));
}

#[inline(always)]
fn first_masks<S: Simd, const N: usize>(simd: S, first: &Block) -> [S::Vector; N] {
    let eight_blocks = 8 / S::LANES;
    let first = simd.splat(first);
    let mut masks = [first; N];
    unrolled!(i => masks[i] = match i / eight_blocks {
        0 => simd.times_rising_powers(first, i * S::LANES),
        bytes => simd.shift_bytes(masks[i % eight_blocks], bytes),
    });
    masks
}

/// The end of a unit: at least one block, and less than a batch.
#[inline(always)]
fn short_batch<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    data: Buffers<'_>,
    vectors: [S::Vector; N],
    stolen_mask: Option<&mut Block>,
) {
    let masks = &mut Aligned::<MAX_BATCH>::zeros().0;
    unrolled!(i => simd.store(vectors[i], &mut masks.as_flattened_mut()[i * S::BYTES..]));
    if let Some(stolen_mask) = stolen_mask {
        let blocks = data.len() / BLOCK;
        if DECRYPT {
            masks.swap(blocks - 1, blocks);
        }
        *stolen_mask = masks[blocks];
    }
    any_blocks::<S, 1, DECRYPT>(simd, keys, data, masks);
}
