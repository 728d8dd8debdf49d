use cipher::KeyInit;
use cipher::consts::U16;

use super::{UNIT_SIZES, key, over_ecb};
use crate::support::{keyed, opaque_debug};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

/// XTS over any block cipher with 128-bit blocks, in safe code.
///
/// The keys are wiped on drop if `C` wipes its own, as most do with their `zeroize` feature.
///
/// ```
/// use sectorlock_modes::{SectorCipher, Tweaks, xts::Xts};
///
/// let key: [u8; 32] = core::array::from_fn(|i| i as u8);
/// let mut sectors = [0; 4 * 520];
/// Xts::<aes::Aes128>::new(&key)?.encrypt(&mut sectors, 520, Tweaks::counter(0))?;
/// # Ok::<(), sectorlock_modes::Error>(())
/// ```
#[derive(Clone)]
pub struct Xts<C> {
    data: C,
    tweak: C,
}

opaque_debug!(Xts<C>);

impl<C> Xts<C> {
    /// XTS over two ciphers that are already keyed. Nothing checks that their keys differ.
    pub const fn from_ciphers(data: C, tweak: C) -> Self {
        Self { data, tweak }
    }

    /// The data cipher and the tweak cipher.
    pub fn ciphers(&self) -> (&C, &C) {
        (&self.data, &self.tweak)
    }
}

impl<C: KeyInit> Xts<C> {
    /// Takes the data key followed by the tweak key.
    ///
    /// # Errors
    /// If the cipher takes no key of half that length, or the halves are equal.
    pub fn new(key: &[u8]) -> Result<Self> {
        let xts = Self::new_allowing_equal_halves(key)?;
        key::refuse_equal_halves(key).map(|()| xts)
    }

    /// As [`new`](Self::new), for old data whose key has equal halves, which weakens XTS.
    ///
    /// # Errors
    /// If the cipher takes no key of half that length.
    pub fn new_allowing_equal_halves(key: &[u8]) -> Result<Self> {
        let (data, tweak) = key::halves(key)?;
        Ok(Self::from_ciphers(keyed(data, key)?, keyed(tweak, key)?))
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Xts<C> {
    fn unit_sizes(&self) -> UnitSizes {
        UNIT_SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let size = run.unit_size();
        UNIT_SIZES.check(size)?;
        let (tweaks, data) = (run.tweaks(), run.into_data());
        match direction {
            Direction::Encrypt => over_ecb::encrypt(&self.data, &self.tweak, data, size, tweaks),
            Direction::Decrypt => over_ecb::decrypt(&self.data, &self.tweak, data, size, tweaks),
        }
        Ok(())
    }
}
