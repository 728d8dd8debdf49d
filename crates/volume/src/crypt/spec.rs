//! A cipher with its mode and IV scheme, and the keys that it takes.

use sectorlock_integrity::AeadAlgorithm;

use crate::hash::Hash;
use crate::{Error, Result};

/// A cipher with its mode and IV scheme, spelt as for cryptsetup: `aes-xts-plain64` by default.
///
/// | Part | Names |
/// | --- | --- |
/// | cipher | `aes`, `twofish`, `serpent`, `camellia` |
/// | mode | `xts`, `cbc`, `lrw`, `ecb` |
/// | IV | `plain`, `plain64`, `plain64be`, `essiv:HASH`, `benbi`, `eboiv`, `null` |
///
/// The wide-block ciphers are `aes-hctr2`, `xchacha12,aes-adiantum` and `xchacha20,aes-adiantum`,
/// with `plain64` or `plain`. The kernel's form, `capi:xts(aes)-plain64`, is understood too.
///
/// These need an [`Integrity`](crate::Integrity): XTS with the IV `random`, and `aes-gcm`,
/// `chacha20` and `aegis128` with `random` or, for old volumes, `plain64`.
///
/// Twofish and Camellia take a time that depends on the key and the data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CipherSpec {
    pub(super) cipher: Cipher,
    pub(super) mode: Mode,
    pub(super) iv: Iv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cipher {
    Aes,
    Twofish,
    Serpent,
    Camellia,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Xts,
    Cbc,
    Lrw,
    Ecb,
    Hctr2,
    Adiantum12,
    Adiantum20,
    Aead(AeadAlgorithm),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Iv {
    Plain,
    Plain64,
    Plain64Be,
    /// Keyed with this many bytes of the key's hash.
    Essiv(Hash, usize),
    Benbi,
    Eboiv,
    Null,
    Random,
}

impl CipherSpec {
    /// The size of the whole key that gives the cipher 256 bits, or as many as it takes.
    pub fn default_key_bits(&self) -> usize {
        self.aead_key_bits().last().unwrap_or(self.key_bits_for(256))
    }

    /// The cipher as people know it, such as `AES-256` for XTS with a 512-bit key.
    pub fn describe(&self, key_bits: usize) -> String {
        let name = match (self.mode, self.cipher) {
            (Mode::Adiantum12, _) => return "Adiantum (XChaCha12, AES-256)".to_owned(),
            (Mode::Adiantum20, _) => return "Adiantum (XChaCha20, AES-256)".to_owned(),
            (Mode::Aead(AeadAlgorithm::AesGcm), _) => return format!("AES-{key_bits}-GCM"),
            (Mode::Aead(algorithm), _) => return algorithm.to_string(),
            (_, Cipher::Aes) => "AES",
            (_, Cipher::Twofish) => "Twofish",
            (_, Cipher::Serpent) => "Serpent",
            (_, Cipher::Camellia) => "Camellia",
        };
        format!("{name}-{}", self.cipher_bits_in(key_bits))
    }

    pub(crate) fn with_random_iv(self) -> Self {
        Self { iv: Iv::Random, ..self }
    }

    pub(crate) fn is_wide_block(&self) -> bool {
        matches!(self.mode, Mode::Hctr2 | Mode::Adiantum12 | Mode::Adiantum20)
    }

    fn key_bits_for(&self, cipher_bits: usize) -> usize {
        match self.mode {
            Mode::Xts => 2 * cipher_bits,
            Mode::Lrw => cipher_bits + 128,
            _ => cipher_bits,
        }
    }

    /// The block cipher's share of a key.
    pub(super) fn cipher_bits_in(&self, key_bits: usize) -> usize {
        match self.mode {
            Mode::Xts => key_bits / 2,
            Mode::Lrw => key_bits.saturating_sub(128),
            _ => key_bits,
        }
    }

    pub(crate) fn check_key_bits(&self, bits: usize) -> Result<()> {
        let [small, middle, large] = [128, 192, 256].map(|bits| self.key_bits_for(bits));
        let allowed = match self.mode {
            Mode::Aead(AeadAlgorithm::Aegis128) if bits == small => return Ok(()),
            Mode::Aead(AeadAlgorithm::Aegis128) => small.to_string(),
            _ if bits == large => return Ok(()),
            Mode::Adiantum12 | Mode::Adiantum20 | Mode::Aead(AeadAlgorithm::ChaCha20Poly1305) => {
                large.to_string()
            }
            _ if bits == small || bits == middle => return Ok(()),
            _ => format!("{small}, {middle} or {large}"),
        };
        Err(Error::invalid(format!("{self} takes a key of {allowed} bits, not {bits}")))
    }
}

impl Default for CipherSpec {
    fn default() -> Self {
        Self { cipher: Cipher::Aes, mode: Mode::Xts, iv: Iv::Plain64 }
    }
}
