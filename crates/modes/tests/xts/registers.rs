//! After a call, no vector register depends on the key or the data.
#![allow(unsafe_code)]

use std::arch::asm;

use sectorlock_modes::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use sectorlock_modes::{Aes, Direction, Run, SectorCipher, Tweaks};
use sectorlock_testkit::seeded_bytes;

use crate::on_every_kernel;

#[derive(PartialEq)]
#[repr(align(64))]
struct Registers([u8; 4096]);

#[cfg(target_arch = "x86_64")]
fn saver() -> fn(&mut Registers) {
    const SSE_AVX_AND_AVX_512: u32 = 0b1100_0110;
    if is_x86_feature_detected!("xsave") {
        // SAFETY: the CPU has the instruction, and those parts end within the aligned area.
        |area| unsafe {
            asm!("xsave [{}]", in(reg) area, in("eax") SSE_AVX_AND_AVX_512, in("edx") 0)
        }
    } else {
        // SAFETY: a baseline instruction, which writes 512 bytes.
        |area| unsafe { asm!("fxsave [{}]", in(reg) area) }
    }
}

#[cfg(target_arch = "aarch64")]
fn saver() -> fn(&mut Registers) {
    // SAFETY: the stores stay within the area.
    |area| unsafe {
        asm!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            r"str q\n, [{0}, #16 * \n]",
            ".endr",
            in(reg) area as *mut Registers,
        )
    }
}

/// Whether `call` leaves the same registers for both ciphers, each on its own data.
fn leaves_no_trace<C>(ciphers: &[C; 2], length: usize, call: &dyn Fn(&C, &mut [u8])) -> bool {
    let save = saver();
    let mut data = [1, 2].map(|seed| seeded_bytes(seed, length));
    let mut saved = [Registers([0; _]), Registers([0; _])];
    for i in 0..2 {
        call(&ciphers[i], &mut data[i]);
        save(&mut saved[i]);
    }
    // XSAVE's header says which parts are in use, which a task switch may change.
    for area in &mut saved {
        area.0[512..576].fill(0);
    }
    saved[0] == saved[1]
}

#[test]
fn xts_leaves_no_trace() {
    let keys = [3, 4].map(|seed| seeded_bytes(seed, 64));
    for pair in on_every_kernel(&keys[0]).zip(on_every_kernel(&keys[1])) {
        let ciphers = <[_; 2]>::from(pair);
        for direction in [Direction::Encrypt, Direction::Decrypt] {
            for (size, units) in [(512, 1), (520, 1), (1100, 3)] {
                let clean = leaves_no_trace(&ciphers, size * units, &|xts, data| {
                    let run = Run::in_place(data, size, Tweaks::counter(0)).unwrap();
                    xts.process(direction, run).unwrap();
                });
                assert!(clean, "{:?}, {direction:?}, {units} of {size}", ciphers[0]);
            }
        }
    }
}

#[test]
fn aes_leaves_no_trace() {
    let ciphers = [3, 4].map(|seed| Aes::new_from_slice(&seeded_bytes(seed, 32)).unwrap());
    for apply in [Aes::encrypt_blocks, Aes::decrypt_blocks] {
        let call = |aes: &Aes, data: &mut [u8]| apply(aes, Array::slice_as_chunks_mut(data).0);
        assert!(leaves_no_trace(&ciphers, 67 * 16, &call));
    }
}

#[test]
fn a_cipher_that_clears_nothing_is_noticed() {
    let ciphers = [3, 4].map(|seed| aes::Aes256::new_from_slice(&seeded_bytes(seed, 32)).unwrap());
    assert!(!leaves_no_trace(&ciphers, 64 * 16, &|aes, data| {
        aes.encrypt_blocks(Array::slice_as_chunks_mut(data).0);
    }));
}
