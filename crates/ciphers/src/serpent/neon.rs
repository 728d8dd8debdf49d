//! Serpent in the lanes of NEON. This module is compiled only for targets that always have it.
#![allow(unsafe_code)]

use core::arch::aarch64::*;
use core::ops::{BitAnd, BitOr, BitXor, Not};

use super::word::Word;
use crate::Block;

#[derive(Clone, Copy)]
pub(super) struct Neon(uint32x4_t);

macro_rules! operator {
    ($trait:ident::$method:ident, $intrinsic:ident $(, $other:ident)?) => {
        impl $trait for Neon {
            type Output = Self;

            #[inline(always)]
            fn $method(self $(, $other: Self)?) -> Self {
                // SAFETY: the target has NEON.
                Self(unsafe { $intrinsic(self.0 $(, $other.0)?) })
            }
        }
    };
}

operator!(BitAnd::bitand, vandq_u32, other);
operator!(BitOr::bitor, vorrq_u32, other);
operator!(BitXor::bitxor, veorq_u32, other);
operator!(Not::not, vmvnq_u32);

impl Neon {
    /// A negative count shifts to the right.
    #[inline(always)]
    fn shift(self, bits: i32) -> Self {
        // SAFETY: the target has NEON.
        Self(unsafe { vshlq_u32(self.0, vdupq_n_s32(bits)) })
    }
}

impl Word for Neon {
    const LANES: usize = 4;

    #[inline(always)]
    fn splat(word: u32) -> Self {
        // SAFETY: the target has NEON.
        Self(unsafe { vdupq_n_u32(word) })
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        self.shift(bits as i32)
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        self.shift(bits as i32) | self.shift(bits as i32 - 32)
    }

    #[inline(always)]
    fn load(blocks: &[Block]) -> [Self; 4] {
        let words: [_; 4] = core::array::from_fn(|i| u32::load(&blocks[i..]));
        // SAFETY: the target has NEON, and these are the sixteen words that it reads.
        let uint32x4x4_t(a, b, c, d) = unsafe { vld4q_u32(words.as_ptr().cast()) };
        [a, b, c, d].map(Self)
    }

    #[inline(always)]
    fn store([a, b, c, d]: [Self; 4], blocks: &mut [Block]) {
        let mut words = [[0; 4]; 4];
        // SAFETY: the target has NEON, and these are the sixteen words that it writes.
        unsafe { vst4q_u32(words.as_mut_ptr().cast(), uint32x4x4_t(a.0, b.0, c.0, d.0)) };
        (0..4).for_each(|i| u32::store(words[i], &mut blocks[i..]));
    }
}
