//! Kernels for CPUs with VAES, whose AES is so fast that everything around it shows.
#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::mem::transmute;

use super::Block;
use crate::doubling::{REDUCTION, double};
use crate::round_keys::RoundKeys;
use crate::xts::Kernel;

cpufeatures::new!(has_avx2, "avx2");

#[inline(always)]
pub(crate) fn vector(block: Block) -> __m128i {
    // SAFETY: both types are sixteen bytes with no invalid values.
    unsafe { transmute(block) }
}

#[inline(always)]
pub(crate) fn block(vector: __m128i) -> Block {
    // SAFETY: both types are sixteen bytes with no invalid values.
    unsafe { transmute(vector) }
}

#[inline(always)]
pub(crate) fn wide(pair: [Block; 2]) -> __m256i {
    // SAFETY: both types are 32 bytes with no invalid values.
    unsafe { transmute(pair) }
}

#[inline(always)]
fn pair(wide: __m256i) -> [Block; 2] {
    // SAFETY: both types are 32 bytes with no invalid values.
    unsafe { transmute(wide) }
}

/// See [`vectorised`](super::vectorised).
#[inline(always)]
pub(super) fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2")]
    fn compiled<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    // SAFETY: the call is made only if the CPU has the feature.
    if has_avx2::get() { unsafe { compiled(work) } } else { work() }
}

/// Proof of AES-NI, AVX2, VAES and VPCLMULQDQ that give right answers.
#[derive(Clone, Copy)]
pub(crate) struct Vaes(());

impl Vaes {
    pub(crate) fn detect() -> Option<Self> {
        Kernel::Vaes.is_available().then_some(Self(()))
    }

    /// AES on each whole block.
    pub(crate) fn aes<const ENCRYPT: bool>(self, keys: &RoundKeys, blocks: &mut [u8]) {
        // SAFETY: `self` proves the features.
        unsafe { aes::<ENCRYPT>(keys, super::blocks_of(blocks)) }
    }

    /// As [`add_doublings`](super::add_doublings), eight blocks at a time. Gives the last mask.
    pub(super) fn add_doublings(self, octets: &mut [[Block; 8]], mask: u128) -> u128 {
        // SAFETY: `self` proves the features.
        unsafe { add_doublings(octets, mask) }
    }
}

#[target_feature(enable = "aes,avx2,vaes")]
fn aes<const ENCRYPT: bool>(keys: &RoundKeys, blocks: &mut [Block]) {
    // Eight registers in flight cover a latency of four cycles on two AES units.
    let (pairs, odd) = blocks.as_chunks_mut();
    let (batches, pairs) = pairs.as_chunks_mut();
    for batch in batches {
        aes_on_pairs::<8, ENCRYPT>(keys, batch);
    }
    for pair in pairs {
        aes_on_pairs::<1, ENCRYPT>(keys, core::array::from_mut(pair));
    }
    if let [last] = odd {
        let mut state = _mm_xor_si128(vector(*last), vector(*keys.key(0)));
        for round in 1..keys.rounds() {
            let key = vector(*keys.key(round));
            state =
                if ENCRYPT { _mm_aesenc_si128(state, key) } else { _mm_aesdec_si128(state, key) };
        }
        let key = vector(*keys.key(keys.rounds()));
        *last = block(match ENCRYPT {
            true => _mm_aesenclast_si128(state, key),
            false => _mm_aesdeclast_si128(state, key),
        });
    }
}

#[inline]
#[target_feature(enable = "avx2,vaes")]
fn aes_on_pairs<const N: usize, const ENCRYPT: bool>(
    keys: &RoundKeys,
    pairs: &mut [[Block; 2]; N],
) {
    let key = |round| _mm256_broadcastsi128_si256(vector(*keys.key(round)));
    let mut states = [key(0); N];
    for i in 0..N {
        states[i] = _mm256_xor_si256(states[i], wide(pairs[i]));
    }
    for round in 1..keys.rounds() {
        let key = key(round);
        for state in &mut states {
            *state = match ENCRYPT {
                true => _mm256_aesenc_epi128(*state, key),
                false => _mm256_aesdec_epi128(*state, key),
            };
        }
    }
    let key = key(keys.rounds());
    for i in 0..N {
        pairs[i] = pair(match ENCRYPT {
            true => _mm256_aesenclast_epi128(states[i], key),
            false => _mm256_aesdeclast_epi128(states[i], key),
        });
    }
}

/// Eight consecutive masks advance together by x^8, which moves whole bytes.
#[target_feature(enable = "avx2,vpclmulqdq")]
fn add_doublings(octets: &mut [[Block; 8]], mask: u128) -> u128 {
    let mut masks = [_mm256_setzero_si256(); 4];
    let mut latest = mask;
    for masks in &mut masks {
        let first = double(latest);
        latest = double(first);
        let [a, b, c, d] = [first, first >> 64, latest, latest >> 64];
        *masks = _mm256_setr_epi64x(a as i64, b as i64, c as i64, d as i64);
    }
    let reduction = _mm256_set1_epi64x(REDUCTION.into());
    let mut last_used = wide([mask.to_le_bytes(); 2]);
    for octet in octets {
        last_used = masks[3];
        for (blocks, masks) in octet.as_chunks_mut().0.iter_mut().zip(&mut masks) {
            *blocks = pair(_mm256_xor_si256(wide(*blocks), *masks));
            let carries = _mm256_clmulepi64_epi128(_mm256_bsrli_epi128(*masks, 15), reduction, 0);
            *masks = _mm256_xor_si256(_mm256_bslli_epi128(*masks, 1), carries);
        }
    }
    u128::from_le_bytes(pair(last_used)[1])
}
