use core::fmt;

use aes::{Aes128, Aes192, Aes256};

use super::{UNIT_SIZES, Xts, key};
use crate::{Direction, Result, Run, SectorCipher, UnitSizes};

/// An implementation of XTS-AES for one kind of CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// Any CPU.
    Portable,
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("portable")
    }
}

/// XTS-AES on the fastest kernel that this CPU has. Its keys are wiped on drop.
#[derive(Clone, Debug)]
pub struct XtsAes(Keys);

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there may be no allocator")]
enum Keys {
    Aes128(Xts<Aes128>),
    Aes192(Xts<Aes192>),
    Aes256(Xts<Aes256>),
}

impl XtsAes {
    /// Takes the data key followed by the tweak key: 32, 48 or 64 bytes in all.
    ///
    /// # Errors
    /// If the key has another length, or its halves are equal.
    pub fn new(key: &[u8]) -> Result<Self> {
        let xts = Self::new_allowing_equal_halves(key)?;
        key::refuse_equal_halves(key).map(|()| xts)
    }

    /// As [`new`](Self::new), for old data whose key has equal halves, which weakens XTS.
    ///
    /// # Errors
    /// If the key is not 32, 48 or 64 bytes.
    pub fn new_allowing_equal_halves(key: &[u8]) -> Result<Self> {
        Ok(Self(match key.len() {
            32 => Keys::Aes128(Xts::new_allowing_equal_halves(key)?),
            48 => Keys::Aes192(Xts::new_allowing_equal_halves(key)?),
            _ => Keys::Aes256(Xts::new_allowing_equal_halves(key)?),
        }))
    }

    /// The kernel in use.
    pub fn kernel(&self) -> Kernel {
        Kernel::Portable
    }
}

impl SectorCipher for XtsAes {
    fn unit_sizes(&self) -> UnitSizes {
        UNIT_SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        match &self.0 {
            Keys::Aes128(xts) => xts.process(direction, run),
            Keys::Aes192(xts) => xts.process(direction, run),
            Keys::Aes256(xts) => xts.process(direction, run),
        }
    }
}
