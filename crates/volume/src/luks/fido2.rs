//! The token with which systemd notes that a FIDO2 security key holds a slot's passphrase.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sectorlock_block::BlockDevice;
use serde::{Deserialize, Serialize};

use super::keys::Target;
use super::{LuksHeader, tokens};
use crate::secret::random_array;
use crate::{Error, Format, KdfOptions, Passphrase, Result, VolumeKey};

/// What to ask a security key for. The answer of its `hmac-secret` extension, in Base64, is the
/// passphrase. None of these fields is secret.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Fido2Token {
    /// The credential's identifier, in Base64.
    #[serde(rename = "fido2-credential")]
    pub credential: String,
    /// What the key hashes, in Base64.
    #[serde(rename = "fido2-salt")]
    pub salt: String,
    /// Whom the credential was made for.
    #[serde(rename = "fido2-rp", default = "systemd")]
    pub relying_party: String,
    /// Whether the key is given its PIN, which changes its answer.
    #[serde(rename = "fido2-clientPin-required", default)]
    pub needs_pin: bool,
    /// Whether the key waits for a touch.
    #[serde(rename = "fido2-up-required", default = "yes")]
    pub needs_touch: bool,
    /// Whether the key checks its user in a way of its own, as by a fingerprint.
    #[serde(rename = "fido2-uv-required", default)]
    pub needs_verification: bool,
}

fn systemd() -> String {
    Fido2Token::RELYING_PARTY.into()
}

fn yes() -> bool {
    true
}

impl Fido2Token {
    /// The relying party of a new credential.
    pub const RELYING_PARTY: &str = "io.systemd.cryptsetup";

    /// For a new credential, given in Base64. It gets a random salt, and needs a touch.
    ///
    /// # Errors
    /// If the credential is not Base64 of up to 4096 bytes, or the system has no random numbers.
    pub fn new(credential: &str, needs_pin: bool) -> Result<Self> {
        let token = Self {
            credential: credential.to_owned(),
            salt: BASE64_STANDARD.encode(random_array::<32>()?),
            relying_party: systemd(),
            needs_pin,
            needs_touch: true,
            needs_verification: false,
        };
        Some(token).filter(Self::is_valid).ok_or(Error::invalid("not a FIDO2 credential"))
    }

    /// Whether each field is one line of a length that a security key takes.
    pub fn is_valid(&self) -> bool {
        let length = |text| BASE64_STANDARD.decode(text).map_or(0, |bytes| bytes.len());
        (1..=4096).contains(&length(&self.credential))
            && [32, 64].contains(&length(&self.salt))
            && (1..=253).contains(&self.relying_party.len())
            && !self.relying_party.contains(char::is_control)
    }
}

impl<D: BlockDevice> LuksHeader<D> {
    /// Each key slot that a security key opens, with its token or what is wrong with that.
    pub fn fido2_tokens(&self) -> Vec<(u32, Result<Fido2Token>)> {
        let read = |index| {
            let token = serde_json::from_str(&self.table.token_at(index)?).ok();
            token.filter(Fido2Token::is_valid)
        };
        let invalid = |index| Error::damaged(format!("its FIDO2 token {index} is invalid"));
        let all = self.metadata.tokens.iter().filter(|token| token.kind == tokens::FIDO2);
        all.filter_map(|token| {
            Some((*token.key_slots.first()?, read(token.index).ok_or_else(|| invalid(token.index))))
        })
        .collect()
    }

    /// As [`check_add_key`](Self::check_add_key), for [`add_fido2_key`](Self::add_fido2_key).
    ///
    /// # Errors
    /// As that, and [`Error::Unsupported`] for LUKS1, which has no tokens.
    pub fn check_add_fido2_key(&self, index: Option<u32>, kdf: &KdfOptions) -> Result<()> {
        if self.format() == Format::Luks1 {
            return Err(Error::Unsupported("a security key for LUKS1".into()));
        }
        self.check_add_key(index, kdf)
    }

    /// As [`add_key`](Self::add_key), for the passphrase that a security key gave for `token`. The
    /// slot and its token appear in one write.
    ///
    /// # Errors
    /// As `add_key` and [`check_add_fido2_key`](Self::check_add_fido2_key).
    pub fn add_fido2_key(
        &mut self,
        key: &VolumeKey,
        (token, passphrase): (&Fido2Token, &Passphrase),
        index: Option<u32>,
        kdf: &KdfOptions,
    ) -> Result<u32> {
        self.check_add_fido2_key(index, kdf)?;
        let mut fields = serde_json::to_value(token).map_err(Error::invalid)?;
        fields["type"] = tokens::FIDO2.into();
        self.put_key(key, passphrase, Target::Add(index, Some(&fields)), None, kdf)
    }
}
