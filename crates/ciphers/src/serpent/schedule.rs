//! The key schedule of section 4.

use zeroize::Zeroizing;

use super::RoundKeys;
use super::sboxes::{s0, s1, s2, s3, s4, s5, s6, s7};

/// The fractional part of the golden ratio.
const PHI: u32 = 0x9e37_79b9;

/// `key` has at most 32 bytes.
pub(super) fn expand(key: &[u8]) -> RoundKeys {
    // The key is the first eight words, and the prekeys follow. A short key ends in a one bit.
    let mut w = Zeroizing::new([0; 8 + 132]);
    for (i, &byte) in key.iter().chain(&[1]).take(32).enumerate() {
        w[i / 4] |= u32::from(byte) << (8 * (i % 4));
    }
    for i in 0..132 {
        w[i + 8] = (w[i] ^ w[i + 3] ^ w[i + 5] ^ w[i + 7] ^ PHI ^ i as u32).rotate_left(11);
    }
    let (prekeys, _) = w[8..].as_chunks();
    core::array::from_fn(|i| [s3, s2, s1, s0, s7, s6, s5, s4][i % 8](prekeys[i]))
}
