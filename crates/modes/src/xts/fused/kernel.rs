//! XTS-AES with the masks computed between the AES rounds, written once for every vector width.
//!
//! Units go in groups. One pass encrypts a group's tweaks, one does each unit's whole blocks, and
//! one does all the stolen blocks, so the AES units never wait on a lone block.

use core::hint::black_box;

use super::lone_unit;
use super::masks::{Masks, ROW, Row};
use super::rounds::{Buffers, STEPS, any_blocks, batch, one_block};
use super::schedule::Schedule;
use super::simd::Simd;
use crate::Run;
use crate::round_keys::RoundKeys;
use crate::xts::{BLOCK, Block};

/// The units in a group.
const GROUP: usize = 64;

static UNMASKED: [Block; GROUP] = [[0; BLOCK]; GROUP];

/// Processes `run`, whose units are at least a block, in batches of `N` vectors.
#[inline(always)]
pub(super) fn process<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    schedule: &Schedule,
    run: Run<'_>,
) {
    const { assert!((N * S::LANES).is_multiple_of(STEPS) && ROW.is_multiple_of(N * S::LANES)) };
    // Were the keys known not to change, they would be copied to the stack, where nothing wipes them.
    let schedule = black_box(schedule);
    let keys = if DECRYPT { &schedule.decrypt } else { &schedule.encrypt };
    let (size, mut tweaks) = (run.unit_size(), run.tweaks());
    let mut data = run.into_buffers();

    if tweaks.len() == 1 && lone_unit::suits(size) {
        let tweak = tweaks.next().unwrap_or_default();
        let first_mask = one_block::<S, false>(simd, &schedule.tweak, &tweak, &[0; BLOCK]);
        return lone_unit::process::<S, N, DECRYPT>(simd, keys, data, &first_mask);
    }

    let mut masks = UNMASKED;
    while tweaks.len() > 0 {
        let units = tweaks.len().min(GROUP);
        let masks = &mut masks[..units];
        for mask in &mut *masks {
            *mask = tweaks.next().unwrap_or_default();
        }
        any_blocks::<S, N, false>(
            simd,
            &schedule.tweak,
            masks.as_flattened_mut().into(),
            &UNMASKED,
        );

        let mut group;
        (group, data) = data.split_at(units * size);
        whole_blocks::<S, N, DECRYPT>(simd, keys, group.reborrow(), size, masks);
        if !size.is_multiple_of(BLOCK) {
            stolen_blocks::<S, N, DECRYPT>(simd, keys, group, size, masks);
        }
    }
}

/// Processes the whole blocks of a group, given each unit's first mask.
///
/// Masks are written two rows ahead of their use: a vector load cannot take its value from
/// narrower stores that are still in flight, and would wait for every instruction before them.
#[inline(always)]
fn whole_blocks<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut group: Buffers<'_>,
    size: usize,
    of_units: &mut [Block],
) {
    let mut masks = Masks::<S, DECRYPT>::new(simd, of_units, size);
    let mut rows = [Row::EMPTY; 3];
    let [mut current, mut next, mut ahead] = black_box(&mut rows).each_mut();
    masks.fill(current);
    masks.fill(next);

    while !group.is_empty() {
        let unit;
        (unit, group) = group.split_at(size);
        let mut data = unit.split_at(size - size % BLOCK).0;
        while !data.is_empty() {
            if data.len() >= ROW * BLOCK && masks.more() {
                for part in 0..ROW / (N * S::LANES) {
                    let start = part * N * S::LANES;
                    let filling = &mut masks.filling(&mut ahead.0[start..][..N * S::LANES]);
                    data = batch::<S, N, DECRYPT>(simd, keys, data, &current.0[start..], filling);
                }
                masks.end_row(ahead);
            } else {
                let blocks;
                let length = data.len().min(ROW * BLOCK);
                (blocks, data) = data.split_at(length);
                any_blocks::<S, N, DECRYPT>(simd, keys, blocks, &current.0);
                masks.fill(ahead);
            }
            (current, next, ahead) = (next, ahead, current);
        }
    }
}

/// Finishes each unit of a group, given the mask of its stolen block.
#[inline(always)]
fn stolen_blocks<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut group: Buffers<'_>,
    size: usize,
    masks: &[Block],
) {
    let partial = size % BLOCK;
    let last_whole = size - partial - BLOCK;
    let mut blocks = UNMASKED;
    let blocks = &mut blocks[..masks.len()];

    let in_partial = (u128::MAX >> (8 * (BLOCK - partial))).to_le_bytes();
    for i in 0..blocks.len() {
        let mut ending = group.reborrow().split_at(i * size + last_whole).1;
        blocks[i] = if ending.len() >= 2 * BLOCK {
            // The exchange on two whole blocks, which reach into the next unit and leave it as it is.
            let input = *block_at(ending.get_in(), BLOCK);
            let output = ending.get_out();
            let (whole, after) = (*block_at(output, 0), *block_at(output, BLOCK));
            output[BLOCK..2 * BLOCK].copy_from_slice(&select(&in_partial, &whole, &after));
            select(&in_partial, &input, &whole)
        } else {
            let _ = ending.reborrow().split_at(BLOCK).1.into_out_with_copied_in();
            sectorlock_cts::exchange(ending.get_out(), BLOCK);
            *block_at(ending.get_out(), 0)
        };
    }
    any_blocks::<S, N, DECRYPT>(simd, keys, blocks.as_flattened_mut().into(), masks);
    for i in 0..blocks.len() {
        group.get_out()[i * size + last_whole..][..BLOCK].copy_from_slice(&blocks[i]);
    }
}

#[inline(always)]
fn block_at(bytes: &[u8], offset: usize) -> &Block {
    bytes[offset..].first_chunk().expect("a whole block")
}

/// The bits of `chosen` where `choice` has ones, and those of `other` elsewhere.
#[inline(always)]
fn select(choice: &Block, chosen: &Block, other: &Block) -> Block {
    let [choice, chosen, other] =
        [u128::from_ne_bytes(*choice), u128::from_ne_bytes(*chosen), u128::from_ne_bytes(*other)];
    (other ^ (chosen ^ other) & choice).to_ne_bytes()
}
