mod authenticated;
mod make;
mod plan;
mod validate;
#[cfg(feature = "truecrypt")]
mod veracrypt;

use std::fmt;
use std::sync::Arc;

pub use plan::Plan;
use sectorlock_block::BlockDevice;

use crate::open::{Access, DetachedHeader};
use crate::{CipherSpec, Format, Integrity, KdfOptions, OpenOptions, VolumeKey};

/// How to make a new volume.
///
/// The default is LUKS2 with `aes-xts-plain64`, a 512-bit key and 4096-byte sectors.
#[derive(Clone, Default)]
pub struct CreateOptions {
    format: Option<Format>,
    cipher: Option<CipherSpec>,
    key_bits: Option<usize>,
    sector_size: Option<usize>,
    kdf: KdfOptions,
    label: Option<String>,
    uuid: Option<String>,
    key_slot: u32,
    volume_key: Option<VolumeKey>,
    header: Option<DetachedHeader>,
    detached: bool,
    header_size: Option<u64>,
    integrity: Option<Integrity>,
    drops_integrity: bool,
    access: Access,
    #[cfg(feature = "truecrypt")]
    veracrypt: Option<crate::TrueCryptOptions>,
    #[cfg(feature = "truecrypt")]
    hidden_size: Option<u64>,
}

impl CreateOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses LUKS2, LUKS1, VeraCrypt, or dm-integrity with no encryption.
    #[must_use]
    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Chooses the cipher. ECB is refused.
    #[must_use]
    pub fn with_cipher(self, cipher: CipherSpec) -> Self {
        Self { cipher: Some(cipher), ..self }
    }

    /// Sets the size of the whole key. XTS takes two keys, so 512 bits give AES-256.
    ///
    /// As in cryptsetup, the key of an HMAC comes on top.
    #[must_use]
    pub fn with_key_bits(self, bits: usize) -> Self {
        Self { key_bits: Some(bits), ..self }
    }

    /// Sets the size of a sector: 512, 1024, 2048 or 4096 bytes.
    ///
    /// The default is the largest that divides the payload, but 512 for CBC and wide-block
    /// ciphers, which a torn write would turn to noise.
    /// LUKS1 has only 512.
    #[must_use]
    pub fn with_sector_size(self, bytes: usize) -> Self {
        Self { sector_size: Some(bytes), ..self }
    }

    /// Chooses how the passphrase is stretched.
    #[must_use]
    pub fn with_kdf(self, kdf: KdfOptions) -> Self {
        Self { kdf, ..self }
    }

    /// Sets the label of a LUKS2 header: up to 47 bytes, which anyone can read.
    #[must_use]
    pub fn with_label(self, text: &str) -> Self {
        Self { label: Some(text.to_owned()), ..self }
    }

    /// Sets the UUID, which is otherwise random.
    #[must_use]
    pub fn with_uuid(self, text: &str) -> Self {
        Self { uuid: Some(text.to_owned()), ..self }
    }

    /// Puts the passphrase in this key slot, and not in the first.
    #[must_use]
    pub fn with_key_slot(self, index: u32) -> Self {
        Self { key_slot: index, ..self }
    }

    /// Sets the volume key, which is otherwise random.
    #[must_use]
    pub fn with_volume_key(self, key: VolumeKey) -> Self {
        Self { volume_key: Some(key), ..self }
    }

    /// Puts the header on `device`, which is enlarged if need be. The payload then starts at zero.
    #[must_use]
    pub fn with_header(self, device: impl BlockDevice + 'static) -> Self {
        Self { header: Some(DetachedHeader(Arc::new(device))), ..self }
    }

    /// Plans for a detached header whose device does not exist yet.
    #[must_use]
    pub fn with_detached(self, detached: bool) -> Self {
        Self { detached, ..self }
    }

    /// Sets the size of the header with its key slots: whole MiB, from 2 to 128.
    ///
    /// The default is 16 MiB, or 2 MiB for LUKS1 and for a device under 256 MiB.
    #[must_use]
    pub fn with_header_size(self, bytes: u64) -> Self {
        Self { header_size: Some(bytes), ..self }
    }

    /// The options that open the volume again, but for a detached header.
    pub fn open_options(&self) -> OpenOptions {
        let options = OpenOptions::new().with_journal(!self.access.no_journal);
        match (self.chosen_format(), self.chosen_integrity()) {
            (Format::Integrity, Some(integrity)) => options.with_standalone_integrity(integrity),
            #[cfg(feature = "truecrypt")]
            (Format::VeraCrypt, _) => {
                options.with_format(Format::VeraCrypt).with_truecrypt(self.veracrypt_factors())
            }
            _ => options,
        }
    }

    fn cipher(&self) -> CipherSpec {
        self.cipher.clone().unwrap_or_default()
    }

    fn chosen_format(&self) -> Format {
        self.format.unwrap_or(Format::Luks2)
    }
}

/// It leaves out whatever would show that there is a hidden volume.
impl fmt::Debug for CreateOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CreateOptions")
            .field("format", &self.chosen_format())
            .field("cipher", &self.cipher())
            .field("key_bits", &self.key_bits)
            .field("sector_size", &self.sector_size)
            .field("kdf", &self.kdf)
            .field("volume_key", &self.volume_key)
            .field("integrity", &self.integrity)
            .finish_non_exhaustive()
    }
}
