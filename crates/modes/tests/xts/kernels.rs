use sectorlock_modes::Error;
use sectorlock_modes::xts::{Kernel, XtsAes};
use sectorlock_testkit::seeded_bytes;

/// What the CPU says it has, fastest first.
fn advertised() -> Vec<Kernel> {
    let mut kernels = Vec::new();
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("aes") && is_x86_feature_detected!("pclmulqdq") {
        let vaes = is_x86_feature_detected!("vaes") && is_x86_feature_detected!("vpclmulqdq");
        kernels.extend(vaes.then_some(Kernel::Vaes));
        if vaes && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl") {
            kernels.insert(usize::from(is_ice_lake_or_tiger_lake()), Kernel::Vaes512);
        }
        kernels.extend(is_x86_feature_detected!("avx").then_some(Kernel::AesNiAvx));
        kernels.push(Kernel::AesNi);
    }
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    kernels.extend(std::arch::is_aarch64_feature_detected!("aes").then_some(Kernel::Armv8));
    kernels.extend([Kernel::Portable]);
    kernels
}

#[cfg(target_arch = "x86_64")]
fn is_ice_lake_or_tiger_lake() -> bool {
    let cpu = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let has_model = |model| cpu.contains(&format!("family\t: 6\nmodel\t\t: {model}\n"));
    [106, 108, 125, 126, 157, 140, 141].into_iter().any(has_model)
}

/// A broken kernel fails its known-answer check and drops out of every other test, so this one
/// insists on them all. `SECTORLOCK_EXPECT_KERNELS` gives the list for an emulated CPU.
#[test]
fn every_kernel_of_this_cpu_is_available_and_the_fastest_is_chosen() {
    let available = Vec::from_iter(Kernel::available());
    match std::env::var("SECTORLOCK_EXPECT_KERNELS") {
        Ok(expected) => assert_eq!(format!("{available:?}"), format!("[{expected}]")),
        Err(_) => assert_eq!(available, advertised()),
    }
    assert_eq!(XtsAes::new(&seeded_bytes(0, 64)).unwrap().kernel(), available[0]);
}

#[test]
fn a_kernel_for_another_cpu_is_refused() {
    let foreign = if cfg!(target_arch = "aarch64") { Kernel::AesNi } else { Kernel::Armv8 };
    let refusal = XtsAes::builder().with_kernel(foreign).build(&seeded_bytes(0, 64)).unwrap_err();
    assert_eq!(refusal, Error::KernelUnavailable(foreign));
}
