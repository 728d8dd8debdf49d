//! Serpent in the lanes of SSE2, AVX2 and AVX-512.
//!
//! The vector types are private, and only a function with their CPU feature makes a value of one.
#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::ops::{BitAnd, BitOr, BitXor, Not};

use super::rounds::in_lanes;
use super::word::Word;
use super::{Kernel, RoundKeys};
use crate::Block;

cpufeatures::new!(has_avx2, "avx2");
cpufeatures::new!(has_avx512, "avx2", "fma", "avx512f");

/// Those that this CPU can run, widest first.
pub(super) fn kernels<const ENCRYPT: bool>() -> impl Iterator<Item = Kernel> {
    // SAFETY: it is handed out only if the CPU has the feature.
    let avx512: Kernel = |keys, blocks| unsafe { with_avx512::<ENCRYPT>(keys, blocks) };
    // SAFETY: likewise.
    let avx2: Kernel = |keys, blocks| unsafe { with_avx2::<ENCRYPT>(keys, blocks) };
    let (avx512, avx2) = (has_avx512::get().then_some(avx512), has_avx2::get().then_some(avx2));
    [avx512, avx2, Some(in_lanes::<Sse2, ENCRYPT>)].into_iter().flatten()
}

#[target_feature(enable = "avx512f")]
fn with_avx512<const ENCRYPT: bool>(keys: &RoundKeys, blocks: &mut [Block]) {
    in_lanes::<Avx512, ENCRYPT>(keys, blocks);
}

#[target_feature(enable = "avx2")]
fn with_avx2<const ENCRYPT: bool>(keys: &RoundKeys, blocks: &mut [Block]) {
    in_lanes::<Avx2, ENCRYPT>(keys, blocks);
}

macro_rules! operator {
    ($name:ident, $trait:ident::$method:ident, $intrinsic:ident) => {
        impl $trait for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the type is used only where the CPU has its feature.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    };
}

/// The compiler turns two shifts into a rotation, and two gates into one, where AVX-512 has them.
macro_rules! vector {
    ($name:ident($register:ty): $splat:ident, $and:ident, $or:ident, $xor:ident, $left:ident,
     $right:ident, $low32:ident, $high32:ident, $low64:ident, $high64:ident) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        struct $name($register);

        operator!($name, BitAnd::bitand, $and);
        operator!($name, BitOr::bitor, $or);
        operator!($name, BitXor::bitxor, $xor);

        impl Not for $name {
            type Output = Self;

            #[inline(always)]
            fn not(self) -> Self {
                self ^ Self::splat(u32::MAX)
            }
        }

        impl $name {
            /// Transposes the 4 by 4 words that lie in the same 128 bits of each vector.
            #[inline(always)]
            fn transpose([Self(a), Self(b), Self(c), Self(d)]: [Self; 4]) -> [Self; 4] {
                // SAFETY: the type is used only where the CPU has its feature.
                unsafe {
                    let (a, b, c, d) = ($low32(a, b), $low32(c, d), $high32(a, b), $high32(c, d));
                    [$low64(a, b), $high64(a, b), $low64(c, d), $high64(c, d)].map(Self)
                }
            }
        }

        impl Word for $name {
            const LANES: usize = size_of::<Self>() / 4;

            #[inline(always)]
            fn splat(word: u32) -> Self {
                // SAFETY: the type is used only where the CPU has its feature.
                Self(unsafe { $splat(word as i32) })
            }

            #[inline(always)]
            fn shift_left(self, bits: u32) -> Self {
                // SAFETY: as in `splat`.
                Self(unsafe { $left(self.0, _mm_cvtsi32_si128(bits as i32)) })
            }

            #[inline(always)]
            fn rotate_left(self, bits: u32) -> Self {
                // SAFETY: as in `splat`.
                let wrapped = unsafe { $right(self.0, _mm_cvtsi32_si128(32 - bits as i32)) };
                self.shift_left(bits) | Self(wrapped)
            }

            #[inline(always)]
            fn load(blocks: &[Block]) -> [Self; 4] {
                assert_eq!(size_of_val(blocks), size_of::<[Self; 4]>());
                // SAFETY: the sizes are equal, and any bytes are a vector.
                Self::transpose(unsafe { blocks.as_ptr().cast::<[Self; 4]>().read_unaligned() })
            }

            #[inline(always)]
            fn store(words: [Self; 4], blocks: &mut [Block]) {
                assert_eq!(size_of_val(blocks), size_of::<[Self; 4]>());
                let target = blocks.as_mut_ptr().cast::<[Self; 4]>();
                // SAFETY: the sizes are equal.
                unsafe { target.write_unaligned(Self::transpose(words)) }
            }
        }
    };
}

vector!(Sse2(__m128i): _mm_set1_epi32, _mm_and_si128, _mm_or_si128, _mm_xor_si128,
    _mm_sll_epi32, _mm_srl_epi32,
    _mm_unpacklo_epi32, _mm_unpackhi_epi32, _mm_unpacklo_epi64, _mm_unpackhi_epi64);
vector!(Avx2(__m256i): _mm256_set1_epi32, _mm256_and_si256, _mm256_or_si256, _mm256_xor_si256,
    _mm256_sll_epi32, _mm256_srl_epi32,
    _mm256_unpacklo_epi32, _mm256_unpackhi_epi32, _mm256_unpacklo_epi64, _mm256_unpackhi_epi64);
vector!(Avx512(__m512i): _mm512_set1_epi32, _mm512_and_epi32, _mm512_or_epi32, _mm512_xor_epi32,
    _mm512_sll_epi32, _mm512_srl_epi32,
    _mm512_unpacklo_epi32, _mm512_unpackhi_epi32, _mm512_unpacklo_epi64, _mm512_unpackhi_epi64);
