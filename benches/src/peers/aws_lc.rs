use std::ffi::{CStr, c_int, c_uint};

use aws_lc_sys::{AES_KEY, AES_set_decrypt_key, AES_set_encrypt_key, CRYPTO_library_init};

use crate::{Entrant, Job};

unsafe extern "C" {
    #[link_name = "aws_lc_0_48_0_aes_hw_xts_cipher"]
    fn aes_hw_xts_cipher(
        input: *const u8,
        output: *mut u8,
        length: usize,
        data_key: &AES_KEY,
        tweak_key: &AES_KEY,
        tweak: &[u8; 16],
        encrypt: c_int,
    ) -> c_int;
    #[link_name = "aws_lc_0_48_0_aes_hw_xts_encrypt"]
    fn aes_hw_xts_encrypt(
        input: *const u8,
        output: *mut u8,
        length: usize,
        data_key: &AES_KEY,
        tweak_key: &AES_KEY,
        tweak: &[u8; 16],
    );
    #[link_name = "aws_lc_0_48_0_aes_hw_xts_decrypt"]
    fn aes_hw_xts_decrypt(
        input: *const u8,
        output: *mut u8,
        length: usize,
        data_key: &AES_KEY,
        tweak_key: &AES_KEY,
        tweak: &[u8; 16],
    );
}

/// Such as `aws-lc 5.16.0`.
pub fn aws_lc_version() -> Option<String> {
    let number = CStr::from_bytes_until_nul(aws_lc_sys::AWSLC_VERSION_NUMBER_STRING).ok()?;
    Some(format!("aws-lc {}", number.to_string_lossy()))
}

/// aws-lc's XTS, called beneath its EVP layer, which is slower and lacks AES-128.
pub fn aws_lc(job: Job) -> Option<Entrant> {
    if !aes::hardware_accelerated() {
        eprintln!("SKIPPED aws-lc: this CPU has no AES instructions");
        return None;
    }
    let key = job.key();
    let (data_half, tweak_half) = key.split_at(key.len() / 2);
    let (mut data_key, mut tweak_key) = (AES_KEY::default(), AES_KEY::default());
    let expand = if job.encrypts() { AES_set_encrypt_key } else { AES_set_decrypt_key };
    // SAFETY: each half has `key_bits` bits.
    unsafe {
        CRYPTO_library_init();
        assert_eq!(expand(data_half.as_ptr(), job.key_bits as c_uint, &mut data_key), 0);
        assert_eq!(
            AES_set_encrypt_key(tweak_half.as_ptr(), job.key_bits as c_uint, &mut tweak_key),
            0
        );
    }
    Some(Entrant::new("aws-lc", move |data| {
        let (data_key, tweak_key) = (&data_key, &tweak_key);
        for (sector, number) in data.chunks_exact_mut(job.unit_size).zip(0u128..) {
            let (bytes, length) = (sector.as_mut_ptr(), sector.len());
            let (tweak, encrypts) = (number.to_le_bytes(), job.encrypts().into());
            // SAFETY: the CPU has AES, and the pointer comes with its length.
            unsafe {
                // The general entry point may choose the 512-bit routine, which knows only AES-256.
                match (job.key_bits, job.encrypts()) {
                    (128, true) => {
                        aes_hw_xts_encrypt(bytes, bytes, length, data_key, tweak_key, &tweak)
                    }
                    (128, false) => {
                        aes_hw_xts_decrypt(bytes, bytes, length, data_key, tweak_key, &tweak)
                    }
                    _ => assert_eq!(
                        aes_hw_xts_cipher(
                            bytes, bytes, length, data_key, tweak_key, &tweak, encrypts
                        ),
                        1
                    ),
                }
            }
        }
    }))
}
