use core::fmt;

use aes::{Aes128, Aes192, Aes256};

use super::fused::Fused;
use super::{Kernel, UNIT_SIZES, Xts, key};
use crate::registers::clear_vector_registers;
use crate::{Direction, Error, Result, Run, SectorCipher, UnitSizes};

/// XTS-AES on the fastest kernel that this CPU has. Its keys are wiped on drop, and each call
/// clears the vector registers.
///
/// Moving a value leaves a copy that nothing wipes, so box one that will live long.
#[derive(Clone)]
pub struct XtsAes {
    kernel: Kernel,
    keys: Keys,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there may be no allocator")]
enum Keys {
    Fused(Fused),
    Aes128(Xts<Aes128>),
    Aes192(Xts<Aes192>),
    Aes256(Xts<Aes256>),
}

impl XtsAes {
    /// Takes the data key followed by the tweak key: 32 bytes for XTS-AES-128, 64 for XTS-AES-256,
    /// or 48 for the AES-192 form that Linux also has.
    ///
    /// # Errors
    /// If the key has another length, or its halves are equal.
    pub fn new(key: &[u8]) -> Result<Self> {
        Self::builder().build(key)
    }

    /// As [`new`](Self::new), for old data whose key has equal halves, which weakens XTS.
    ///
    /// # Errors
    /// If the key is not 32, 48 or 64 bytes.
    pub fn new_allowing_equal_halves(key: &[u8]) -> Result<Self> {
        Self::builder().with_equal_halves(true).build(key)
    }

    /// Options, such as the kernel.
    pub fn builder() -> XtsAesBuilder {
        XtsAesBuilder::default()
    }

    /// The kernel in use.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Skips the known-answer check. The key must have one of the three lengths.
    pub(super) fn unchecked(kernel: Kernel, key: &[u8]) -> Option<Self> {
        let keys = match (kernel, key.len()) {
            (Kernel::Portable, 32) => Keys::Aes128(Xts::new_allowing_equal_halves(key).ok()?),
            (Kernel::Portable, 48) => Keys::Aes192(Xts::new_allowing_equal_halves(key).ok()?),
            (Kernel::Portable, _) => Keys::Aes256(Xts::new_allowing_equal_halves(key).ok()?),
            _ => Keys::Fused(Fused::new(kernel, key)?),
        };
        Some(Self { kernel, keys })
    }
}

impl SectorCipher for XtsAes {
    fn unit_sizes(&self) -> UnitSizes {
        UNIT_SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let result = match &self.keys {
            Keys::Fused(xts) => xts.process(direction, run),
            Keys::Aes128(xts) => xts.process(direction, run),
            Keys::Aes192(xts) => xts.process(direction, run),
            Keys::Aes256(xts) => xts.process(direction, run),
        };
        clear_vector_registers();
        result
    }
}

impl fmt::Debug for XtsAes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("XtsAes").field("kernel", &self.kernel).finish_non_exhaustive()
    }
}

/// Options for an [`XtsAes`].
///
/// ```
/// use sectorlock_modes::xts::{Kernel, XtsAes};
///
/// let key: [u8; 32] = core::array::from_fn(|i| i as u8);
/// for kernel in Kernel::available() {
///     assert_eq!(XtsAes::builder().with_kernel(kernel).build(&key)?.kernel(), kernel);
/// }
/// # Ok::<(), sectorlock_modes::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct XtsAesBuilder {
    kernel: Option<Kernel>,
    allow_equal_halves: bool,
}

impl XtsAesBuilder {
    /// Uses `kernel`, whether or not it is the fastest.
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    /// Chooses whether to accept a key whose halves are equal, which weakens XTS.
    pub fn with_equal_halves(self, allowed: bool) -> Self {
        Self { allow_equal_halves: allowed, ..self }
    }

    /// Takes a key as [`XtsAes::new`] does.
    ///
    /// # Errors
    /// As [`XtsAes::new`], and if the kernel is not [available](Kernel::is_available).
    pub fn build(&self, key: &[u8]) -> Result<XtsAes> {
        if !matches!(key.len(), 32 | 48 | 64) {
            return Err(Error::KeyLength { length: key.len() });
        }
        if !self.allow_equal_halves {
            key::refuse_equal_halves(key)?;
        }
        let kernel = self.kernel.or_else(|| Kernel::available().next()).unwrap_or(Kernel::Portable);
        let xts = kernel.is_available().then(|| XtsAes::unchecked(kernel, key));
        xts.flatten().ok_or(Error::KernelUnavailable(kernel))
    }
}
