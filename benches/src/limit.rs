//! The speed of the AES units alone: as many round instructions as the data needs, and no more.
#![allow(unsafe_code)]

use sectorlock_modes::xts::Kernel;

use crate::{Entrant, Job};

/// The bound on `kernel`'s speed, where we know how to measure it. It leaves the data alone.
pub fn aes_limit(kernel: Kernel, job: Job) -> Option<Entrant> {
    let rounds = job.key_bits / 32 + 6;
    let (vector_bytes, spin) = bare_rounds(kernel).filter(|_| kernel.is_available())?;
    Some(Entrant::new("AES limit", move |data| spin(data.len() * rounds / vector_bytes)))
}

/// A vector's size, and a function that runs so many round instructions.
type BareRounds = (usize, fn(usize));

#[cfg(target_arch = "x86_64")]
fn bare_rounds(kernel: Kernel) -> Option<BareRounds> {
    macro_rules! spin {
        ($instruction:literal, $afterwards:literal) => {
            // SAFETY: the kernel is available, so the CPU has the instruction. Only registers
            // that are declared clobbered change.
            |count| unsafe {
                std::arch::asm!(
                    "2:",
                    r".irp n, 0,1,2,3,4,5,6,7,8,9,10,11",
                    $instruction,
                    ".endr",
                    "sub rcx, 12",
                    "jg 2b",
                    $afterwards,
                    inout("rcx") count => _,
                    clobber_abi("sysv64"),
                )
            }
        };
    }
    match kernel {
        Kernel::Vaes => Some((32, spin!(r"vaesenc ymm\n, ymm\n, ymm15", "vzeroupper"))),
        Kernel::AesNiAvx | Kernel::AesNi => Some((16, spin!(r"aesenc xmm\n, xmm15", ""))),
        _ => None,
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn bare_rounds(_: Kernel) -> Option<BareRounds> {
    None
}
