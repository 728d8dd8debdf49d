//! The speed of the AES units alone: as many round instructions as the data needs, and no more.
#![allow(unsafe_code)]

use crate::{Entrant, Job};

/// The width of this CPU's widest AES instructions, whichever kernel we run on it.
pub fn widest_aes_bits() -> usize {
    [512, 256].into_iter().find(|&bits| bare_rounds(bits).is_some()).unwrap_or(128)
}

/// The bound on AES with `bits`-bit vectors, where we can measure it. It leaves the data alone.
pub fn aes_limit(bits: usize, job: Job) -> Option<Entrant> {
    let (rounds, vector_bytes, spin) = (job.key_bits / 32 + 6, bits / 8, bare_rounds(bits)?);
    Some(Entrant::new("AES limit", move |data| spin(data.len() * rounds / vector_bytes)))
}

/// A function that runs so many round instructions, if the CPU has them at this width.
#[cfg(target_arch = "x86_64")]
fn bare_rounds(bits: usize) -> Option<fn(usize)> {
    macro_rules! spin {
        ($instruction:literal, $afterwards:literal) => {
            // SAFETY: the instruction is detected below. Only registers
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
    let has_vaes = is_x86_feature_detected!("vaes") && is_x86_feature_detected!("avx2");
    match bits {
        512 if has_vaes && is_x86_feature_detected!("avx512f") => {
            Some(spin!(r"vaesenc zmm\n, zmm\n, zmm15", "vzeroupper"))
        }
        256 if has_vaes => Some(spin!(r"vaesenc ymm\n, ymm\n, ymm15", "vzeroupper")),
        128 if is_x86_feature_detected!("aes") => Some(spin!(r"aesenc xmm\n, xmm15", "")),
        _ => None,
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn bare_rounds(_: usize) -> Option<fn(usize)> {
    None
}
