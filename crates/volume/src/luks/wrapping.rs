//! How a passphrase guards the volume key, and how a header knows that key. Both versions agree.

use std::ops::Range;

use sectorlock_block::BlockDevice;

use super::splitter;
use crate::crypt::Numbering;
use crate::error::at_most;
use crate::hash::Hash;
use crate::secret::{SecretBytes, random_array};
use crate::{CipherSpec, Error, Kdf, Passphrase, Result, SectorCrypt, VolumeKey};

/// Every known writer uses this many, and cryptsetup reads no other number.
pub(super) const STRIPES: u64 = if cfg!(sectorlock_fuzzing) { 12 } else { 4000 };
/// Four times the longest key of any cipher that we know, with authentication.
const MAX_KEY_LENGTH: u64 = 512;
pub(super) const SALT_LENGTH: usize = 32;
/// Key material is encrypted in sectors of this size, numbered from zero.
pub(super) const SECTOR: u64 = 512;
/// New key material begins on a multiple of this.
pub(super) const AREA_ALIGNMENT: u64 = 4096;

/// How a key slot's material is made: stretch the passphrase, split the key, encrypt the split.
#[derive(Clone, Debug)]
pub(super) struct Wrapping {
    pub(super) kdf: Kdf,
    pub(super) salt: Vec<u8>,
    pub(super) cipher: String,
    pub(super) cipher_key_length: usize,
    pub(super) split_hash: String,
    pub(super) stripes: u64,
    pub(super) key_length: usize,
}

pub(super) fn checked_key_length(length: u64) -> Result<usize> {
    match at_most(length, MAX_KEY_LENGTH, "bytes of key")? {
        0 => Err(Error::damaged("a key has no bytes")),
        length => Ok(length as usize),
    }
}

pub(super) fn checked_stripes(stripes: u64) -> Result<u64> {
    match at_most(stripes, STRIPES, "stripes")? {
        0 => Err(Error::damaged("a key slot has no stripes")),
        stripes => Ok(stripes),
    }
}

/// The bytes that a split key takes on the device.
pub(super) fn material_size(key_length: usize, stripes: u64) -> u64 {
    (key_length as u64 * stripes).next_multiple_of(SECTOR)
}

/// The bytes to set aside for a new key slot.
pub(super) fn area_size(key_length: usize) -> u64 {
    material_size(key_length, STRIPES).next_multiple_of(AREA_ALIGNMENT)
}

impl Wrapping {
    /// The key material that holds `key`.
    pub(super) fn wrap(&self, key: &VolumeKey, passphrase: &Passphrase) -> Result<SecretBytes> {
        let mut material = SecretBytes::zeroed(material_size(key.len(), self.stripes) as usize);
        let stripes = &mut material[..self.split_length()];
        splitter::split(key.expose(), self.split_hash.parse()?, stripes)?;
        self.crypt(passphrase)?.encrypt(0, &mut material)?;
        Ok(material)
    }

    /// The key in `area`, which is noise if the passphrase is wrong.
    pub(super) fn unwrap(
        &self,
        device: &dyn BlockDevice,
        area: &Range<u64>,
        passphrase: &Passphrase,
    ) -> Result<VolumeKey> {
        let size = material_size(self.key_length, checked_stripes(self.stripes)?);
        if size > area.end - area.start {
            return Err(Error::damaged("a key slot is larger than its area"));
        }
        let hash = self.split_hash.parse()?;
        let mut material = SecretBytes::zeroed(size as usize);
        device.read_at(area.start, &mut material)?;
        self.crypt(passphrase)?.decrypt(0, &mut material)?;
        Ok(VolumeKey(splitter::merge(&material[..self.split_length()], self.key_length, hash)))
    }

    fn split_length(&self) -> usize {
        self.key_length * self.stripes as usize
    }

    fn crypt(&self, passphrase: &Passphrase) -> Result<SectorCrypt> {
        let spec: CipherSpec = self.cipher.parse()?;
        spec.check_key_bits(8 * self.cipher_key_length).map_err(Error::blame_header)?;
        let key = self.kdf.derive(passphrase.expose(), &self.salt, self.cipher_key_length)?;
        SectorCrypt::numbered(&spec, &key, SECTOR as usize, Numbering::by_512(0, SECTOR as usize))
    }
}

/// A salted, stretched hash of the volume key.
#[derive(Clone, Debug)]
pub(super) struct KeyDigest {
    pub(super) kdf: Kdf,
    pub(super) salt: Vec<u8>,
    pub(super) value: Vec<u8>,
}

impl KeyDigest {
    /// LUKS1's length. One much shorter would pass wrong keys.
    pub(super) const MIN_LENGTH: usize = 20;

    pub(super) fn new(key: &VolumeKey, kdf: Kdf, length: usize) -> Result<Self> {
        let salt = random_array::<SALT_LENGTH>()?.to_vec();
        let value = kdf.derive(key.expose(), &salt, length)?.to_vec();
        Ok(Self { kdf, salt, value })
    }

    pub(super) fn matches(&self, key: &VolumeKey) -> Result<bool> {
        let length = self.value.len();
        if !(Self::MIN_LENGTH..=Hash::MAX_SIZE).contains(&length) {
            return Err(Error::damaged(format!("the key's digest has {length} bytes")));
        }
        Ok(self.kdf.derive(key.expose(), &self.salt, length)? == SecretBytes::copy_of(&self.value))
    }
}
