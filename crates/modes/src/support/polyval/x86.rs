//! POLYVAL by PCLMULQDQ or VPCLMULQDQ, with one reduction for every 32 blocks.
#![allow(unsafe_code)]

use core::arch::x86_64::*;

use zeroize::Zeroizing;

use crate::support::Block;
use crate::support::x86::{block, vector, wide};

cpufeatures::new!(has_narrow, "pclmulqdq");
cpufeatures::new!(has_wide, "pclmulqdq", "avx2", "vpclmulqdq");

const STRIDE: usize = 32;

/// Exists only on a CPU that has PCLMULQDQ.
#[derive(Clone)]
pub(super) struct Kernel {
    /// The key's powers from the 32nd down to the first.
    powers: Zeroizing<[Block; STRIDE]>,
}

impl Kernel {
    pub(super) fn new(key: Block, times_key: impl Fn(Block) -> Block) -> Option<Self> {
        has_narrow::get().then(|| {
            let mut powers = Zeroizing::new([key; STRIDE]);
            for i in (1..STRIDE).rev() {
                powers[i - 1] = times_key(powers[i]);
            }
            Self { powers }
        })
    }

    pub(super) fn absorb(&self, state: Block, blocks: &[Block]) -> Block {
        if has_wide::get() {
            // SAFETY: the CPU has the features, as just checked.
            unsafe { absorb_wide(&self.powers, state, blocks) }
        } else {
            self.absorb_narrow(state, blocks)
        }
    }

    pub(super) fn absorb_narrow(&self, state: Block, blocks: &[Block]) -> Block {
        // SAFETY: `new` found PCLMULQDQ.
        unsafe { absorb(&self.powers, state, blocks, |sum, a, b| sum.add_all(a, b)) }
    }
}

#[target_feature(enable = "pclmulqdq,avx2,vpclmulqdq")]
fn absorb_wide(powers: &[Block; STRIDE], state: Block, blocks: &[Block]) -> Block {
    absorb(powers, state, blocks, |sum, a, b| sum.add_pairs(a, b))
}

#[inline]
#[target_feature(enable = "pclmulqdq")]
fn absorb(
    powers: &[Block; STRIDE],
    state: Block,
    blocks: &[Block],
    add_products: impl Fn(Sum, &[Block], &[Block]) -> Sum,
) -> Block {
    let mut state = vector(state);
    for blocks in blocks.chunks(STRIDE) {
        let powers = &powers[STRIDE - blocks.len()..];
        let zero = _mm_setzero_si128();
        let sum = add_products(Sum { low: zero, middle: zero, high: zero }, blocks, powers);
        // The state joins last, so the other products need not wait for the previous reduction.
        state = sum.add(state, vector(powers[0])).reduce();
    }
    block(state)
}

/// An unreduced sum of products: `low + middle·x^64 + high·x^128`.
#[derive(Clone, Copy)]
struct Sum {
    low: __m128i,
    middle: __m128i,
    high: __m128i,
}

impl Sum {
    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    fn add(self, a: __m128i, b: __m128i) -> Self {
        let cross =
            _mm_xor_si128(_mm_clmulepi64_si128(a, b, 0x01), _mm_clmulepi64_si128(a, b, 0x10));
        Self {
            low: _mm_xor_si128(self.low, _mm_clmulepi64_si128(a, b, 0x00)),
            middle: _mm_xor_si128(self.middle, cross),
            high: _mm_xor_si128(self.high, _mm_clmulepi64_si128(a, b, 0x11)),
        }
    }

    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    fn add_all(mut self, a: &[Block], b: &[Block]) -> Self {
        for (a, b) in a.iter().zip(b) {
            self = self.add(vector(*a), vector(*b));
        }
        self
    }

    #[inline]
    #[target_feature(enable = "pclmulqdq,avx2,vpclmulqdq")]
    fn add_pairs(self, a: &[Block], b: &[Block]) -> Self {
        let ((a_pairs, a_rest), (b_pairs, b_rest)) = (a.as_chunks::<2>(), b.as_chunks::<2>());
        let mut low = _mm256_zextsi128_si256(self.low);
        let mut middle = _mm256_zextsi128_si256(self.middle);
        let mut high = _mm256_zextsi128_si256(self.high);
        for (a, b) in a_pairs.iter().zip(b_pairs) {
            let (a, b) = (wide(*a), wide(*b));
            low = _mm256_xor_si256(low, _mm256_clmulepi64_epi128(a, b, 0x00));
            middle = _mm256_xor_si256(middle, _mm256_clmulepi64_epi128(a, b, 0x01));
            middle = _mm256_xor_si256(middle, _mm256_clmulepi64_epi128(a, b, 0x10));
            high = _mm256_xor_si256(high, _mm256_clmulepi64_epi128(a, b, 0x11));
        }
        let fold = |v| _mm_xor_si128(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
        Self { low: fold(low), middle: fold(middle), high: fold(high) }.add_all(a_rest, b_rest)
    }

    /// Montgomery reduction: divides by x^128, 64 bits at a time.
    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    fn reduce(self) -> __m128i {
        let modulus = _mm_set_epi64x(0, 0xc2 << 56);
        let shift_out =
            |v| _mm_xor_si128(_mm_shuffle_epi32(v, 0x4e), _mm_clmulepi64_si128(v, modulus, 0x00));
        _mm_xor_si128(self.high, shift_out(_mm_xor_si128(self.middle, shift_out(self.low))))
    }
}
