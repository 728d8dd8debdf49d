//! The six ways in which BitLocker encrypts a sector.

use sectorlock_modes::Aes;
use sectorlock_modes::wide::Elephant;

use crate::crypt::{Numbering, StackWiping};
use crate::secret::{Protected, SecretBytes, with_stack_wiped};
use crate::{Error, Result, SectorCrypt, VolumeKey};

const ELEPHANT: &str = "aes-cbc-elephant";

#[derive(Clone, Copy)]
pub(super) struct Method {
    /// As cryptsetup spells it.
    pub(super) cipher: &'static str,
    pub(super) aes_bits: usize,
    pub(super) key_length: usize,
}

impl Method {
    pub(super) fn numbered(number: u64) -> Result<Self> {
        let (cipher, keys) = match number {
            0x8000 | 0x8001 => (ELEPHANT, 2),
            0x8002 | 0x8003 => ("aes-cbc-eboiv", 1),
            0x8004 | 0x8005 => ("aes-xts-plain64", 2),
            _ => return Err(Error::Unsupported(format!("BitLocker's cipher number {number:#x}"))),
        };
        let aes_bits = 128 << (number & 1);
        Ok(Self { cipher, aes_bits, key_length: keys * aes_bits / 8 })
    }

    /// Elephant's two keys have 32 bytes of room each, whatever their length.
    pub(super) fn key_in(&self, stored: &[u8]) -> Option<VolumeKey> {
        let half = self.key_length / 2;
        let second = if self.cipher == ELEPHANT { 32 } else { half };
        let mut key = SecretBytes::zeroed(self.key_length);
        key[..half].copy_from_slice(stored.get(..half)?);
        key[half..].copy_from_slice(stored.get(second..second + half)?);
        Some(VolumeKey(key))
    }

    /// Elephant takes a sector's offset, and the others its number.
    pub(super) fn numbering(&self, sector_size: u64) -> Numbering {
        Numbering {
            first: 0,
            step: if self.cipher == ELEPHANT { sector_size } else { 1 },
            wide: false,
        }
    }

    pub(super) fn keyed(&self, key: &VolumeKey, sector_size: u64) -> Result<SectorCrypt> {
        let (numbering, size) = (self.numbering(sector_size), sector_size as usize);
        if self.cipher != ELEPHANT {
            return SectorCrypt::numbered(&self.cipher.parse()?, key.expose(), size, numbering);
        }
        let elephant = with_stack_wiped(|| Elephant::<Aes>::new(key.expose()).map(Protected::new));
        let cipher = StackWiping::deep(elephant.map_err(Error::invalid)?);
        Ok(SectorCrypt::from_cipher(Box::new(cipher), size, numbering))
    }
}
