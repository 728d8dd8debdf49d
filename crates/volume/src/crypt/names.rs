//! How cipher specifications are spelt, and what may go with what.

use std::fmt;
use std::str::FromStr;

use sectorlock_integrity::AeadAlgorithm;

use super::spec::{Cipher, CipherSpec, Iv, Mode};
use crate::hash::Hash;
use crate::{Error, Result};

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

impl FromStr for CipherSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::parse(&text.to_ascii_lowercase()) {
            Some(spec) if spec.cipher == Cipher::Aes || cfg!(feature = "legacy-ciphers") => {
                Ok(spec)
            }
            Some(_) => {
                Err(Error::Unsupported(format!("without the feature legacy-ciphers, {text}")))
            }
            None => Err(Error::unsupported("the cipher", text)),
        }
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
