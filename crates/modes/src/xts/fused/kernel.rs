//! XTS-AES with the masks computed between the AES rounds, written once for every vector width.
//!
//! Units go in groups. One pass encrypts a group's tweaks, one does each unit's whole blocks, and
//! one does all the stolen blocks, so the AES units never wait on a lone block.

use core::hint::black_box;

use super::rounds::{Aligned, MAX_BATCH, any_blocks, one_block};
use super::schedule::Schedule;
use super::simd::Simd;
use super::stealing::stolen_blocks;
use super::{integer_masks, vector_masks};
use crate::Run;
use crate::xts::BLOCK;

/// The units in a group.
const GROUP: usize = 64;

/// The largest lone unit for which narrow vectors do better with [`vector_masks`].
const SMALL_UNIT: usize = 1040;

static UNMASKED: Aligned<GROUP> = Aligned::zeros();

/// Processes `run`, whose units are at least a block, in batches of `N` vectors.
#[inline(always)]
pub(super) fn process<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    schedule: &Schedule,
    run: Run<'_>,
) {
    const { assert!((N * S::LANES).is_multiple_of(8) && N * S::LANES <= MAX_BATCH) };
    // Were the keys known not to change, they would be copied to the stack, where nothing wipes them.
    let schedule = black_box(schedule);
    let keys = if DECRYPT { &schedule.decrypt } else { &schedule.encrypt };
    let (size, mut units_left, mut tweaks) = (run.unit_size(), run.units(), run.checked_tweaks());
    let mut data = run.into_buffers();

    if units_left == 1 && (S::MASKS_IN_VECTORS || size <= SMALL_UNIT) {
        let mut mask = one_block::<S, false>(simd, &schedule.tweak, &tweaks.get(0), &[0; BLOCK]);
        vector_masks::lone_unit::<S, N, DECRYPT>(simd, keys, data.reborrow(), &mut mask);
        if !size.is_multiple_of(BLOCK) {
            stolen_blocks::<S, 1, DECRYPT>(simd, keys, data, size, &[mask], &mut [[0; BLOCK]]);
        }
        return;
    }

    let [mut masks, mut scratch] = [UNMASKED; 2];
    while units_left > 0 {
        let units = units_left.min(GROUP);
        units_left -= units;
        let masks = &mut masks.0[..units];
        tweaks = tweaks.take_into(masks);
        any_blocks::<S, N, false>(
            simd,
            &schedule.tweak,
            masks.as_flattened_mut().into(),
            &UNMASKED.0,
        );

        let mut group;
        (group, data) = data.split_at(units * size);
        if S::MASKS_IN_VECTORS {
            vector_masks::whole_blocks::<S, N, DECRYPT>(simd, keys, group.reborrow(), size, masks);
        } else {
            integer_masks::whole_blocks::<S, N, DECRYPT>(simd, keys, group.reborrow(), size, masks);
        }
        if !size.is_multiple_of(BLOCK) {
            stolen_blocks::<S, N, DECRYPT>(simd, keys, group, size, masks, &mut scratch.0[..units]);
        }
    }
}
