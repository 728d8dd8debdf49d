//! A group of units, with the masks computed by the integer units a row at a time.
//!
//! Any vector instruction may take a cycle from AES, whose execution ports it shares. On Zen 3,
//! doubling with carry-less multiplication reached 67% of the AES units' limit.

use core::hint::black_box;

use super::rounds::{Aligned, Buffers, Interleaved, STEPS, any_blocks, batch};
use super::simd::Simd;
use crate::round_keys::RoundKeys;
use crate::xts::{BLOCK, Block};

/// The masks in a row. Each unit begins a new row.
const ROW: usize = 16;
type Row = Aligned<ROW>;

/// Processes the whole blocks of a group, given each unit's first mask.
///
/// Masks are written two rows ahead of their use: a vector load cannot take its value from
/// narrower stores that are still in flight, and would wait for every instruction before them.
#[inline(always)]
pub(super) fn whole_blocks<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut group: Buffers<'_>,
    size: usize,
    of_units: &mut [Block],
) {
    const { assert!(S::MASKS_IN_VECTORS || ROW.is_multiple_of(N * S::LANES)) };
    let mut masks = Masks::<S, DECRYPT>::new(simd, of_units, size);
    let mut rows = [Row::zeros(); 3];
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
                    let current = &current.0[start..][..N * S::LANES];
                    data = batch::<S, N, DECRYPT>(simd, keys, data, current, filling);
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

/// Yields each unit's rows in turn.
struct Masks<'a, S, const DECRYPT: bool> {
    simd: S,
    /// Each unit's first mask, which becomes the mask of its stolen block if it has one.
    of_units: &'a mut [Block],
    unit_size: usize,
    unit: usize,
    blocks_left: usize,
    next: u128,
}

impl<'a, S: Simd, const DECRYPT: bool> Masks<'a, S, DECRYPT> {
    #[inline(always)]
    fn new(simd: S, of_units: &'a mut [Block], unit_size: usize) -> Self {
        let next = u128::from_le_bytes(of_units[0]);
        Self { simd, of_units, unit_size, unit: 0, blocks_left: unit_size / BLOCK, next }
    }

    /// Whether any row is still to be filled.
    #[inline(always)]
    fn more(&self) -> bool {
        self.unit < self.of_units.len()
    }

    /// Fills a whole row at once, if any is left.
    #[inline(always)]
    fn fill(&mut self, row: &mut Row) {
        if self.more() {
            self.write(&mut row.0);
            self.end_row(row);
        }
    }

    /// Fills `part` of a row between the rounds of a batch. [`end_row`](Self::end_row) follows.
    #[inline(always)]
    fn filling<'b>(&'b mut self, part: &'b mut [Block]) -> impl Interleaved {
        Filling { masks: self, part }
    }

    #[inline(always)]
    fn write(&mut self, masks: &mut [Block]) {
        for mask in masks {
            *mask = self.next.to_le_bytes();
            self.next = self.simd.double(self.next);
        }
    }

    /// Moves on to the next unit if `row` has finished one.
    #[inline(always)]
    fn end_row(&mut self, row: &mut Row) {
        if self.blocks_left > ROW {
            self.blocks_left -= ROW;
            return;
        }
        if !self.unit_size.is_multiple_of(BLOCK) {
            let stolen = &mut self.of_units[self.unit];
            let last_whole = &mut row.0[(self.blocks_left - 1) % ROW];
            let last = u128::from_le_bytes(*last_whole);
            let after = self.simd.double(last).to_le_bytes();
            if DECRYPT {
                // The last two masks come in the other order (IEEE 1619, 5.4.2).
                (*last_whole, *stolen) = (after, last.to_le_bytes());
            } else {
                *stolen = after;
            }
        }
        self.unit += 1;
        self.blocks_left = self.unit_size / BLOCK;
        if let Some(first) = self.of_units.get(self.unit) {
            self.next = u128::from_le_bytes(*first);
        }
    }
}

struct Filling<'a, M> {
    masks: &'a mut M,
    part: &'a mut [Block],
}

impl<S: Simd, const DECRYPT: bool> Interleaved for Filling<'_, Masks<'_, S, DECRYPT>> {
    #[inline(always)]
    fn step(&mut self, step: usize) {
        let share = self.part.len() / STEPS;
        self.masks.write(&mut self.part[step * share..][..share]);
    }
}
