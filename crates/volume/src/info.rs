use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::{Abilities, Error, Kdf, Overhead, Warning};

/// A kind of volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// LUKS version 1.
    Luks1,
    /// LUKS version 2.
    Luks2,
    /// Plain dm-crypt, which has no header.
    Plain,
    /// dm-integrity on its own: a tag for each sector, and no encryption.
    Integrity,
    /// TrueCrypt, with the `truecrypt` feature.
    TrueCrypt,
    /// VeraCrypt, with the `truecrypt` feature.
    VeraCrypt,
    /// FreeOTFE, DoxBox or LibreCrypt, with the `freeotfe` feature.
    FreeOtfe,
    /// BitLocker, with the `bitlocker` feature.
    BitLocker,
}

impl Format {
    /// The name that [`FromStr`] takes. For the formats of Linux, it is cryptsetup's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Luks1 => "luks1",
            Self::Luks2 => "luks2",
            Self::Plain => "plain",
            Self::Integrity => "integrity",
            Self::TrueCrypt => "truecrypt",
            Self::VeraCrypt => "veracrypt",
            Self::FreeOtfe => "freeotfe",
            Self::BitLocker => "bitlocker",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Luks1 => "LUKS1",
            Self::Luks2 => "LUKS2",
            Self::Plain => "plain dm-crypt",
            Self::Integrity => "dm-integrity",
            Self::TrueCrypt => "TrueCrypt",
            Self::VeraCrypt => "VeraCrypt",
            Self::FreeOtfe => "FreeOTFE",
            Self::BitLocker => "BitLocker",
        })
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        [Self::Luks1, Self::Luks2, Self::Plain, Self::Integrity]
            .into_iter()
            .chain([Self::TrueCrypt, Self::VeraCrypt, Self::FreeOtfe, Self::BitLocker])
            .find(|format| format.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::unsupported("the volume type", name))
    }
}

/// What a volume tells about itself with no passphrase.
///
/// Its text comes from the device as it is: escape it before it reaches a terminal.
#[derive(Clone)]
#[non_exhaustive]
pub struct Info {
    /// The kind of volume.
    pub format: Format,
    /// Its UUID.
    pub uuid: Option<String>,
    /// Its label.
    pub label: Option<String>,
    /// The cipher as cryptsetup spells it, such as `aes-xts-plain64`, even if we cannot run it.
    pub cipher: String,
    /// The cipher as people know it, such as `AES-256`.
    pub cipher_name: String,
    /// The size of the whole volume key, if a key slot is left to tell it.
    pub key_bits: Option<usize>,
    /// How sectors are authenticated, if they are. One that we know parses as an
    /// [`Integrity`](crate::Integrity).
    pub integrity: Option<String>,
    /// The space that this takes, if the payload is there to tell it.
    pub overhead: Option<Overhead>,
    /// The size of an encrypted sector in bytes.
    pub sector_size: usize,
    /// Where the payload begins on the device, in bytes. With tags, that is their superblock.
    pub payload_offset: u64,
    /// The size of the payload in bytes.
    pub payload_size: u64,
    /// The number from which the first sector's IV is made.
    pub first_tweak: u128,
    /// How much that number grows with each sector.
    pub tweak_step: u64,
    /// The key slots that take a passphrase, in order.
    pub key_slots: Vec<KeySlot>,
    /// The LUKS2 tokens, in order.
    pub tokens: Vec<Token>,
    /// Features that a reader must have. We refuse a volume that lists any but reencryption.
    pub requirements: Vec<String>,
    /// Facts that only some formats have, as text for people under names that stay: `volume`,
    /// `key_derivation`, `protectors` and `reencryption`.
    pub details: Vec<(&'static str, String)>,
    /// What may be done to it.
    pub abilities: Abilities,
    /// What the user should be told.
    pub warnings: Vec<Warning>,
}

impl Info {
    /// The bytes of the device that a payload with no tags takes.
    pub fn payload_range(&self) -> Range<u64> {
        self.payload_offset..self.payload_offset.saturating_add(self.payload_size)
    }
}

/// It leaves out whatever would show a PIM, or that a volume is hidden.
impl fmt::Debug for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Info")
            .field("format", &self.format)
            .field("uuid", &self.uuid)
            .field("cipher", &self.cipher)
            .field("key_bits", &self.key_bits)
            .field("integrity", &self.integrity)
            .field("sector_size", &self.sector_size)
            .field("key_slots", &self.key_slots)
            .finish_non_exhaustive()
    }
}

/// A key, encrypted under a passphrase.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeySlot {
    /// Its number.
    pub index: u32,
    /// How the passphrase is stretched.
    pub kdf: Kdf,
    /// The cipher that protects the key.
    pub cipher: String,
    /// The size of the key inside.
    pub key_bits: usize,
    /// Whether that is this volume's key. LUKS2 calls a slot with another key unbound.
    pub opens_volume: bool,
}

/// A LUKS2 token: another program's note on where to find a passphrase.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Token {
    /// Its number.
    pub index: u32,
    /// Its type, such as `systemd-tpm2`.
    pub kind: String,
    /// The key slots that it is for.
    pub key_slots: Vec<u32>,
}
