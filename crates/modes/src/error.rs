use core::fmt;

use crate::UnitSizes;

/// The result of setting up or using a sector cipher.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a key or a request was refused.
///
/// Only [`Error::Engine`] can leave a buffer changed, and [`Error::OutOfScope`] from a cipher under
/// an [IV scheme](crate::iv), which is given the run in parts.
///
/// A [`SectorCipher`](crate::SectorCipher) of your own may build any of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The mode and cipher take no key of this length.
    KeyLength {
        /// The whole key's length in bytes.
        length: usize,
    },
    /// The two halves of an XTS key are the same.
    EqualKeyHalves,
    /// The mode takes no data unit of this size.
    UnitSize {
        /// The size asked for, in bytes.
        size: usize,
        /// What the mode takes.
        allowed: UnitSizes,
    },
    /// The data is not a whole number of units.
    PartialUnit {
        /// The data's length in bytes.
        length: usize,
        /// The unit size.
        unit_size: usize,
    },
    /// The input and the output differ in length.
    BufferLengths {
        /// The input's length in bytes.
        input: usize,
        /// The output's length in bytes.
        output: usize,
    },
    /// A length in bits does not end in the buffer's last byte, or is under one block.
    BitLength {
        /// The length asked for.
        bits: usize,
        /// The buffer's length in bytes.
        bytes: usize,
    },
    /// A list does not have exactly one tweak for each unit.
    TweakCount {
        /// The length of the list.
        tweaks: usize,
        /// The number of units.
        units: usize,
    },
    /// The tweak counter would pass 2^128 - 1.
    CounterOverflow,
    /// A unit's tweak lies outside the range that the key may be used for.
    OutOfScope {
        /// The first such tweak, as a number.
        tweak: u128,
    },
    /// The XTS kernel asked for does not run on this CPU, or failed its known-answer check.
    KernelUnavailable(crate::xts::Kernel),
    /// An outside engine failed. The output holds nothing usable.
    Engine {
        /// The engine's own status code.
        code: i32,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KeyLength { length } => write!(f, "this cipher takes no key of {length} bytes"),
            Self::EqualKeyHalves => f.write_str("the two halves of the XTS key are equal"),
            Self::UnitSize { size, allowed } => {
                write!(f, "a data unit must be {allowed}, not {size}")
            }
            Self::PartialUnit { length, unit_size } => {
                write!(f, "{length} bytes are not a whole number of {unit_size}-byte units")
            }
            Self::BufferLengths { input, output } => {
                write!(f, "the input has {input} bytes but the output has {output}")
            }
            Self::BitLength { bits, bytes } => write!(
                f,
                "a unit of {bits} bits must be at least 128 and end in the last of its {bytes} bytes"
            ),
            Self::TweakCount { tweaks, units } => {
                write!(f, "{tweaks} tweaks were given for {units} data units")
            }
            Self::CounterOverflow => f.write_str("the tweak counter would pass 2^128 - 1"),
            Self::OutOfScope { tweak } => write!(f, "data unit {tweak} is outside the key's scope"),
            Self::KernelUnavailable(kernel) => {
                write!(f, "the {kernel} kernel does not work on this CPU")
            }
            Self::Engine { code } => write!(f, "the cipher engine failed with status {code}"),
        }
    }
}

impl core::error::Error for Error {}

#[cfg(all(feature = "std", not(target_os = "none")))]
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::KernelUnavailable(_) => std::io::ErrorKind::Unsupported,
            Error::Engine { .. } => std::io::ErrorKind::Other,
            _ => std::io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}
