//! SHA-256's compression function (FIPS 180-4, 6.2.2) for several messages on x86-64.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Block, Compress, Kernels};

/// Section 4.2.2.
static K: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];

/// The shuffle that reads four big-endian words.
const BYTE_SWAP: [u8; 16] = [3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12];

pub(super) fn kernels() -> Kernels {
    macro_rules! kernel {
        ($function:ident if $($feature:tt),*) => {{
            // SAFETY: it is handed out only if the CPU has the features.
            let kernel: Compress<_> = |states, messages| unsafe { $function(states, messages) };
            ($(is_x86_feature_detected!($feature))&&*).then_some(kernel)
        }};
    }
    Kernels {
        avx512: kernel!(avx512 if "avx512f", "avx512bw"),
        avx2: kernel!(avx2 if "avx2"),
        sha_ni: kernel!(sha_ni if "sha", "ssse3"),
    }
}

/// Repeats `$body` with `$i` as a constant, so that arrays indexed by it stay in registers.
macro_rules! unroll {
    ($i:ident in [$($value:literal)*] $body:block) => { $({ const $i: usize = $value; $body })* };
}

/// A message in each 32-bit lane. The compiler makes rotations and three-input gates of the shifts
/// and logic where AVX-512 has them.
macro_rules! in_lanes {
    ($name:ident, $features:literal, $lanes:literal, $vector:ty: $splat:ident, $add:ident,
     $xor:ident, $or:ident, $left:ident, $right:ident, $shuffle:ident,
     $low32:ident, $high32:ident, $low64:ident, $high64:ident, $choose:expr, $majority:expr) => {
        #[target_feature(enable = $features)]
        fn $name(states: &mut [[u32; $lanes]; 8], messages: [&[Block]; $lanes]) {
            macro_rules! rotate {
                ($x:expr, $bits:literal) => { $or($right::<$bits>($x), $left::<{ 32 - $bits }>($x)) };
            }
            // SAFETY: the sizes are equal, and any bytes are a vector.
            let vector = |parts| unsafe { transmute::<[[u8; 16]; $lanes / 4], $vector>(parts) };
            // SAFETY: likewise.
            let mut state = unsafe { transmute::<[[u32; $lanes]; 8], [$vector; 8]>(*states) };
            let (swap, count) = (vector([BYTE_SWAP; _]), messages[0].len());
            assert!(messages.iter().all(|blocks| blocks.len() == count));

            for index in 0..count {
                let mut w = [swap; 16];
                unroll!(QUARTER in [0 1 2 3] {
                    // Each 128 bits of the four rows hold four words of four messages, to transpose.
                    let mut rows = [swap; 4];
                    unroll!(ROW in [0 1 2 3] {
                        let mut parts = [[0; 16]; _];
                        for (i, part) in parts.iter_mut().enumerate() {
                            // SAFETY: every message has `count` blocks.
                            let block = unsafe { messages[4 * i + ROW].get_unchecked(index) };
                            *part = block.as_chunks().0[QUARTER];
                        }
                        rows[ROW] = $shuffle(vector(parts), swap);
                    });
                    let [a, b, c, d] = rows;
                    let (a, b, c, d) = ($low32(a, b), $low32(c, d), $high32(a, b), $high32(c, d));
                    let words = [$low64(a, b), $high64(a, b), $low64(c, d), $high64(c, d)];
                    w[4 * QUARTER..][..4].copy_from_slice(&words);
                });

                let mut working = state;
                for (pass, k) in K.as_chunks::<16>().0.iter().enumerate() {
                    if pass > 0 {
                        unroll!(T in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
                            let (x, y) = (w[(T + 1) % 16], w[(T + 14) % 16]);
                            let sigma0 = $xor($xor(rotate!(x, 7), rotate!(x, 18)), $right::<3>(x));
                            let sigma1 = $xor($xor(rotate!(y, 17), rotate!(y, 19)), $right::<10>(y));
                            w[T] = $add($add(w[T], sigma0), $add(w[(T + 9) % 16], sigma1));
                        });
                    }
                    unroll!(T in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
                        let [a, b, c, d, e, f, g, h] = working;
                        let sum0 = $xor($xor(rotate!(a, 2), rotate!(a, 13)), rotate!(a, 22));
                        let sum1 = $xor($xor(rotate!(e, 6), rotate!(e, 11)), rotate!(e, 25));
                        let early = $add(h, $add(w[T], $splat(k[T] as i32)));
                        let t1 = $add($add(early, $choose(e, f, g)), sum1);
                        let t2 = $add(sum0, $majority(a, b, c));
                        working = [$add(t1, t2), a, b, c, $add(d, t1), e, f, g];
                    });
                }
                unroll!(I in [0 1 2 3 4 5 6 7] { state[I] = $add(state[I], working[I]) });
            }
            // SAFETY: the sizes are equal, and any bytes are words.
            *states = unsafe { transmute::<[$vector; 8], [[u32; $lanes]; 8]>(state) };
        }
    };
}

