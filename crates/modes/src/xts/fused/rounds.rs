//! AES between two maskings, on as many vectors at once as keep the AES units busy.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use cipher::InOutBuf;

use super::simd::Simd;
use crate::round_keys::RoundKeys;
use crate::xts::{BLOCK, Block};

pub(super) type Buffers<'a> = InOutBuf<'a, 'a, u8>;

/// The blocks in the widest kernel's batch.
pub(super) const MAX_BATCH: usize = 32;

/// Blocks that vector loads take without crossing a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Aligned<const N: usize>(pub(super) [Block; N]);

impl<const N: usize> Aligned<N> {
    #[inline(always)]
    pub(super) const fn zeros() -> Self {
        Self([[0; BLOCK]; N])
    }
}

/// How many rounds call [`Interleaved::step`]. Every key size has this many.
pub(super) const STEPS: usize = 8;

/// Work for the integer units, to be spread between the rounds.
pub(super) trait Interleaved {
    fn step(&mut self, step: usize);
}

impl Interleaved for () {
    #[inline(always)]
    fn step(&mut self, _: usize) {}
}

/// Where the masks of a batch are.
pub(super) trait BatchMasks<S: Simd> {
    fn vector(&self, simd: S, index: usize) -> S::Vector;
}

/// In registers.
impl<S: Simd, const N: usize> BatchMasks<S> for [S::Vector; N] {
    #[inline(always)]
    fn vector(&self, _: S, index: usize) -> S::Vector {
        self[index]
    }
}

/// In memory, from where they are loaded for each use.
impl<S: Simd> BatchMasks<S> for [Block] {
    #[inline(always)]
    fn vector(&self, simd: S, index: usize) -> S::Vector {
        simd.load(&self.as_flattened()[index * S::BYTES..])
    }
}

/// `AES(state ^ mask) ^ mask` for each of `N` vectors.
#[inline(always)]
fn masked_aes<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut state: [S::Vector; N],
    masks: &(impl BatchMasks<S> + ?Sized),
    interleaved: &mut impl Interleaved,
) -> [S::Vector; N] {
    for i in 0..N {
        if !S::KEY_FIRST {
            state[i] = simd.xor(state[i], simd.splat(keys.key(0)));
        }
        state[i] = simd.xor(state[i], masks.vector(simd, i));
    }

    // Written out, because a loop this long might be left rolled.
    macro_rules! rounds {
        ($($round:literal)+) => {$(
            let key = simd.splat(keys.key($round + usize::from(!S::KEY_FIRST)));
            for i in 0..N {
                state[i] = simd.round::<DECRYPT>(state[i], key);
            }
            if $round < STEPS {
                interleaved.step($round);
                keep_order();
            }
        )+};
    }
    let rounds = keys.rounds();
    rounds!(0 1 2 3 4 5 6 7 8);
    if rounds > 10 {
        rounds!(9 10);
        if rounds > 12 {
            rounds!(11 12);
        }
    }

    let last_key = simd.splat(keys.key(rounds));
    for i in 0..N {
        let closing = simd.xor(last_key, masks.vector(simd, i));
        state[i] = if S::KEY_FIRST {
            let key = simd.splat(keys.key(rounds.saturating_sub(1)));
            simd.xor(simd.last_round::<DECRYPT>(state[i], key), closing)
        } else {
            simd.last_round::<DECRYPT>(state[i], closing)
        };
    }
    state
}

/// Emits nothing, but keeps the compiler from gathering the steps in one place, and from copying
/// masks and round keys to the stack.
#[inline(always)]
fn keep_order() {
    compiler_fence(SeqCst);
}

#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, bytes: &[u8]) -> [S::Vector; N] {
    let bytes = &bytes[..N * S::BYTES];
    let mut vectors = [simd.load(bytes); N];
    for i in 1..N {
        vectors[i] = simd.load(&bytes[i * S::BYTES..]);
    }
    vectors
}

/// [`masked_aes`] on the first `N` vectors of `data`. Gives back the rest.
#[inline(always)]
pub(super) fn batch<'a, S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    data: Buffers<'a>,
    masks: &(impl BatchMasks<S> + ?Sized),
    interleaved: &mut impl Interleaved,
) -> Buffers<'a> {
    let (mut batch, rest) = data.split_at(N * S::BYTES);
    let state = load(simd, batch.get_in());
    let state = masked_aes::<S, N, DECRYPT>(simd, keys, state, masks, interleaved);
    for i in 0..N {
        simd.store(state[i], &mut batch.get_out()[i * S::BYTES..]);
    }
    rest
}

/// [`masked_aes`] on any number of whole blocks.
#[inline(always)]
pub(super) fn any_blocks<S: Simd, const N: usize, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    mut data: Buffers<'_>,
    mut masks: &[Block],
) {
    while data.len() >= N * S::BYTES {
        data = batch::<S, N, DECRYPT>(simd, keys, data, &masks[..N * S::LANES], &mut ());
        masks = &masks[N * S::LANES..];
    }
    // These do not depend on one another, so the CPU overlaps them.
    while data.len() >= S::BYTES {
        data = batch::<S, 1, DECRYPT>(simd, keys, data, masks, &mut ());
        masks = &masks[S::LANES..];
    }
    while let Some(block) = data.get_in().first_chunk() {
        let block = one_block::<S, DECRYPT>(simd, keys, block, &masks[0]);
        data.get_out()[..BLOCK].copy_from_slice(&block);
        (data, masks) = (data.split_at(BLOCK).1, &masks[1..]);
    }
}

/// [`masked_aes`] on a lone block.
#[inline(always)]
pub(super) fn one_block<S: Simd, const DECRYPT: bool>(
    simd: S,
    keys: &RoundKeys,
    block: &Block,
    mask: &Block,
) -> Block {
    let lane = simd.one_lane();
    let (state, masks) = ([lane.load(block)], [lane.load(mask)]);
    let [state] = masked_aes::<S::OneLane, 1, DECRYPT>(lane, keys, state, &masks, &mut ());
    lane.first_lane(state)
}
