//! Which library runs each algorithm.
//!
//! graviola's AES-GCM is used with AVX-512, and ring elsewhere on Unix for x86-64 and AArch64.
//! RustCrypto's crates are several times slower. They cover AES-192 and every other target, so that
//! building for those needs no C compiler.

use aes::{Aes128, Aes192, Aes256};
use aes_gcm::aead::consts::{U12, U16};
use aes_gcm::aead::inout::InOutBuf;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
#[cfg(feature = "gcm-siv")]
use aes_gcm_siv::AesGcmSiv;
use chacha20poly1305::ChaCha20Poly1305;

#[cfg(target_arch = "x86_64")]
use super::with_graviola::GraviolaKey;
#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
use super::with_ring::RingKey;
use super::{AeadAlgorithm, MAC_SIZE, OneSector};
use crate::sectors::aegis::Aegis128;
use crate::sectors::wiped::Wiped;

/// Nothing is boxed, so that a caller can keep all of it in locked memory.
#[allow(clippy::large_enum_variant)]
pub(super) enum Keys {
    #[cfg(target_arch = "x86_64")]
    Graviola(GraviolaKey),
    #[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
    Ring(RingKey),
    Gcm128(AesGcm<Aes128, U12>),
    Gcm192(AesGcm<Aes192, U12>),
    Gcm256(AesGcm<Aes256, U12>),
    ChaCha(ChaCha20Poly1305),
    Aegis(Aegis128),
    #[cfg(feature = "gcm-siv")]
    Siv128(AesGcmSiv<Aes128>),
    #[cfg(feature = "gcm-siv")]
    Siv256(AesGcmSiv<Aes256>),
}

/// Gives `None` if the library lacks the algorithm or the size of key.
type Library = fn(AeadAlgorithm, &[u8]) -> Option<Keys>;

/// Fastest first.
const LIBRARIES: &[Library] = &[
    #[cfg(target_arch = "x86_64")]
    |algorithm, key| match algorithm {
        AeadAlgorithm::AesGcm => GraviolaKey::aes_gcm(key).map(Keys::Graviola),
        _ => None,
    },
    #[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
    |algorithm, key| match algorithm {
        AeadAlgorithm::AesGcm => RingKey::aes_gcm(key).map(Keys::Ring),
        AeadAlgorithm::ChaCha20Poly1305 => RingKey::chacha20_poly1305(key).map(Keys::Ring),
        _ => None,
    },
    Keys::portable,
];

impl Keys {
    /// `None` if the algorithm takes no key of that size.
    pub(super) fn new(algorithm: AeadAlgorithm, key: &[u8]) -> Option<Wiped<Self>> {
        LIBRARIES.iter().find_map(|library| library(algorithm, key)).map(Wiped::new)
    }

    fn portable(algorithm: AeadAlgorithm, key: &[u8]) -> Option<Self> {
        fn keyed<A: KeyInit>(key: &[u8]) -> Option<A> {
            A::new_from_slice(key).ok()
        }
        match (algorithm, key.len()) {
            (AeadAlgorithm::AesGcm, 16) => keyed(key).map(Self::Gcm128),
            (AeadAlgorithm::AesGcm, 24) => keyed(key).map(Self::Gcm192),
            (AeadAlgorithm::AesGcm, _) => keyed(key).map(Self::Gcm256),
            (AeadAlgorithm::ChaCha20Poly1305, _) => keyed(key).map(Self::ChaCha),
            (AeadAlgorithm::Aegis128, _) => Aegis128::new(key).map(Self::Aegis),
            #[cfg(feature = "gcm-siv")]
            (AeadAlgorithm::AesGcmSiv, 16) => keyed(key).map(Self::Siv128),
            #[cfg(feature = "gcm-siv")]
            (AeadAlgorithm::AesGcmSiv, _) => keyed(key).map(Self::Siv256),
        }
    }

    pub(super) fn cipher(&self) -> &dyn OneSector {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Graviola(cipher) => cipher,
            #[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
            Self::Ring(cipher) => cipher,
            Self::Gcm128(cipher) => cipher,
            Self::Gcm192(cipher) => cipher,
            Self::Gcm256(cipher) => cipher,
            Self::ChaCha(cipher) => cipher,
            Self::Aegis(cipher) => cipher,
            #[cfg(feature = "gcm-siv")]
            Self::Siv128(cipher) => cipher,
            #[cfg(feature = "gcm-siv")]
            Self::Siv256(cipher) => cipher,
        }
    }
}

impl<A: AeadInOut<NonceSize = U12, TagSize = U16>> OneSector for A {
    fn encrypt(&self, iv: &[u8], extra: &[u8], plain: &[u8], sealed: &mut [u8]) -> [u8; MAC_SIZE] {
        let iv = iv.try_into().expect("the framing gives twelve bytes");
        let buffers = InOutBuf::new(plain, sealed).expect("both are a sector");
        self.encrypt_inout_detached(iv, extra, buffers).expect("a sector is not too long").into()
    }

