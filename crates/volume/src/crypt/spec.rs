//! Cipher specifications: every name that we know, and what may go with what.

use std::fmt;
use std::str::FromStr;

use sectorlock_integrity::AeadAlgorithm;
use sectorlock_modes::xts::XtsAes;

use super::authenticated::REPEATED_NONCE;
use crate::hash::Hash;
use crate::secret::SecretBytes;
use crate::{Error, Result, VolumeKey, Warning};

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

const CIPHERS: &[(&str, Cipher)] = &[
    ("aes", Cipher::Aes),
    ("twofish", Cipher::Twofish),
    ("serpent", Cipher::Serpent),
    ("camellia", Cipher::Camellia),
];

const MODES: &[(&str, Mode)] = &[
    ("xts", Mode::Xts),
    ("cbc", Mode::Cbc),
    ("lrw", Mode::Lrw),
    ("ecb", Mode::Ecb),
    ("hctr2", Mode::Hctr2),
];

/// Modes that bring their own cipher.
const WHOLE: &[(&str, Mode)] = &[
    ("xchacha12,aes-adiantum", Mode::Adiantum12),
    ("xchacha20,aes-adiantum", Mode::Adiantum20),
    ("aes-gcm", Mode::Aead(AeadAlgorithm::AesGcm)),
    ("chacha20", Mode::Aead(AeadAlgorithm::ChaCha20Poly1305)),
    ("aegis128", Mode::Aead(AeadAlgorithm::Aegis128)),
];

/// ESSIV's hash becomes a key, so it must have a key's length. The names are the kernel's.
const IVS: &[(&str, Iv)] = &[
    ("plain", Iv::Plain),
    ("plain64", Iv::Plain64),
    ("plain64be", Iv::Plain64Be),
    ("essiv:sha256", Iv::Essiv(Hash::Sha256, 32)),
    ("essiv:wp256", Iv::Essiv(Hash::Whirlpool, 32)),
    ("benbi", Iv::Benbi),
    ("eboiv", Iv::Eboiv),
    ("null", Iv::Null),
    ("random", Iv::Random),
];

/// Serpent alone takes a key of any length up to 256 bits.
const SERPENT_IVS: &[(&str, Iv)] = &[
    ("essiv:sha1", Iv::Essiv(Hash::Sha1, 20)),
    ("essiv:rmd160", Iv::Essiv(Hash::Ripemd160, 20)),
    ("essiv:sha224", Iv::Essiv(Hash::Sha224, 28)),
];

fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}

