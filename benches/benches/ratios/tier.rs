//! Measuring as if the CPU had narrower vectors, for us and for the peers alike.

use std::os::unix::process::CommandExt;
use std::process::Command;

use sectorlock_benches::{asked_for, peers, widest_aes_bits};
use sectorlock_modes::xts::Kernel;

/// OpenSSL and aws-lc read this as they load. Its second number masks CPUID leaf 7.
const CPU_MASK: &str = "OPENSSL_ia32cap";
const WITHOUT_AVX_512: &str = "~0x0:~0xc0030000";
const WITHOUT_VAES: &str = "~0x0:~0x200c0030000";

#[derive(Clone, Copy)]
pub(crate) struct Tier {
    pub(crate) kernel: Kernel,
    /// The widest AES instructions that anyone may use.
    pub(crate) bits: usize,
}

impl Tier {
    pub(crate) fn from_arguments() -> Self {
        let (bits, hidden): (_, &[_]) = if asked_for("aes-ni") {
            restart_with(WITHOUT_VAES);
            peers::hide_from_libgcrypt(c"intel-vaes-vpclmul");
            (128, &[Kernel::Vaes512, Kernel::Vaes])
        } else if asked_for("vaes-256") {
            restart_with(WITHOUT_AVX_512);
            peers::hide_from_libgcrypt(c"intel-avx512");
            (256, &[Kernel::Vaes512])
        } else {
            (512, &[])
        };
        let kernel = Kernel::available().find(|kernel| !hidden.contains(kernel));
        Self { kernel: kernel.expect("a kernel that works"), bits: widest_aes_bits().min(bits) }
    }
}

fn restart_with(mask: &str) {
    if std::env::var_os(CPU_MASK).is_none_or(|current| current != mask) {
        let mut again = Command::new(std::env::current_exe().expect("this program's path"));
        panic!("{}", again.args(std::env::args_os().skip(1)).env(CPU_MASK, mask).exec());
    }
}
