//! Clears the vector registers, where a cipher leaves round keys, masks and plaintext.
//!
//! Otherwise they would stay there until a signal or the dynamic linker saved them to the stack,
//! or a fault in the CPU showed them to another program.
#![allow(unsafe_code)]

/// Zeroes every vector register that the calling convention lets a function change.
#[inline(always)]
pub fn clear_vector_registers() {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(miri)))]
    {
        cpufeatures::new!(has_avx512, "avx512f", "avx512vl");
        cpufeatures::new!(has_avx, "avx");
        macro_rules! zero {
            ($numbers:literal, $instruction:literal) => {
                // SAFETY: the CPU has the instructions, and all vector registers are declared
                // clobbered.
                unsafe {
                    core::arch::asm!(
                        concat!(".irp n, ", $numbers),
                        $instruction,
                        ".endr",
                        clobber_abi("sysv64"),
                        options(nostack, preserves_flags),
                    )
                }
            };
        }
        if has_avx::get() {
            // These zero the whole register, and are quicker than `vzeroall`.
            zero!("0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", r"vpxor xmm\n, xmm\n, xmm\n");
        } else {
            zero!("0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", r"pxor xmm\n, xmm\n");
        }
        // Whatever the kernel's width, since the C library's `memcpy` uses these.
        if has_avx512::get() {
            zero!("16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", r"vpxord xmm\n, xmm\n, xmm\n");
        }
    }
    #[cfg(all(target_arch = "aarch64", target_feature = "neon", not(miri)))]
    // SAFETY: the target has the instruction, and all vector registers are declared clobbered.
    unsafe {
        core::arch::asm!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            r"movi v\n\().2d, #0",
            ".endr",
            clobber_abi("C"),
            options(nostack, preserves_flags),
        );
    }
}
