//! The key derivations that each program has used, the likeliest first.

use super::factors::Factors;
use crate::kdf_search::{Prf, Stretch};
use crate::{Error, Format, Result};

/// VeraCrypt's own limit, which keeps the iterations within 31 bits.
const MAX_PIM: u32 = 2_147_468;
const DEFAULT_ARGON2_PIM: u32 = 12;

impl Factors {
    /// Those of `format` that these options allow. A system disk has cheaper ones, to boot quickly.
    pub(super) fn stretches(&self, format: Format, system: bool) -> Vec<Stretch> {
        let all = match format {
            Format::VeraCrypt => veracrypt(self.pim, system),
            _ if self.pim != 0 => Vec::new(),
            _ => truecrypt(system),
        };
        let wanted = self.hash.as_deref().map(canonical);
        let is_wanted =
            |stretch: &Stretch| wanted.as_ref().is_none_or(|name| name == stretch.name());
        all.into_iter().filter(is_wanted).collect()
    }

    /// Refuses options that none of `formats` has.
    pub(super) fn check_stretches(&self, formats: &[Format]) -> Result<()> {
        if self.pim > MAX_PIM {
            return Err(Error::invalid(format!("a PIM is at most {MAX_PIM}")));
        }
        match formats.iter().all(|&format| self.stretches(format, false).is_empty()) {
            true => Err(Error::unsupported("the hash", self.hash.as_deref().unwrap_or_default())),
            false => Ok(()),
        }
    }
}

/// Takes VeraCrypt's and cryptsetup's spellings.
fn canonical(name: &str) -> String {
    match name.to_ascii_lowercase().replace('-', "").as_str() {
        "stribog512" | "streebog512" | "stribog" => "streebog",
        "blake2s256" => "blake2s",
        "argon2" => "argon2id",
        other => other,
    }
    .to_owned()
}

fn truecrypt(system: bool) -> Vec<Stretch> {
    let all =
        [(Prf::RIPEMD160, 2000), (Prf::SHA512, 1000), (Prf::WHIRLPOOL, 1000), (Prf::SHA1, 2000)];
    let used = if system { &[(Prf::RIPEMD160, 1000)][..] } else { &all };
    used.iter().map(|&(prf, iterations)| Stretch::Pbkdf2 { prf, iterations }).collect()
}

fn veracrypt(pim: u32, system: bool) -> Vec<Stretch> {
    let pim = pim.min(MAX_PIM);
    let pbkdf2 = |prf, usual, to_boot: Option<u32>| {
        let iterations = match (to_boot.filter(|_| system), pim) {
            (None, 0) => usual,
            (None, _) => 15_000 + 1000 * pim,
            (Some(iterations), 0) => iterations,
            (Some(_), _) => pim.saturating_mul(2048),
        };
        Stretch::Pbkdf2 { prf, iterations }
    };
    let argon2 = match if pim == 0 { DEFAULT_ARGON2_PIM } else { pim } {
        pim @ ..=31 => Stretch::Argon2id { passes: 3 + (pim - 1) / 3, kib: (32 + 32 * pim) << 10 },
        pim => Stretch::Argon2id { passes: pim - 18, kib: 1 << 20 },
    };
    vec![
        pbkdf2(Prf::SHA512, 500_000, None),
        pbkdf2(Prf::SHA256, 500_000, Some(200_000)),
        pbkdf2(Prf::BLAKE2S, 500_000, Some(200_000)),
        pbkdf2(Prf::WHIRLPOOL, 500_000, None),
        argon2,
        pbkdf2(Prf::STREEBOG, 500_000, Some(200_000)),
        pbkdf2(Prf::RIPEMD160, 655_331, Some(327_661)),
    ]
}