in_lanes!(avx512, "avx512f,avx512bw", 16, __m512i: _mm512_set1_epi32, _mm512_add_epi32,
    _mm512_xor_epi32, _mm512_or_epi32, _mm512_slli_epi32, _mm512_srli_epi32, _mm512_shuffle_epi8,
    _mm512_unpacklo_epi32, _mm512_unpackhi_epi32, _mm512_unpacklo_epi64, _mm512_unpackhi_epi64,
    _mm512_ternarylogic_epi32::<0xca>, _mm512_ternarylogic_epi32::<0xe8>);

in_lanes!(avx2, "avx2", 8, __m256i: _mm256_set1_epi32, _mm256_add_epi32,
    _mm256_xor_si256, _mm256_or_si256, _mm256_slli_epi32, _mm256_srli_epi32, _mm256_shuffle_epi8,
    _mm256_unpacklo_epi32, _mm256_unpackhi_epi32, _mm256_unpacklo_epi64, _mm256_unpackhi_epi64,
    choose, |a, b, c| choose(_mm256_xor_si256(a, b), c, b));

#[inline]
#[target_feature(enable = "avx2")]
fn choose(mask: __m256i, ones: __m256i, zeros: __m256i) -> __m256i {
    _mm256_xor_si256(_mm256_and_si256(mask, _mm256_xor_si256(ones, zeros)), zeros)
}

/// Two messages in turn. The round instruction can start twice in the time that one takes.
#[target_feature(enable = "sha,ssse3")]
fn sha_ni(states: &mut [[u32; 2]; 8], [first, second]: [&[Block]; 2]) {
    /// Which words the instructions want in each of two registers, from the lowest bits up.
    const ORDER: [[usize; 4]; 2] = [[5, 4, 1, 0], [7, 6, 3, 2]];
    // SAFETY: the sizes are equal, and any bytes are a vector.
    let from_bytes = |bytes| unsafe { transmute::<[u8; 16], __m128i>(bytes) };
    // SAFETY: likewise.
    let from_words = |words| unsafe { transmute::<[u32; 4], __m128i>(words) };
    let mut state = [0, 1].map(|lane| ORDER.map(|half| from_words(half.map(|i| states[i][lane]))));
    let swap = from_bytes(BYTE_SWAP);

    for blocks in first.iter().zip(second) {
        let blocks = [blocks.0, blocks.1];
        let (mut working, mut w) = (state, [[swap; 4]; 2]);
        unroll!(T in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
            unroll!(LANE in [0 1] {
                let ([abef, cdgh], w) = (&mut working[LANE], &mut w[LANE]);
                w[T % 4] = if T < 4 {
                    _mm_shuffle_epi8(from_bytes(blocks[LANE].as_chunks().0[T % 4]), swap)
                } else {
                    let oldest = _mm_sha256msg1_epu32(w[T % 4], w[(T + 1) % 4]);
                    let middle = _mm_alignr_epi8::<4>(w[(T + 3) % 4], w[(T + 2) % 4]);
                    _mm_sha256msg2_epu32(_mm_add_epi32(oldest, middle), w[(T + 3) % 4])
                };
                let input = _mm_add_epi32(w[T % 4], from_words(K.as_chunks().0[T]));
                *cdgh = _mm_sha256rnds2_epu32(*cdgh, *abef, input);
                *abef = _mm_sha256rnds2_epu32(*abef, *cdgh, _mm_shuffle_epi32::<0x0e>(input));
            });
        });
        for (state, working) in state.as_flattened_mut().iter_mut().zip(working.as_flattened()) {
            *state = _mm_add_epi32(*state, *working);
        }
    }
    for (lane, state) in state.into_iter().enumerate() {
        // SAFETY: the sizes are equal, and any bytes are words.
        let words = unsafe { transmute::<[__m128i; 2], [u32; 8]>(state) };
        ORDER.as_flattened().iter().zip(words).for_each(|(&i, word)| states[i][lane] = word);
    }
}
