use std::fmt;

use crate::{Error, Result};

/// The cipher that a key is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transform {
    /// XTS-AES-128, with a key of 256 bits.
    XtsAes128,
    /// XTS-AES-256, with a key of 512 bits.
    XtsAes256,
}

impl Transform {
    const ALL: [Self; 2] = [Self::XtsAes128, Self::XtsAes256];

    /// The standard's name for it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::XtsAes128 => "XTS-AES-128",
            Self::XtsAes256 => "XTS-AES-256",
        }
    }

    /// The length of the whole key: the data key and then the tweak key.
    pub const fn key_bits(self) -> usize {
        match self {
            Self::XtsAes128 => 256,
            Self::XtsAes256 => 512,
        }
    }

    pub(crate) const fn key_bytes(self) -> usize {
        self.key_bits() / 8
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|transform| transform.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn for_key(key: &[u8]) -> Result<Self> {
        Self::ALL.into_iter().find(|transform| transform.key_bytes() == key.len()).ok_or_else(
            || Error::invalid("KeyValue", format!("a key is 32 or 64 bytes, not {}", key.len())),
        )
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
