//! SCC's rounds by AES-NI, with the eight states held in registers.
#![allow(unsafe_code)]

use core::arch::x86_64::*;

use super::rounds::{LANES, Lanes, Substituted};
use crate::support::x86::{block, vector};

cpufeatures::new!(has_aes, "aes");

/// Does nothing and gives `false` if the CPU has no AES-NI.
pub(super) fn try_apply<const ENCRYPT: bool>(aes: &Substituted<'_>, states: &mut Lanes) -> bool {
    // SAFETY: the call is made only if the CPU has the feature.
    has_aes::get().then(|| unsafe { apply::<ENCRYPT>(aes, states) }).is_some()
}

#[target_feature(enable = "aes")]
fn apply<const ENCRYPT: bool>(aes: &Substituted<'_>, states: &mut Lanes) {
    let key = |number| vector(*aes.keys.key(number));
    let round = |s, k| if ENCRYPT { _mm_aesenc_si128(s, k) } else { _mm_aesdec_si128(s, k) };
    let shared_rounds = |lanes: &mut [__m128i; LANES], numbers: core::ops::Range<usize>| {
        for key in numbers.map(key) {
            for lane in &mut *lanes {
                *lane = round(*lane, key);
            }
        }
    };

    let mut lanes = [key(0); LANES];
    for (lane, state) in lanes.iter_mut().zip(&*states) {
        *lane = _mm_xor_si128(*lane, vector(*state));
    }
    let mut next = 1;
    for (number, keys) in aes.substitutes {
        shared_rounds(&mut lanes, next..number);
        for (lane, key) in lanes.iter_mut().zip(keys) {
            let key = vector(*key);
            *lane = round(*lane, if ENCRYPT { key } else { _mm_aesimc_si128(key) });
        }
        next = number + 1;
    }
    shared_rounds(&mut lanes, next..aes.keys.rounds());
    let last = key(aes.keys.rounds());
    for (state, lane) in states.iter_mut().zip(lanes) {
        *state = block(match ENCRYPT {
            true => _mm_aesenclast_si128(lane, last),
            false => _mm_aesdeclast_si128(lane, last),
        });
    }
}
