//! The masks of a group of units, computed by the integer units a row at a time.
//!
//! Any vector instruction may take a cycle from AES, whose execution ports it shares. On Zen 3,
//! doubling with carry-less multiplication reached 67% of the AES units' limit.

use super::rounds::{Interleaved, STEPS};
use super::simd::Simd;
use crate::xts::{BLOCK, Block};

/// The masks in a row. Each unit begins a new row.
pub(super) const ROW: usize = 16;

/// The masks of consecutive blocks, aligned for vector loads.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Row(pub(super) [Block; ROW]);

impl Row {
    pub(super) const EMPTY: Self = Self([[0; BLOCK]; ROW]);
}

/// Yields each unit's rows in turn.
pub(super) struct Masks<'a, S, const DECRYPT: bool> {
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
    pub(super) fn new(simd: S, of_units: &'a mut [Block], unit_size: usize) -> Self {
        let next = u128::from_le_bytes(of_units[0]);
        Self { simd, of_units, unit_size, unit: 0, blocks_left: unit_size / BLOCK, next }
    }

    /// Whether any row is still to be filled.
    #[inline(always)]
    pub(super) fn more(&self) -> bool {
        self.unit < self.of_units.len()
    }

    /// Fills a whole row at once, if any is left.
    #[inline(always)]
    pub(super) fn fill(&mut self, row: &mut Row) {
        if self.more() {
            self.write(&mut row.0);
            self.end_row(row);
        }
    }

    /// Fills `part` of a row between the rounds of a batch. [`end_row`](Self::end_row) follows.
    #[inline(always)]
    pub(super) fn filling<'b>(&'b mut self, part: &'b mut [Block]) -> impl Interleaved {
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
    pub(super) fn end_row(&mut self, row: &mut Row) {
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
