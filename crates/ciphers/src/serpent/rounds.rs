//! The 32 rounds, written once for every width.
//!
//! Everything is inlined, so that it is compiled with the CPU features of the kernel that calls it.

use super::RoundKeys;
use super::sboxes::*;
use super::word::Word;
use crate::Block;

/// The blocks in two of the widest vectors.
const WIDEST: usize = 32;

/// With fewer blocks than this, one at a time is faster than a pair of half-empty vectors.
const FEWEST: usize = 3;

#[inline(never)]
pub(super) fn one_by_one<const ENCRYPT: bool>(keys: &RoundKeys, blocks: &mut [Block]) {
    for block in blocks.chunks_exact_mut(1) {
        let [words] = rounds::<u32, 1, ENCRYPT>(keys, [u32::load(block)]);
        u32::store(words, block);
    }
}

/// Works on two vectors of blocks at a time, because most steps of a round wait for the one before.
#[inline(always)]
#[allow(dead_code, reason = "some architectures have no vector kernel")]
pub(super) fn in_lanes<W: Word, const ENCRYPT: bool>(keys: &RoundKeys, blocks: &mut [Block]) {
    let width = 2 * W::LANES;
    for group in blocks.chunks_mut(width) {
        if group.len() < FEWEST {
            return one_by_one::<ENCRYPT>(keys, group);
        }
        let mut padded = None;
        let whole = if group.len() == width {
            &mut *group
        } else {
            let padded = padded.insert([[0; 16]; WIDEST]);
            padded[..group.len()].copy_from_slice(group);
            &mut padded[..width]
        };
        let (first, second) = whole.split_at_mut(W::LANES);
        let words = rounds::<W, 2, ENCRYPT>(keys, [W::load(first), W::load(second)]);
        W::store(words[0], first);
        W::store(words[1], second);
        if let Some(padded) = &padded {
            group.copy_from_slice(&padded[..group.len()]);
        }
    }
}

#[inline(always)]
fn rounds<W: Word, const N: usize, const ENCRYPT: bool>(
    [keys @ .., last_key]: &RoundKeys,
    mut states: [[W; 4]; N],
) -> [[W; 4]; N] {
    macro_rules! each {
        ($state:ident => $next:expr) => {
            for slot in &mut states {
                let $state = *slot;
                *slot = $next;
            }
        };
    }
    // The last round has a key in the place of its linear transformation.
    let octets = keys.as_chunks::<8>().0.iter().enumerate();
    if ENCRYPT {
        for (octet, keys) in octets {
            each!(x => transform(s0(mix(x, &keys[0]))));
            each!(x => transform(s1(mix(x, &keys[1]))));
            each!(x => transform(s2(mix(x, &keys[2]))));
            each!(x => transform(s3(mix(x, &keys[3]))));
            each!(x => transform(s4(mix(x, &keys[4]))));
            each!(x => transform(s5(mix(x, &keys[5]))));
            each!(x => transform(s6(mix(x, &keys[6]))));
            each!(x => s7(mix(x, &keys[7])));
            if octet < 3 {
                each!(x => transform(x));
            }
        }
        each!(x => mix(x, last_key));
    } else {
        each!(x => mix(x, last_key));
        for (octet, keys) in octets.rev() {
            if octet < 3 {
                each!(x => inverse_transform(x));
            }
            each!(x => mix(inverse_s7(x), &keys[7]));
            each!(x => mix(inverse_s6(inverse_transform(x)), &keys[6]));
            each!(x => mix(inverse_s5(inverse_transform(x)), &keys[5]));
            each!(x => mix(inverse_s4(inverse_transform(x)), &keys[4]));
            each!(x => mix(inverse_s3(inverse_transform(x)), &keys[3]));
            each!(x => mix(inverse_s2(inverse_transform(x)), &keys[2]));
            each!(x => mix(inverse_s1(inverse_transform(x)), &keys[1]));
            each!(x => mix(inverse_s0(inverse_transform(x)), &keys[0]));
        }
    }
    states
}

#[inline(always)]
fn mix<W: Word>([a, b, c, d]: [W; 4], key: &[u32; 4]) -> [W; 4] {
    [a ^ W::splat(key[0]), b ^ W::splat(key[1]), c ^ W::splat(key[2]), d ^ W::splat(key[3])]
}

/// The linear transformation of section 3.
#[inline(always)]
fn transform<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let (a, c) = (a.rotate_left(13), c.rotate_left(3));
    let (b, d) = ((b ^ a ^ c).rotate_left(1), (d ^ c ^ a.shift_left(3)).rotate_left(7));
    [(a ^ b ^ d).rotate_left(5), b, (c ^ d ^ b.shift_left(7)).rotate_left(22), d]
}

#[inline(always)]
fn inverse_transform<W: Word>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let (a, c) = (a.rotate_left(32 - 5) ^ b ^ d, c.rotate_left(32 - 22) ^ d ^ b.shift_left(7));
    let (b, d) = (b.rotate_left(32 - 1) ^ a ^ c, d.rotate_left(32 - 7) ^ c ^ a.shift_left(3));
    [a.rotate_left(32 - 13), b, c.rotate_left(32 - 3), d]
}
