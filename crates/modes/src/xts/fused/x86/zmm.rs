//! Four blocks to a register.

use core::arch::x86_64::*;

use super::{Simd, Xmm};
use crate::doubling::REDUCTION;
use crate::xts::Block;

/// Proof of AVX-512 (F and BW), VAES and VPCLMULQDQ.
#[derive(Clone, Copy)]
pub(super) struct Zmm(pub(super) ());

impl Simd for Zmm {
    type Vector = __m512i;
    type OneLane = Xmm;

    const LANES: usize = 4;
    const KEY_FIRST: bool = false;
    const MASKS_IN_VECTORS: bool = true;

    #[inline(always)]
    fn one_lane(self) -> Xmm {
        Xmm(())
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m512i {
        // SAFETY: `self` proves the instruction, and the slice has a vector's length.
        unsafe { _mm512_loadu_si512(bytes[..Self::BYTES].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, vector: __m512i, bytes: &mut [u8]) {
        // SAFETY: `self` proves the instruction, and the slice has a vector's length.
        unsafe { _mm512_storeu_si512(bytes[..Self::BYTES].as_mut_ptr().cast(), vector) }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        // SAFETY: `self` proves the instruction, which faults on no address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    #[inline(always)]
    fn splat(self, block: &Block) -> __m512i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm512_broadcast_i32x4(Xmm(()).load(block)) }
    }

    #[inline(always)]
    fn first_lane(self, vector: __m512i) -> Block {
        // SAFETY: `self` proves the instruction.
        Xmm(()).first_lane(unsafe { _mm512_castsi512_si128(vector) })
    }

    #[inline(always)]
    fn last_lane(self, vector: __m512i) -> Block {
        // SAFETY: `self` proves the instruction.
        Xmm(()).last_lane(unsafe { _mm512_extracti32x4_epi32::<3>(vector) })
    }

    #[inline(always)]
    fn with_last_lane(self, vector: __m512i, block: &Block) -> __m512i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm512_inserti32x4::<3>(vector, Xmm(()).load(block)) }
    }

    #[inline(always)]
    fn xor(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm512_xor_si512(a, b) }
    }

    #[inline(always)]
    fn round<const DECRYPT: bool>(self, state: __m512i, key: __m512i) -> __m512i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if DECRYPT {
                _mm512_aesdec_epi128(state, key)
            } else {
                _mm512_aesenc_epi128(state, key)
            }
        }
    }

    #[inline(always)]
    fn last_round<const DECRYPT: bool>(self, state: __m512i, key: __m512i) -> __m512i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if DECRYPT {
                _mm512_aesdeclast_epi128(state, key)
            } else {
                _mm512_aesenclast_epi128(state, key)
            }
        }
    }

    #[inline(always)]
    fn times_rising_powers(self, masks: __m512i, power: usize) -> __m512i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let powers = _mm512_add_epi64(
                _mm512_set1_epi64(power as i64),
                _mm512_setr_epi64(0, 0, 1, 1, 2, 2, 3, 3),
            );
            let shifted = _mm512_sllv_epi64(masks, powers);
            let carries = _mm512_srlv_epi64(masks, _mm512_sub_epi64(_mm512_set1_epi64(64), powers));
            let reduced =
                _mm512_clmulepi64_epi128::<1>(carries, _mm512_set1_epi64(REDUCTION.into()));
            self.xor(self.xor(shifted, _mm512_bslli_epi128::<8>(carries)), reduced)
        }
    }

    #[inline(always)]
    fn shift_bytes(self, masks: __m512i, bytes: usize) -> __m512i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let (shifted, carries) =
                split_bytes!(_mm512_bslli_epi128, _mm512_bsrli_epi128, masks, bytes);
            self.xor(
                shifted,
                _mm512_clmulepi64_epi128::<0>(carries, _mm512_set1_epi64(REDUCTION.into())),
            )
        }
    }
}
