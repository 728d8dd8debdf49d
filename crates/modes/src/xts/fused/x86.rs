//! AES-NI and VAES.
#![allow(unsafe_code)]

use core::arch::asm;
use core::arch::x86_64::*;
use core::mem::transmute;

use super::simd::{Paired, Simd};
use super::{Entry, entry};
use crate::doubling::REDUCTION;
use crate::xts::{Block, Kernel};

cpufeatures::new!(has_aes_ni, "aes", "pclmulqdq");
cpufeatures::new!(has_aes_ni_avx, "aes", "pclmulqdq", "avx");
cpufeatures::new!(has_vaes, "aes", "pclmulqdq", "avx2", "vaes", "vpclmulqdq");

/// The kernel's entry point, if this CPU has its instructions.
pub(super) fn detect(kernel: Kernel) -> Option<Entry> {
    // Eight registers in flight cover a latency of four cycles on two AES units.
    match kernel {
        Kernel::Vaes => entry!(has_vaes, "aes,pclmulqdq,avx2,vaes,vpclmulqdq", Ymm(()), 8),
        Kernel::AesNiAvx => entry!(has_aes_ni_avx, "aes,pclmulqdq,avx", Paired(Xmm(())), 4),
        Kernel::AesNi => entry!(has_aes_ni, "aes,pclmulqdq", Paired(Xmm(())), 4),
        _ => None,
    }
}

/// Proof of AES-NI and PCLMULQDQ.
#[derive(Clone, Copy)]
struct Xmm(());

impl Simd for Xmm {
    type Vector = __m128i;

    const LANES: usize = 1;
    const KEY_FIRST: bool = false;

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
    fn last_lane(self, vector: __m128i) -> Block {
        // SAFETY: any 16 bytes are a block.
        unsafe { transmute(vector) }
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
    fn times_x8(self, masks: __m128i) -> __m128i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let carries = _mm_bsrli_si128::<15>(masks);
            let reduced = _mm_clmulepi64_si128::<0>(carries, _mm_set1_epi64x(REDUCTION.into()));
            self.xor(_mm_bslli_si128::<1>(masks), reduced)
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

/// Proof of AVX2, VAES and VPCLMULQDQ.
#[derive(Clone, Copy)]
struct Ymm(());

impl Simd for Ymm {
    type Vector = __m256i;

    const LANES: usize = 2;
    const KEY_FIRST: bool = false;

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
    fn last_lane(self, vector: __m256i) -> Block {
        // SAFETY: `self` proves the instruction.
        Xmm(()).last_lane(unsafe { _mm256_extracti128_si256::<1>(vector) })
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
    fn times_x8(self, masks: __m256i) -> __m256i {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let carries = _mm256_bsrli_epi128::<15>(masks);
            let reduced =
                _mm256_clmulepi64_epi128::<0>(carries, _mm256_set1_epi64x(REDUCTION.into()));
            self.xor(_mm256_bslli_epi128::<1>(masks), reduced)
        }
    }

    #[inline(always)]
    fn double(self, mask: u128) -> u128 {
        Xmm(()).double(mask)
    }
}
