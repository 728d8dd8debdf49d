use core::fmt;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::{fused, self_test};

/// An implementation of XTS-AES for one kind of CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// x86-64 with VAES, on 256-bit registers.
    Vaes,
    /// x86-64 with AES-NI and AVX.
    AesNiAvx,
    /// x86-64 with AES-NI alone.
    AesNi,
    /// AArch64 with the cryptography extension.
    Armv8,
    /// Any CPU: [`Xts`](super::Xts) over the `aes` crate, which is constant-time everywhere.
    Portable,
    /// x86-64 with VAES and AVX-512, on 512-bit registers.
    Vaes512,
}

const FASTEST_FIRST: [Kernel; 6] = [
    Kernel::Vaes512,
    Kernel::Vaes,
    Kernel::AesNiAvx,
    Kernel::AesNi,
    Kernel::Armv8,
    Kernel::Portable,
];

const UNTRIED: u8 = 0;
const WORKS: u8 = 1;
const FAILS: u8 = 2;

impl Kernel {
    /// The kernels that work on this CPU, fastest first.
    ///
    /// On Ice Lake and Tiger Lake, where 512-bit instructions lower the clock, [`Vaes`](Self::Vaes)
    /// comes before [`Vaes512`](Self::Vaes512), as it does in Linux.
    pub fn available() -> impl Iterator<Item = Self> {
        let mut kernels = FASTEST_FIRST;
        if fused::avoids_512_bits() {
            kernels.swap(0, 1);
        }
        kernels.into_iter().filter(|kernel| kernel.is_available())
    }

    /// Whether the CPU has this kernel's instructions and gets known answers right with them.
    ///
    /// Some emulators advertise instructions that they compute wrongly. The check runs once.
    pub fn is_available(self) -> bool {
        static RESULTS: [AtomicU8; FASTEST_FIRST.len()] = [const { AtomicU8::new(UNTRIED) }; _];
        let result = &RESULTS[self as usize];
        if result.load(Relaxed) == UNTRIED {
            result.store(if self_test::passes(self) { WORKS } else { FAILS }, Relaxed);
        }
        result.load(Relaxed) == WORKS
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Vaes512 => "VAES-512",
            Self::Vaes => "VAES",
            Self::AesNiAvx => "AES-NI+AVX",
            Self::AesNi => "AES-NI",
            Self::Armv8 => "ARMv8",
            Self::Portable => "portable",
        })
    }
}
