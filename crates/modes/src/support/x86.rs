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
pub(crate) struct Vaes {
    /// Proof of the same on 512 bits.
    has_512_bits: bool,
}

impl Vaes {
    pub(crate) fn detect() -> Option<Self> {
        Self::for_kernel(Kernel::available().next()?)
    }

    fn for_kernel(kernel: Kernel) -> Option<Self> {
        let is_vaes = matches!(kernel, Kernel::Vaes | Kernel::Vaes512) && kernel.is_available();
        is_vaes.then_some(Self { has_512_bits: kernel == Kernel::Vaes512 })
    }

    /// AES on each whole block.
    pub(crate) fn aes<const ENCRYPT: bool>(self, keys: &RoundKeys, blocks: &mut [u8]) {
        let mut blocks = super::blocks_of(blocks);
        // Less than a batch is bound by latency, and would gain nothing from the width.
        if self.has_512_bits && blocks.len() >= 32 {
            let batches;
            (batches, blocks) = blocks.as_chunks_mut();
            // SAFETY: `self` proves the features.
            unsafe { aes_512::<ENCRYPT>(keys, batches) }
        }
        // SAFETY: `self` proves the features.
        unsafe { aes::<ENCRYPT>(keys, blocks) }
    }

    /// As [`add_doublings`](super::add_doublings), eight blocks at a time. Gives the last mask.
    pub(super) fn add_doublings(self, octets: &mut [[Block; 8]], mask: u128) -> u128 {
        // SAFETY: `self` proves the features.
        unsafe { add_doublings(octets, mask) }
    }
}

#[target_feature(enable = "avx512f,vaes")]
fn aes_512<const ENCRYPT: bool>(keys: &RoundKeys, batches: &mut [[Block; 32]]) {
    let key = |round| _mm512_broadcast_i32x4(vector(*keys.key(round)));
    for batch in batches {
        // SAFETY: both types are 512 bytes with no invalid values.
        let mut states: [__m512i; 8] = unsafe { transmute(*batch) };
        for state in &mut states {
            *state = _mm512_xor_si512(*state, key(0));
        }
        for round in 1..keys.rounds() {
            let key = key(round);
            for state in &mut states {
                *state = match ENCRYPT {
                    true => _mm512_aesenc_epi128(*state, key),
                    false => _mm512_aesdec_epi128(*state, key),
                };
            }
        }
        let key = key(keys.rounds());
        for state in &mut states {
            *state = match ENCRYPT {
                true => _mm512_aesenclast_epi128(*state, key),
                false => _mm512_aesdeclast_epi128(*state, key),
            };
        }
        // SAFETY: as above.
        *batch = unsafe { transmute::<[__m512i; 8], [Block; 32]>(states) };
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

#[cfg(test)]
mod tests {
    use cipher::KeyInit;
    use sectorlock_testkit::seeded_bytes;

    use super::*;
    use crate::Direction;
    use crate::support::Engine;

    /// `Aes` takes one width, so its own tests would leave the other out.
    #[test]
    fn each_width_of_this_cpu_equals_the_aes_crate() {
        let key = seeded_bytes(1, 32);
        let references: [(usize, &dyn Engine); 3] = [
            (16, &::aes::Aes128::new_from_slice(&key[..16]).unwrap()),
            (24, &::aes::Aes192::new_from_slice(&key[..24]).unwrap()),
            (32, &::aes::Aes256::new_from_slice(&key).unwrap()),
        ];
        for cpu in Kernel::available().filter_map(Vaes::for_kernel) {
            for (key_length, reference) in references {
                let keys = RoundKeys::for_encryption(&key[..key_length]);
                for blocks in 0..=97 {
                    let case = (cpu.has_512_bits, key_length, blocks);
                    let plain = seeded_bytes(blocks as u64, 16 * blocks);
                    let (mut data, mut expected) = (plain.clone(), plain.clone());
                    reference.apply(Direction::Encrypt, &mut expected);
                    cpu.aes::<true>(&keys, &mut data);
                    assert!(data == expected, "encrypt {case:?}");
                    cpu.aes::<false>(&keys.inverted(), &mut data);
                    assert!(data == plain, "decrypt {case:?}");
                }
            }
        }
    }
}
