//! AES-NI and VAES.
#![allow(unsafe_code)]

/// What stays in each lane when it moves up by 1 to 4 bytes, and the bytes that leave it.
macro_rules! split_bytes {
    ($left:ident, $right:ident, $vector:expr, $bytes:expr) => {
        match $bytes {
            1 => ($left::<1>($vector), $right::<15>($vector)),
            2 => ($left::<2>($vector), $right::<14>($vector)),
            3 => ($left::<3>($vector), $right::<13>($vector)),
            4 => ($left::<4>($vector), $right::<12>($vector)),
            _ => unreachable!("a batch has at most 32 blocks"),
        }
    };
}

mod xmm;
mod ymm;
mod zmm;

use core::arch::x86_64::__cpuid;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use xmm::Xmm;
use ymm::Ymm;
use zmm::Zmm;

use super::simd::{OneLane, Paired, Simd};
use super::{Entry, entry};
use crate::xts::Kernel;

cpufeatures::new!(has_aes_ni, "aes", "pclmulqdq", "ssse3");
cpufeatures::new!(has_aes_ni_avx, "aes", "pclmulqdq", "avx");
cpufeatures::new!(has_vaes, "aes", "pclmulqdq", "avx2", "vaes", "vpclmulqdq");
cpufeatures::new!(
    has_vaes_512,
    "aes",
    "pclmulqdq",
    "avx2",
    "vaes",
    "vpclmulqdq",
    "avx512f",
    "avx512bw",
    "avx512vl"
);

/// The kernel's entry point, if this CPU has its instructions.
pub(super) fn detect(kernel: Kernel) -> Option<Entry> {
    // Eight registers in flight cover a latency of four cycles on two AES units.
    match kernel {
        Kernel::Vaes512 => entry!(
            has_vaes_512,
            "aes,pclmulqdq,vaes,vpclmulqdq,avx512f,avx512bw,avx512vl",
            Zmm(()),
            8
        ),
        Kernel::Vaes => entry!(has_vaes, "aes,pclmulqdq,avx2,vaes,vpclmulqdq", Ymm(()), 8),
        Kernel::AesNiAvx => entry!(has_aes_ni_avx, "aes,pclmulqdq,avx", Paired(Xmm(())), 4),
        Kernel::AesNi => entry!(has_aes_ni, "aes,pclmulqdq,ssse3", Paired(Xmm(())), 4),
        _ => None,
    }
}

/// Whether 512-bit instructions lower this CPU's clock, which slows all else that runs on the core.
pub(in crate::xts) fn avoids_512_bits() -> bool {
    // A virtual machine takes microseconds to answer CPUID.
    static SIGNATURE: AtomicU32 = AtomicU32::new(0);
    if !has_vaes_512::get() {
        return false;
    }
    if SIGNATURE.load(Relaxed) == 0 {
        #[allow(unused_unsafe, reason = "the oldest Rust that we support needs it")]
        // SAFETY: every x86-64 CPU has this leaf.
        SIGNATURE.store(unsafe { __cpuid(1) }.eax, Relaxed);
    }
    is_ice_lake_or_tiger_lake(SIGNATURE.load(Relaxed))
}

/// The CPUs with VAES on which Linux keeps to 256 bits. AMD has no AVX-512 in family 6.
fn is_ice_lake_or_tiger_lake(signature: u32) -> bool {
    let (family, model) = (signature >> 8 & 0xf, signature >> 12 & 0xf0 | signature >> 4 & 0xf);
    family == 6 && matches!(model, 0x6a | 0x6c | 0x7d | 0x7e | 0x9d | 0x8c | 0x8d)
}

#[cfg(test)]
mod tests {
    use super::is_ice_lake_or_tiger_lake;

    #[test]
    fn only_ice_lake_and_tiger_lake_avoid_512_bits() {
        let [ice_lake_server, ice_lake_client, tiger_lake] = [0x606a6, 0x706e5, 0x806c1];
        let [rocket_lake, sapphire_rapids, zen_4, zen_5] = [0xa0671, 0x806f8, 0xa10f11, 0xb00f21];
        for signature in [ice_lake_server, ice_lake_client, tiger_lake] {
            assert!(is_ice_lake_or_tiger_lake(signature), "{signature:x}");
        }
        for signature in [rocket_lake, sapphire_rapids, zen_4, zen_5] {
            assert!(!is_ice_lake_or_tiger_lake(signature), "{signature:x}");
        }
    }
}
