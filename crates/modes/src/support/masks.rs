//! A mask or a counter for every block, made a batch at a time.

use super::batches::BATCH;
use super::{BLOCK, Block};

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

/// `block ⊕ E(counter(seed, index))` for every block, given a seed for each unit.
#[cfg(any(feature = "hctr2", feature = "xcb"))]
#[inline(always)]
pub(crate) fn xor_keystream(
    cipher: &dyn super::Engine,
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
        cipher.apply(crate::Direction::Encrypt, counters);
        super::xor_long(batch, counters);
    });
}
