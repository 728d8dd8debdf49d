//! Cuts a run into pieces that keep the cipher's pipeline full and stay in the cache.

use super::{BLOCK, Block, Engine, xor};
use crate::{Direction, Result, Run, Tweak, UnitSizes};

/// The most units worked on together. It covers the widest AES backend, which takes 64 blocks.
pub(crate) const GROUP: usize = 64;

/// The blocks that go to the cipher in one call when they need scratch space beside them.
pub(crate) const BATCH: usize = 256;

/// Some units of a run, to be changed in place.
pub(crate) struct Group<'a> {
    pub(crate) data: &'a mut [u8],
    pub(crate) unit_size: usize,
    /// A copy of each unit's tweak, free to be overwritten.
    pub(crate) tweaks: &'a mut [Tweak],
}

/// How many units go into each group.
#[derive(Clone, Copy)]
pub(crate) enum Grouping {
    /// As many as possible, for a mode that chains and so takes one block from each.
    Widest,
    /// As many as stay in the first-level cache, for a mode that makes several passes.
    Cached,
}

/// Checks the run's unit size, then hands `work` at most [`GROUP`] units at a time.
pub(crate) fn for_each_group(
    run: Run<'_>,
    sizes: UnitSizes,
    grouping: Grouping,
    work: &mut dyn FnMut(Group<'_>),
) -> Result<()> {
    let unit_size = run.unit_size();
    sizes.check(unit_size)?;
    let units = match grouping {
        Grouping::Widest => GROUP,
        Grouping::Cached => ((16 << 10) / unit_size).min(GROUP),
    };
    let mut buffer = [[0; BLOCK]; GROUP];
    for group in run.chunks(units) {
        let tweaks = copy_tweaks(&group, &mut buffer);
        work(Group { data: group.into_data(), unit_size, tweaks });
    }
    Ok(())
}

/// The tweaks of a run of at most [`GROUP`] units, written to the start of `buffer`.
pub(crate) fn copy_tweaks<'a>(run: &Run<'_>, buffer: &'a mut [Tweak; GROUP]) -> &'a mut [Tweak] {
    buffer.iter_mut().zip(run.tweaks()).for_each(|(slot, tweak)| *slot = tweak);
    &mut buffer[..run.units()]
}

/// Hands `work` each batch of `data` with one mask for each of its blocks, whole or partial.
///
/// `fill(unit, block, masks)` makes the masks of one unit from that block on. It is called in order.
#[inline(always)]
pub(crate) fn with_masks(
    data: &mut [u8],
    unit_size: usize,
    mut fill: impl FnMut(usize, usize, &mut [Block]),
    mut work: impl FnMut(&mut [u8], &mut [u8]),
) {
    let unit_blocks = unit_size.div_ceil(BLOCK);
    // A batch crosses from one unit to the next only if that keeps the blocks aligned.
    let span = if unit_size.is_multiple_of(BLOCK) { usize::MAX } else { unit_size };
    let mut buffer = [[0; BLOCK]; BATCH];
    let (mut unit, mut block) = (0, 0);
    for batch in data.chunks_mut(span).flat_map(|span| span.chunks_mut(BATCH * BLOCK)) {
        let masks = &mut buffer[..batch.len().div_ceil(BLOCK)];
        let mut filled = 0;
        while filled < masks.len() {
            let count = (masks.len() - filled).min(unit_blocks - block);
            fill(unit, block, &mut masks[filled..][..count]);
            filled += count;
            block += count;
            if block == unit_blocks {
                (unit, block) = (unit + 1, 0);
            }
        }
        work(batch, masks.as_flattened_mut());
    }
}

/// `E(block ⊕ mask) ⊕ mask` for every block, with `fill` as in [`with_masks`].
#[inline(always)]
pub(crate) fn xor_encrypt_xor(
    cipher: &dyn Engine,
    direction: Direction,
    data: &mut [u8],
    unit_size: usize,
    fill: impl FnMut(usize, usize, &mut [Block]),
) {
    with_masks(data, unit_size, fill, |batch, masks| {
        xor(batch, masks);
        cipher.apply(direction, batch);
        xor(batch, masks);
    });
}

/// `block ⊕ E(counter(seed, index))` for every block, given a seed for each unit.
#[cfg(any(feature = "hctr2", feature = "xcb"))]
#[inline(always)]
pub(crate) fn xor_keystream(
    cipher: &dyn Engine,
    data: &mut [u8],
    unit_size: usize,
    seeds: &[Block],
    counter: impl Fn(Block, u32) -> Block,
) {
    let fill = |unit: usize, first: usize, counters: &mut [Block]| {
        let seed = seeds[unit];
        for (offset, slot) in counters.iter_mut().enumerate() {
            *slot = counter(seed, (first + offset) as u32);
        }
    };
    with_masks(data, unit_size, fill, |batch, counters| {
        cipher.apply(Direction::Encrypt, counters);
        xor(batch, counters);
    });
}
