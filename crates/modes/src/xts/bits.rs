//! Data units that are not whole bytes.

use cipher::consts::U16;

use super::{BLOCK, Xts, XtsAes};
use crate::{BlockCipher, Direction, Error, Result, Run, SectorCipher, Tweak, Tweaks};

macro_rules! bit_methods {
    () => {
        /// Encrypts one data unit of `bits` bits, which IEEE 1619 allows and NIST's vectors use.
        ///
        /// The last byte's bits count from the top. Its unused ones are ignored, and cleared.
        ///
        /// # Errors
        /// If `bits` is under 128, over 2^27, or does not end in the last byte of `unit`.
        pub fn encrypt_bits(&self, unit: &mut [u8], bits: usize, tweak: Tweak) -> Result<()> {
            process_bits(self, Direction::Encrypt, unit, bits, tweak)
        }

        /// Undoes [`encrypt_bits`](Self::encrypt_bits).
        ///
        /// # Errors
        /// As `encrypt_bits`.
        pub fn decrypt_bits(&self, unit: &mut [u8], bits: usize, tweak: Tweak) -> Result<()> {
            process_bits(self, Direction::Decrypt, unit, bits, tweak)
        }
    };
}

impl XtsAes {
    bit_methods!();
}

impl<C: BlockCipher<BlockSize = U16>> Xts<C> {
    bit_methods!();
}

/// Stealing bits is stealing bytes, once the spare bits of the last byte hold what would have been
/// stolen in their place. A first pass shows what that is, so the kernels need know nothing of bits.
fn process_bits(
    xts: &dyn SectorCipher,
    direction: Direction,
    unit: &mut [u8],
    bits: usize,
    tweak: Tweak,
) -> Result<()> {
    let bytes = unit.len();
    if bits < 8 * BLOCK || bits.div_ceil(8) != bytes {
        return Err(Error::BitLength { bits, bytes });
    }
    xts.unit_sizes().check(bytes)?;
    let tweaks = [tweak];
    let pass = |direction, unit: &mut [u8]| {
        xts.process(direction, Run::in_place(unit, bytes, Tweaks::list(&tweaks))?)
    };
    if bits.is_multiple_of(8) {
        return pass(direction, unit);
    }

    // A partial block that rounds up to 16 bytes still changes places with the block before it.
    let swap_if_whole = |unit: &mut [u8]| {
        if bytes.is_multiple_of(BLOCK) {
            sectorlock_cts::exchange(&mut unit[bytes - 2 * BLOCK..], BLOCK);
        }
    };
    let stealing_pass = |direction, unit: &mut [u8]| match direction {
        Direction::Encrypt => pass(direction, unit).map(|()| swap_if_whole(unit)),
        Direction::Decrypt => {
            swap_if_whole(unit);
            pass(direction, unit)
        }
    };
    let opposite = match direction {
        Direction::Encrypt => Direction::Decrypt,
        Direction::Decrypt => Direction::Encrypt,
    };

    let (last, spare) = (bytes - 1, 0xff >> (bits % 8));
    stealing_pass(direction, unit)?;
    let stolen = unit[last] & spare;
    stealing_pass(opposite, unit)?;
    unit[last] = unit[last] & !spare | stolen;
    stealing_pass(direction, unit)?;
    unit[last] &= !spare;
    Ok(())
}
