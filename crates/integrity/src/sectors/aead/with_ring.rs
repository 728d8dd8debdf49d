//! AES-GCM and ChaCha20-Poly1305 from ring, which picks a kernel for any CPU by itself.

use ring::aead::{
    AES_128_GCM, AES_256_GCM, Aad, Algorithm, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey,
};

use super::{MAC_SIZE, OneSector};

/// "Less safe" means that the caller chooses the IVs, as the format requires. ring does not wipe
/// its keys, so the owner must.
pub(super) struct RingKey(LessSafeKey);

impl RingKey {
    /// `None` unless the key has 16 or 32 bytes.
    pub(super) fn aes_gcm(key: &[u8]) -> Option<Self> {
        Self::new(if key.len() == 16 { &AES_128_GCM } else { &AES_256_GCM }, key)
    }

    pub(super) fn chacha20_poly1305(key: &[u8]) -> Option<Self> {
        Self::new(&CHACHA20_POLY1305, key)
    }

    fn new(algorithm: &'static Algorithm, key: &[u8]) -> Option<Self> {
        UnboundKey::new(algorithm, key).ok().map(LessSafeKey::new).map(Self)
    }
}

impl OneSector for RingKey {
    fn encrypt(&self, iv: &[u8], extra: &[u8], plain: &[u8], sealed: &mut [u8]) -> [u8; MAC_SIZE] {
        let iv = Nonce::try_assume_unique_for_key(iv).expect("the framing gives twelve bytes");
        sealed.copy_from_slice(plain);
        let mac = self.0.seal_in_place_separate_tag(iv, Aad::from(extra), sealed);
        mac.expect("a sector is not too long").as_ref().try_into().expect("a tag has 16 bytes")
    }

    fn decrypt(&self, iv: &[u8], extra: &[u8], data: &mut [u8], mac: &[u8]) -> bool {
        let (Ok(iv), Ok(mac)) = (Nonce::try_assume_unique_for_key(iv), mac.try_into()) else {
            return false;
        };
        self.0.open_in_place_separate_tag(iv, Aad::from(extra), mac, data, 0..).is_ok()
    }
}
