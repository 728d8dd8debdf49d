//! The known-answer check that a kernel passes before its first use.

use super::{BLOCK, Kernel, XtsAes};
use crate::{SectorCipher, Tweaks};

/// Enough for a full batch of the widest backend, and then odd blocks and a partial one.
const UNIT: usize = 67 * BLOCK + 5;
const UNITS: usize = 2;

/// The [`digest`] of what OpenSSL makes of the same key and data.
const ANSWER: u128 = 0x5e32_006b_0d05_9d72_c529_86db_f760_a86f;

pub(super) fn passes(kernel: Kernel) -> bool {
    let key: [u8; 64] = core::array::from_fn(|i| i as u8);
    let Some(xts) = XtsAes::unchecked(kernel, &key) else { return false };
    let plaintext = || (0..UNITS * UNIT).map(|i| i as u8);
    let mut data = [0; UNITS * UNIT];
    data.iter_mut().zip(plaintext()).for_each(|(byte, value)| *byte = value);
    xts.encrypt(&mut data, UNIT, Tweaks::counter(1)).is_ok()
        && digest(&data) == ANSWER
        && round_trip_by_the_other_path(&xts, &mut data)
        && xts.decrypt(&mut data, UNIT, Tweaks::counter(1)).is_ok()
        && data.iter().copied().eq(plaintext())
}

/// On narrow vectors, a lone sector gets its masks from other instructions than a run does.
fn round_trip_by_the_other_path(xts: &XtsAes, data: &mut [u8]) -> bool {
    let sectors = &mut data[..1024];
    xts.encrypt(sectors, 512, Tweaks::counter(0)).is_ok()
        && (sectors.chunks_mut(512).zip(0..))
            .all(|(sector, number)| xts.decrypt(sector, 512, Tweaks::counter(number)).is_ok())
}

/// The bytes as a number in base 257, modulo 2^128.
fn digest(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |sum, &byte| sum.wrapping_mul(257).wrapping_add(byte.into()))
}
