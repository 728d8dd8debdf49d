//! AES-GCM from graviola, which has a 512-bit kernel where ring stops at 256 bits.

use graviola::aead::AesGcm;

use super::{MAC_SIZE, OneSector};

pub(super) struct GraviolaKey(AesGcm);

impl GraviolaKey {
    /// `None` unless the CPU can run that kernel and the key has 16 or 32 bytes.
    pub(super) fn aes_gcm(key: &[u8]) -> Option<Self> {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        // graviola panics on a CPU without one of these, and on another size of key.
        let runs = has!("adx", "aes", "avx", "avx2", "bmi1", "pclmulqdq");
        let is_wide = has!("avx512f", "avx512bw", "avx512vl", "vaes", "vpclmulqdq");
        (runs && is_wide && matches!(key.len(), 16 | 32)).then(|| Self(AesGcm::new(key)))
    }
}

impl OneSector for GraviolaKey {
    fn encrypt(&self, iv: &[u8], extra: &[u8], plain: &[u8], sealed: &mut [u8]) -> [u8; MAC_SIZE] {
        let iv = iv.try_into().expect("the framing gives twelve bytes");
        let mut mac = [0; MAC_SIZE];
        sealed.copy_from_slice(plain);
        self.0.encrypt(iv, extra, sealed, &mut mac);
        mac
    }

    fn decrypt(&self, iv: &[u8], extra: &[u8], data: &mut [u8], mac: &[u8]) -> bool {
        iv.try_into().is_ok_and(|iv| self.0.decrypt(iv, extra, data, mac).is_ok())
    }
}
