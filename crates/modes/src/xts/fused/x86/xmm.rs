//! One block to a register.

use core::arch::asm;
use core::arch::x86_64::*;
use core::mem::transmute;

use super::{OneLane, Simd};
use crate::doubling::REDUCTION;
use crate::xts::Block;

/// Proof of AES-NI, PCLMULQDQ and SSSE3.
#[derive(Clone, Copy)]
pub(super) struct Xmm(pub(super) ());

impl Simd for Xmm {
    type Vector = __m128i;
    type OneLane = Self;

    const LANES: usize = 1;
    const KEY_FIRST: bool = false;

    #[inline(always)]
    fn one_lane(self) -> Self {
        self
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m128i {
        // SAFETY: the slice has a vector's length, and the load needs no alignment.
        unsafe { _mm_loadu_si128(bytes[..Self::BYTES].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, vector: __m128i, bytes: &mut [u8]) {
        // SAFETY: the slice has a vector's length, and the store needs no alignment.
        unsafe { _mm_storeu_si128(bytes[..Self::BYTES].as_mut_ptr().cast(), vector) }
    }

    #[inline(always)]
    fn splat(self, block: &Block) -> __m128i {
        self.load(block)
    }

    #[inline(always)]
    fn first_lane(self, vector: __m128i) -> Block {
        // SAFETY: any 16 bytes are a block.
        unsafe { transmute(vector) }
    }

    #[inline(always)]
    fn last_lane(self, vector: __m128i) -> Block {
        self.first_lane(vector)
    }

    #[inline(always)]
    fn with_last_lane(self, _: __m128i, block: &Block) -> __m128i {
        self.load(block)
    }

    #[inline(always)]
    fn xor(self, a: __m128i, b: __m128i) -> __m128i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm_xor_si128(a, b) }
    }

    #[inline(always)]
    fn round<const DECRYPT: bool>(self, state: __m128i, key: __m128i) -> __m128i {
        // SAFETY: `self` proves the instructions.
        unsafe { if DECRYPT { _mm_aesdec_si128(state, key) } else { _mm_aesenc_si128(state, key) } }
    }

    #[inline(always)]
    fn last_round<const DECRYPT: bool>(self, state: __m128i, key: __m128i) -> __m128i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            if DECRYPT {
                _mm_aesdeclast_si128(state, key)
            } else {
                _mm_aesenclast_si128(state, key)
            }
        }
    }

    #[inline(always)]
    fn times_rising_powers(self, masks: __m128i, power: usize) -> __m128i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let shifted = _mm_sll_epi64(masks, _mm_cvtsi32_si128(power as i32));
            let carries = _mm_srl_epi64(masks, _mm_cvtsi32_si128(64 - power as i32));
            let reduced = _mm_clmulepi64_si128::<1>(carries, _mm_set1_epi64x(REDUCTION.into()));
            self.xor(self.xor(shifted, _mm_bslli_si128::<8>(carries)), reduced)
        }
    }

    #[inline(always)]
    fn shift_bytes(self, masks: __m128i, bytes: usize) -> __m128i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let (shifted, carries) = split_bytes!(_mm_bslli_si128, _mm_bsrli_si128, masks, bytes);
            self.xor(shifted, _mm_clmulepi64_si128::<0>(carries, _mm_set1_epi64x(REDUCTION.into())))
        }
    }

    /// The compiler's own choice, `shld`, takes several times as long on AMD.
    #[inline(always)]
    fn double(self, mask: u128) -> u128 {
        let (mut low, mut high) = (mask as u64, (mask >> 64) as u64);
        // SAFETY: baseline instructions that touch only the flags and the registers named.
        unsafe {
            asm!(
                "cqo",
                "add {low}, {low}",
                "adc rax, rax",
                "and edx, {reduction}",
                "xor {low}, rdx",
                low = inout(reg) low,
                inout("rax") high,
                out("rdx") _,
                reduction = const REDUCTION,
                options(pure, nomem, nostack),
            );
        }
        u128::from(high) << 64 | u128::from(low)
    }
}

impl OneLane for Xmm {
    #[inline(always)]
    fn shuffle(self, vector: __m128i, indices: __m128i) -> __m128i {
        // SAFETY: `self` proves the instruction.
        unsafe { _mm_shuffle_epi8(vector, indices) }
    }
}
