//! Ciphertext stealing for a group of units, whose whole blocks are done.

use super::rounds::{Buffers, any_blocks};
use super::simd::{OneLane, Simd};
use crate::round_keys::RoundKeys;
use crate::xts::{BLOCK, Block};

/// The 16 bytes from `BLOCK + n` on are the shuffle that moves a block `n` bytes towards its start.
static SHIFTS: [Block; 3] =
    [[0x80; BLOCK], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], [0x80; BLOCK]];

/// Finishes each unit, given the mask of its stolen block and as many `blocks` of scratch space.
#[inline(always)]
pub(super) fn stolen_blocks<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut group: Buffers<'_>,
    size: usize,
    masks: &[Block],
    blocks: &mut [Block],
) {
    let partial = size % BLOCK;
    let last_whole = size - partial - BLOCK;
    let lane = simd.one_lane();
    let to_end = lane.load(&SHIFTS.as_flattened()[partial..]);
    let to_start = lane.load(&SHIFTS.as_flattened()[2 * BLOCK - partial..]);

    let mut rest = group.reborrow();
    for block in &mut *blocks {
        let mut unit;
        (unit, rest) = rest.split_at(size);
        // The partial block is read and written as the unit's last 16 bytes. That spoils the end
        // of the last whole block, which is replaced below.
        let input = lane.load(&unit.get_in()[size - BLOCK..]);
        let whole = lane.load(&unit.get_out()[last_whole..]);
        let output = lane.shuffle(whole, to_end);
        lane.store(output, &mut unit.get_out()[size - BLOCK..]);
        lane.store(lane.xor(whole, lane.shuffle(lane.xor(input, output), to_start)), block);
    }
    any_blocks::<S, N, DECRYPT>(simd, keys, blocks.as_flattened_mut().into(), masks);
    let mut rest = group.into_out();
    for block in blocks {
        let unit;
        (unit, rest) = rest.split_at_mut(size);
        unit[last_whole..][..BLOCK].copy_from_slice(block);
    }
}
