//! Two blocks to a register.

use core::arch::x86_64::*;

use super::{Simd, Xmm};
use crate::doubling::REDUCTION;
use crate::xts::Block;

/// Proof of AVX2, VAES and VPCLMULQDQ.
#[derive(Clone, Copy)]
pub(super) struct Ymm(pub(super) ());

impl Simd for Ymm {
    type Vector = __m256i;
    type OneLane = Xmm;

    const LANES: usize = 2;
    const KEY_FIRST: bool = false;

    #[inline(always)]
    fn one_lane(self) -> Xmm {
        Xmm(())
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m256i {
        // SAFETY: `self` proves the instruction, and the slice has a vector's length.
        unsafe { _mm256_loadu_si256(bytes[..Self::BYTES].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, vector: __m256i, bytes: &mut [u8]) {
        // SAFETY: `self` proves the instruction, and the slice has a vector's length.
        unsafe { _mm256_storeu_si256(bytes[..Self::BYTES].as_mut_ptr().cast(), vector) }
    }

    #[inline(always)]
    fn splat(self, block: &Block) -> __m256i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm256_broadcastsi128_si256(Xmm(()).load(block)) }
    }

    #[inline(always)]
    fn first_lane(self, vector: __m256i) -> Block {
        // SAFETY: `self` proves the instruction.
        Xmm(()).first_lane(unsafe { _mm256_castsi256_si128(vector) })
    }

    #[inline(always)]
    fn last_lane(self, vector: __m256i) -> Block {
        // SAFETY: `self` proves the instruction.
        Xmm(()).last_lane(unsafe { _mm256_extracti128_si256::<1>(vector) })
    }

    #[inline(always)]
    fn with_last_lane(self, vector: __m256i, block: &Block) -> __m256i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm256_inserti128_si256::<1>(vector, Xmm(()).load(block)) }
    }

    #[inline(always)]
    fn xor(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm256_xor_si256(a, b) }
    }

    #[inline(always)]
    fn round<const DECRYPT: bool>(self, state: __m256i, key: __m256i) -> __m256i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if DECRYPT {
                _mm256_aesdec_epi128(state, key)
            } else {
                _mm256_aesenc_epi128(state, key)
            }
        }
    }

    #[inline(always)]
    fn last_round<const DECRYPT: bool>(self, state: __m256i, key: __m256i) -> __m256i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if DECRYPT {
                _mm256_aesdeclast_epi128(state, key)
            } else {
                _mm256_aesenclast_epi128(state, key)
            }
        }
    }

    #[inline(always)]
    fn times_rising_powers(self, masks: __m256i, power: usize) -> __m256i {
        let low = power as i64;
        // SAFETY: `self` proves the instructions.
        unsafe {
            let powers = _mm256_setr_epi64x(low, low, low + 1, low + 1);
            let shifted = _mm256_sllv_epi64(masks, powers);
            let carries =
                _mm256_srlv_epi64(masks, _mm256_sub_epi64(_mm256_set1_epi64x(64), powers));
            let reduced =
                _mm256_clmulepi64_epi128::<1>(carries, _mm256_set1_epi64x(REDUCTION.into()));
            self.xor(self.xor(shifted, _mm256_bslli_epi128::<8>(carries)), reduced)
        }
    }

    #[inline(always)]
    fn shift_bytes(self, masks: __m256i, bytes: usize) -> __m256i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let (shifted, carries) =
                split_bytes!(_mm256_bslli_epi128, _mm256_bsrli_epi128, masks, bytes);
            self.xor(
                shifted,
                _mm256_clmulepi64_epi128::<0>(carries, _mm256_set1_epi64x(REDUCTION.into())),
            )
        }
    }

    #[inline(always)]
    fn double(self, mask: u128) -> u128 {
        Xmm(()).double(mask)
    }
}