fn name_of<T: PartialEq>(table: &[(&'static str, T)], value: T) -> Option<&'static str> {
    table.iter().find(|(_, known)| *known == value).map(|&(name, _)| name)
}

impl CipherSpec {
    /// Each cipher in each mode that a new volume may use, with its usual IV and key size in bits.
    pub fn common() -> Vec<(Self, usize)> {
        let narrow = [
            (Mode::Xts, Iv::Plain64, 256),
            (Mode::Xts, Iv::Plain64, 512),
            (Mode::Cbc, Iv::Essiv(Hash::Sha256, 32), 256),
            (Mode::Lrw, Iv::Benbi, 384),
        ];
        let narrow = CIPHERS.iter().flat_map(|&(_, cipher)| {
            narrow.map(|(mode, iv, bits)| (Self { cipher, mode, iv }, bits))
        });
        let wide = [Mode::Hctr2, Mode::Adiantum12, Mode::Adiantum20];
        narrow.chain(wide.map(|mode| (Self { mode, ..Self::default() }, 256))).collect()
    }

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

    /// Whether this is XTS-AES with the tweaks of IEEE 1619.
    pub fn is_aes_xts_plain64(&self) -> bool {
        *self == Self::default()
    }

    /// The name of the XTS-AES kernel that this processor runs, or `generic` for any other cipher.
    pub fn backend(&self) -> String {
        match (self.cipher, self.mode, XtsAes::new_allowing_equal_halves(&[0; 32])) {
            (Cipher::Aes, Mode::Xts, Ok(xts)) => xts.kernel().to_string(),
            _ => "generic".to_owned(),
        }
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

    /// Refuses what we open but would never make.
    pub(crate) fn check_fit_for_new_data(&self, key: Option<&VolumeKey>) -> Result<()> {
        if self.mode == Mode::Ecb {
            return Err(Error::invalid(format!(
                "{self} encrypts equal blocks alike, so the data would show through; use {}",
                Self::default()
            )));
        }
        if self.repeats_nonces() {
            let random = Self { iv: Iv::Random, ..self.clone() };
            return Err(Error::invalid(format!(
                "{self} is unsafe: {REPEATED_NONCE}; use {random}"
            )));
        }
        if let Some(key) = key.filter(|_| self.mode == Mode::Xts) {
            let (data, tweak) = key.expose().split_at(key.len() / 2);
            if SecretBytes::copy_of(data) == SecretBytes::copy_of(tweak) {
                return Err(Error::invalid("the two halves of an XTS key must differ"));
            }
        }
        Ok(())
    }

    /// What is wrong with this cipher for a new payload.
    pub(crate) fn warnings(&self, payload_size: u64, sector_size: usize) -> Vec<Warning> {
        let mode = match (self.mode, self.iv) {
            (Mode::Cbc, Iv::Essiv(..) | Iv::Eboiv) => {
                Some("whoever can write to the container can flip chosen bits of the data")
            }
            (Mode::Cbc, _) => Some(
                "its IVs are predictable, so a planted file can be detected, \
                 and chosen bits of the data can be flipped",
            ),
            (Mode::Lrw, Iv::Benbi) => Some("it leaks its tweak key if that is ever stored inside"),
            (Mode::Lrw, _) => Some("LRW is obsolete, and needs the benbi IV to number its blocks"),
            _ => None,
        };
        let iv = match self.iv {
            Iv::Null => Some("every sector has the same IV, so equal sectors encrypt alike"),
            Iv::Plain if payload_size > 512 << 32 => Some("its IVs repeat after 2 TiB"),
            _ => None,
        };
        let weak = |reason| Warning::WeakCipher { cipher: self.to_string(), reason };
        let torn = self.is_wide_block() && sector_size > 512;
        let torn = torn.then_some(Warning::LargeWideSector { sector_size });
        iv.or(mode).map(weak).into_iter().chain(torn).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(kernel) = text.strip_prefix("capi:") {
            let (mode, rest) = kernel.split_once('(')?;
            let (cipher, iv) = rest.split_once(')')?;
            return Self::parse_classic(&format!("{cipher}-{mode}{iv}"));
        }
        Self::parse_classic(text)
    }

    fn parse_classic(text: &str) -> Option<Self> {
        if let Some((name, iv)) = text.rsplit_once('-')
            && let Some(mode) = named(WHOLE, name)
        {
            return Self { cipher: Cipher::Aes, mode, iv: named(IVS, iv)? }.if_coherent();
        }
        let (cipher, rest) = text.split_once('-').unwrap_or((text, "plain"));
        // `aes` and `aes-plain` are old names for `aes-cbc-plain`.
        let rest = if rest == "plain" { "cbc-plain" } else { rest };
        let (mode, iv) = rest.split_once('-').unwrap_or((rest, ""));
        let (cipher, mode) = (named(CIPHERS, cipher)?, named(MODES, mode)?);
        let serpent_iv = || named(SERPENT_IVS, iv).filter(|_| cipher == Cipher::Serpent);
        // As in the kernel, ECB ignores any IV that it is given.
        let iv = if mode == Mode::Ecb { Iv::Null } else { named(IVS, iv).or_else(serpent_iv)? };
        Self { cipher, mode, iv }.if_coherent()
    }

    fn if_coherent(self) -> Option<Self> {
        let fits = match self.iv {
            Iv::Plain64 => true,
            Iv::Random => matches!(self.mode, Mode::Xts | Mode::Aead(_)),
            _ if self.aead().is_some() => false,
            Iv::Plain => true,
            Iv::Eboiv => self.mode == Mode::Cbc,
            _ => !self.is_wide_block(),
        };
        (fits && (self.cipher == Cipher::Aes || !self.is_wide_block())).then_some(self)
    }
}

impl Default for CipherSpec {
    fn default() -> Self {
        Self { cipher: Cipher::Aes, mode: Mode::Xts, iv: Iv::Plain64 }
    }
}

impl FromStr for CipherSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(&text.to_ascii_lowercase())
            .ok_or_else(|| Error::unsupported("the cipher", text))
    }
}

impl fmt::Display for CipherSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cipher_and_mode = match name_of(WHOLE, self.mode) {
            Some(both) => [Some(both), None],
            None => [name_of(CIPHERS, self.cipher), name_of(MODES, self.mode)],
        };
        let iv = name_of(IVS, self.iv).or(name_of(SERPENT_IVS, self.iv));
        let parts = cipher_and_mode.into_iter().chain([iv.filter(|_| self.mode != Mode::Ecb)]);
        f.pad(&Vec::from_iter(parts.flatten()).join("-"))
    }
}