    fn decrypt(&self, iv: &[u8], extra: &[u8], data: &mut [u8], mac: &[u8]) -> bool {
        let (Ok(iv), Ok(mac)) = (iv.try_into(), mac.try_into()) else { return false };
        self.decrypt_inout_detached(iv, extra, data.into(), mac).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use sectorlock_testkit::seeded_bytes;

    use super::AeadAlgorithm::{AesGcm, ChaCha20Poly1305};
    use super::*;

    fn from_each_library(algorithm: AeadAlgorithm, key: &[u8]) -> Vec<Keys> {
        let keys = Vec::from_iter(LIBRARIES.iter().filter_map(|library| library(algorithm, key)));
        assert!(!keys.is_empty());
        keys
    }

    /// Test cases 4, 10 and 16 of McGrew and Viega's specification, and section 2.8.2 of RFC 8439.
    /// A tag depends on all of the ciphertext.
    #[test]
    fn every_library_gives_the_published_tags() {
        let bytes = |text: &str| hex::decode(text).unwrap();
        let gcm_key = bytes("feffe9928665731c6d6a8f9467308308").repeat(2);
        let gcm = [
            bytes("cafebabefacedbaddecaf888"),
            bytes("feedfacedeadbeeffeedfacedeadbeefabaddad2"),
            bytes(
                "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72\
                 1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39",
            ),
        ];
        let chacha_key = Vec::from_iter(0x80..0xa0);
        let chacha = [
            bytes("070000004041424344454647"),
            bytes("50515253c0c1c2c3c4c5c6c7"),
            b"Ladies and Gentlemen of the class of '99: If I could offer you only one tip for \
              the future, sunscreen would be it."
                .to_vec(),
        ];
        for (algorithm, key, [iv, extra, plain], tag) in [
            (AesGcm, &gcm_key[..16], &gcm, "5bc94fbc3221a5db94fae95ae7121a47"),
            (AesGcm, &gcm_key[..24], &gcm, "2519498e80f1478f37ba55bd6d27618c"),
            (AesGcm, &gcm_key, &gcm, "76fc6ece0f4e1768cddf8853bb2d551b"),
            (ChaCha20Poly1305, &chacha_key, &chacha, "1ae10b594f09e26a7e902ecbd0600691"),
        ] {
            for keys in from_each_library(algorithm, key) {
                let mut data = vec![0; plain.len()];
                assert_eq!(hex::encode(keys.cipher().encrypt(iv, extra, plain, &mut data)), tag);
                assert!(keys.cipher().decrypt(iv, extra, &mut data, &bytes(tag)));
                assert_eq!(&data, plain);
            }
        }
    }

    #[test]
    fn every_library_equals_rustcrypto_on_sectors_and_refuses_a_changed_one() {
        for (algorithm, length) in [(AesGcm, 16), (AesGcm, 32), (ChaCha20Poly1305, 32)] {
            for (seed, size) in (0..).zip([512, 1024, 2048, 4096]) {
                let (key, plain) = (seeded_bytes(seed, length), seeded_bytes(!seed, size));
                let extra = seeded_bytes(seed + 10, 20);
                let (iv, mut expected) = (&extra[8..], vec![0; size]);
                let portable = Keys::portable(algorithm, &key).unwrap();
                let mac = portable.cipher().encrypt(iv, &extra, &plain, &mut expected);
                for keys in from_each_library(algorithm, &key) {
                    let (cipher, mut data) = (keys.cipher(), vec![0; size]);
                    assert_eq!(cipher.encrypt(iv, &extra, &plain, &mut data), mac);
                    assert!(data == expected);
                    assert!(cipher.decrypt(iv, &extra, &mut data, &mac) && data == plain);

                    assert!(!cipher.decrypt(iv, &[0; 20], &mut expected.clone(), &mac));
                    assert!(!cipher.decrypt(iv, &extra, &mut expected.clone(), &mac.map(|b| !b)));
                    data.copy_from_slice(&expected);
                    data[size - 1] ^= 1;
                    assert!(!cipher.decrypt(iv, &extra, &mut data, &mac));
                }
            }
        }
    }

    #[test]
    fn a_key_of_another_size_is_refused_with_no_panic() {
        for algorithm in [AesGcm, ChaCha20Poly1305] {
            for length in 0..=64 {
                let taken = Keys::new(algorithm, &vec![1; length]).is_some();
                assert_eq!(taken, algorithm.key_sizes().contains(&length));
            }
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_is_left_after_a_drop() {
        use std::os::unix::fs::FileExt;

        let memory = std::fs::File::open("/proc/self/mem").unwrap();
        let is_blank = |slot: &Vec<Wiped<Keys>>| {
            let mut bytes = vec![1; size_of::<Keys>()];
            let start = std::hint::black_box(slot.as_ptr()).addr();
            memory.read_exact_at(&mut bytes, start as u64).unwrap();
            bytes.iter().all(|&byte| byte == 0)
        };
        for algorithm in [AesGcm, ChaCha20Poly1305] {
            let mut slot = vec![Keys::new(algorithm, &[7; 32]).unwrap()];
            assert!(!is_blank(&slot));
            slot.clear();
            assert!(is_blank(&slot), "{algorithm}");
        }
    }
}
