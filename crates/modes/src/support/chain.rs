//! Chaining of `N`-byte blocks within each unit of a group, whose tweaks are the IVs.

use super::batches::{BATCH, GROUP, Group};
use super::{Engine, xor, xor_long};
use crate::Direction;

/// `out[i] = cipher(in[i] ⊕ out[i - 1])`, which is CBC encryption.
pub(crate) fn chain<const N: usize>(cipher: &dyn Engine, direction: Direction, group: Group<'_>) {
    by_column::<N>(group, |column, previous| {
        xor(column, previous);
        cipher.apply(direction, column);
    });
}

/// `out[i] = cipher(in[i]) ⊕ in[i - 1]`, which is CBC decryption.
pub(crate) fn unchain<const N: usize>(cipher: &dyn Engine, direction: Direction, group: Group<'_>) {
    with_previous::<N>(group, |blocks, previous| {
        cipher.apply(direction, blocks);
        xor_long(blocks, previous);
    });
}

/// Calls `step` on each column in turn, with the output of the one before it, or the IVs.
///
/// A column is the block at one index of every unit. A chain is serial, but these are independent.
#[inline(always)]
pub(crate) fn by_column<const N: usize>(
    Group { data, unit_size, tweaks }: Group<'_>,
    mut step: impl FnMut(&mut [u8], &[u8]),
) {
    // Sectors 4096 bytes apart evict one another from the cache, so take whole lines from each.
    const TILE: usize = 8;
    let (units, unit_blocks) = (tweaks.len().min(GROUP), unit_size / N);
    let mut columns = [[[0; N]; GROUP]; TILE + 1];
    for (slot, iv) in columns[0].iter_mut().zip(tweaks) {
        slot.copy_from_slice(&iv[..N]);
    }
    let blocks = data.as_chunks_mut::<N>().0;
    for first in (0..unit_blocks).step_by(TILE) {
        let width = TILE.min(unit_blocks - first);
        for unit in 0..units {
            let row = &blocks[unit * unit_blocks + first..][..width];
            columns[1..].iter_mut().zip(row).for_each(|(column, block)| column[unit] = *block);
        }
        for index in 1..=width {
            let (done, to_do) = columns.split_at_mut(index);
            step(to_do[0][..units].as_flattened_mut(), done[index - 1][..units].as_flattened());
        }
        for unit in 0..units {
            let row = &mut blocks[unit * unit_blocks + first..][..width];
            columns[1..].iter().zip(row).for_each(|(column, block)| *block = column[unit]);
            columns[0][unit] = columns[width][unit];
        }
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
