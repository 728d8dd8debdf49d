//! AEGIS on AES-NI. Through the `aes` crate, each round would be a call.
#![allow(unsafe_code)]

use std::arch::x86_64::{__m128i, _mm_aesenc_si128, _mm_and_si128, _mm_xor_si128};
use std::mem::transmute;
use std::ops::{BitAnd, BitXor};

use super::{Block, Job, Word};

/// Exists only on a CPU that has AES-NI.
pub(super) struct AesNi(());

impl AesNi {
    pub(super) fn detect() -> Option<Self> {
        is_x86_feature_detected!("aes").then_some(Self(()))
    }

    pub(super) fn run(self, job: Job<'_>) -> Block {
        #[target_feature(enable = "aes")]
        fn run(job: Job<'_>) -> Block {
            job.run_on::<Register>()
        }
        // SAFETY: `detect` found the feature.
        unsafe { run(job) }
    }
}

/// Used only inside [`AesNi::run`].
#[derive(Clone, Copy)]
struct Register(__m128i);

impl Word for Register {
    #[inline(always)]
    fn load(block: Block) -> Self {
        // SAFETY: both types are sixteen bytes with no invalid values.
        Self(unsafe { transmute::<Block, __m128i>(block) })
    }

    #[inline(always)]
    fn store(self) -> Block {
        // SAFETY: as in `load`.
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    fn aes_round(self, key: Self) -> Self {
        // SAFETY: a register exists only after `detect` has found the feature.
        Self(unsafe { _mm_aesenc_si128(self.0, key.0) })
    }
}

impl BitXor for Register {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        // SAFETY: every CPU with AES-NI has SSE2.
        Self(unsafe { _mm_xor_si128(self.0, other.0) })
    }
}

impl BitAnd for Register {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        // SAFETY: every CPU with AES-NI has SSE2.
        Self(unsafe { _mm_and_si128(self.0, other.0) })
    }
}
