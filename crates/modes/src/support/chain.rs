//! Chaining of `N`-byte blocks within each unit of a group, whose tweaks are the IVs.

use super::batches::{BATCH, GROUP, Group};
use super::{Engine, xor};
use crate::Direction;

/// `out[i] = cipher(in[i] ⊕ out[i - 1])`, which is CBC encryption.
pub(crate) fn chain<const N: usize>(cipher: &dyn Engine, direction: Direction, group: Group<'_>) {
    by_column::<N>(group, |previous, column| {
        column.for_each(previous, |previous, block| xor(previous, block));
        cipher.apply(direction, previous.as_flattened_mut());
        column.for_each(previous, |previous, block| *block = *previous);
    });
}

/// `out[i] = cipher(in[i]) ⊕ in[i - 1]`, which is CBC decryption.
pub(crate) fn unchain<const N: usize>(cipher: &dyn Engine, direction: Direction, group: Group<'_>) {
    with_previous::<N>(group, |blocks, previous| {
        cipher.apply(direction, blocks);
        xor(blocks, previous);
    });
}

/// The blocks at one index of every unit. A chain is serial, but these are independent.
pub(crate) struct Column<'a, const N: usize> {
    blocks: &'a mut [[u8; N]],
    unit_blocks: usize,
    pub(crate) index: usize,
}

impl<const N: usize> Column<'_, N> {
    /// Visits each unit's state with its block.
    #[inline(always)]
    pub(crate) fn for_each(
        &mut self,
        states: &mut [[u8; N]],
        mut visit: impl FnMut(&mut [u8; N], &mut [u8; N]),
    ) {
        for (unit, state) in states.iter_mut().enumerate() {
            visit(state, &mut self.blocks[unit * self.unit_blocks + self.index]);
        }
    }
}

/// Calls `step` for each column in turn, with a state for each unit that starts as its IV.
#[inline(always)]
pub(crate) fn by_column<const N: usize>(
    Group { data, unit_size, tweaks }: Group<'_>,
    mut step: impl FnMut(&mut [[u8; N]], &mut Column<'_, N>),
) {
    let mut states = [[0; N]; GROUP];
    let states = &mut states[..tweaks.len()];
    for (state, iv) in states.iter_mut().zip(tweaks) {
        state.copy_from_slice(&iv[..N]);
    }
    let (blocks, unit_blocks) = (data.as_chunks_mut().0, unit_size / N);
    for index in 0..unit_blocks {
        step(states, &mut Column { blocks, unit_blocks, index });
    }
}

/// Hands `work` each batch with a copy of the input that precedes each block, or the IV.
#[inline(always)]
pub(crate) fn with_previous<const N: usize>(
    Group { data, unit_size, tweaks }: Group<'_>,
    mut work: impl FnMut(&mut [u8], &mut [u8]),
) {
    let mut previous = [[0; N]; BATCH + 1];
    let mut starts = (0..).step_by(unit_size / N).zip(tweaks).peekable();
    for (number, batch) in data.as_chunks_mut::<N>().0.chunks_mut(BATCH).enumerate() {
        let (first, count) = (number * BATCH, batch.len());
        previous[0] = previous[BATCH];
        previous[1..=count].copy_from_slice(batch);
        while let Some((start, iv)) = starts.next_if(|(start, _)| *start < first + count) {
            previous[start - first].copy_from_slice(&iv[..N]);
        }
        work(batch.as_flattened_mut(), previous[..count].as_flattened_mut());
    }
}
