//! The ARMv8 cryptography extension.
#![allow(unsafe_code)]

use core::arch::aarch64::*;
use core::mem::transmute;

use super::simd::{OneLane, Paired, Simd};
use super::{Entry, entry};
use crate::doubling::REDUCTION;
use crate::xts::{Block, Kernel};

cpufeatures::new!(has_aes, "aes");

/// The kernel's entry point, if this CPU has its instructions.
pub(super) fn detect(kernel: Kernel) -> Option<Entry> {
    match kernel {
        Kernel::Armv8 => entry!(has_aes, "aes", Paired(Neon(())), 4),
        _ => None,
    }
}

pub(in crate::xts) fn avoids_512_bits() -> bool {
    false
}

/// Proof of NEON and the AES instructions.
#[derive(Clone, Copy)]
struct Neon(());

impl Neon {
    /// The first byte of `carries` times the modulus, as a block. The other bytes must be zero.
    #[inline(always)]
    fn reduce(self, carries: uint8x8_t) -> uint8x16_t {
        // SAFETY: `self` proves the instructions.
        unsafe { vreinterpretq_u8_p16(vmull_p8(vreinterpret_p8_u8(carries), vdup_n_p8(REDUCTION))) }
    }
}

// These intrinsics inline only into a function that itself enables them.
#[inline]
#[target_feature(enable = "aes")]
fn substitute<const DECRYPT: bool>(state: uint8x16_t, key: uint8x16_t) -> uint8x16_t {
    if DECRYPT { vaesdq_u8(state, key) } else { vaeseq_u8(state, key) }
}

#[inline]
#[target_feature(enable = "aes")]
fn mix<const DECRYPT: bool>(state: uint8x16_t) -> uint8x16_t {
    if DECRYPT { vaesimcq_u8(state) } else { vaesmcq_u8(state) }
}

impl Simd for Neon {
    type Vector = uint8x16_t;
    type OneLane = Self;

    const LANES: usize = 1;
    const KEY_FIRST: bool = true;

    #[inline(always)]
    fn one_lane(self) -> Self {
        self
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> uint8x16_t {
        // SAFETY: `self` proves the instruction, and the slice has a vector's length.
        unsafe { vld1q_u8(bytes[..Self::BYTES].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, vector: uint8x16_t, bytes: &mut [u8]) {
        // SAFETY: `self` proves the instruction, and the slice has a vector's length.
        unsafe { vst1q_u8(bytes[..Self::BYTES].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn splat(self, block: &Block) -> uint8x16_t {
        self.load(block)
    }

    #[inline(always)]
    fn first_lane(self, vector: uint8x16_t) -> Block {
        // SAFETY: any 16 bytes are a block.
        unsafe { transmute(vector) }
    }

    #[inline(always)]
    fn last_lane(self, vector: uint8x16_t) -> Block {
        self.first_lane(vector)
    }

    #[inline(always)]
    fn with_last_lane(self, _: uint8x16_t, block: &Block) -> uint8x16_t {
        self.load(block)
    }

    #[inline(always)]
    fn xor(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves the instruction.
        unsafe { veorq_u8(a, b) }
    }

    #[inline(always)]
    fn round<const DECRYPT: bool>(self, state: uint8x16_t, key: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves the instructions.
        unsafe { mix::<DECRYPT>(substitute::<DECRYPT>(state, key)) }
    }

    #[inline(always)]
    fn last_round<const DECRYPT: bool>(self, state: uint8x16_t, key: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves the instructions.
        unsafe { substitute::<DECRYPT>(state, key) }
    }

    #[inline(always)]
    fn times_rising_powers(self, masks: uint8x16_t, power: usize) -> uint8x16_t {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let halves = vreinterpretq_u64_u8(masks);
            let shifted = vreinterpretq_u8_u64(vshlq_u64(halves, vdupq_n_s64(power as i64)));
            let carries = vreinterpretq_u8_u64(vshlq_u64(halves, vdupq_n_s64(power as i64 - 64)));
            let moved_up = vextq_u8::<8>(vdupq_n_u8(0), carries);
            self.xor(self.xor(shifted, moved_up), self.reduce(vget_high_u8(carries)))
        }
    }

    #[inline(always)]
    fn shift_bytes(self, mut masks: uint8x16_t, bytes: usize) -> uint8x16_t {
        for _ in 0..bytes {
            // SAFETY: `self` proves the instructions.
            masks = unsafe {
                let carries = vget_low_u8(vextq_u8::<15>(masks, vdupq_n_u8(0)));
                self.xor(vextq_u8::<15>(vdupq_n_u8(0), masks), self.reduce(carries))
            };
        }
        masks
    }
}

impl OneLane for Neon {
    #[inline(always)]
    fn shuffle(self, vector: uint8x16_t, indices: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` proves the instruction.
        unsafe { vqtbl1q_u8(vector, indices) }
    }
}
