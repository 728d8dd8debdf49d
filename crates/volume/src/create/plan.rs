//! Checking the options of a new volume, and laying it out.

use uuid::Uuid;

use super::CreateOptions;
use crate::crypt::check_sector_size;
use crate::hash::Hash;
use crate::{Error, Format, Integrity, Result, VolumeKey, Warning, luks};

const MIB: u64 = 1 << 20;
/// Room for eight key slots in either version, but four or five with an HMAC's key as well.
const SMALL_HEADER: u64 = 2 * MIB;
/// cryptsetup's size for LUKS2.
const LARGE_HEADER: u64 = 16 * MIB;
const MAX_HEADER: u64 = 128 * MIB;
/// A device under this size gets the small header.
pub(super) const SMALL_DEVICE: u64 = 256 * MIB;

/// The layout that a new volume would have. Sizes and offsets are in bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The kind of volume.
    pub format: Format,
    /// The size of the device that holds the payload.
    pub device_size: u64,
    /// The size of the header with its key slots, detached or not.
    pub header_size: u64,
    /// Where the payload begins.
    pub payload_offset: u64,
    /// The size of the payload.
    pub payload_size: u64,
    /// The size of an encrypted sector.
    pub sector_size: usize,
    /// The size of the volume key in bits, with the HMAC's if there is one. Zero with no cipher.
    pub key_bits: usize,
    /// How sectors are authenticated, if they are.
    pub integrity: Option<Integrity>,
    /// As [`Abilities::write_limit`](crate::Abilities::write_limit).
    pub write_limit: Option<u64>,
    /// What the user should hear about these choices.
    pub warnings: Vec<Warning>,
}

impl CreateOptions {
    /// Checks every option, and lays out a device of `device_size` bytes. It does no I/O.
    ///
    /// # Errors
    /// [`Error::InvalidOption`], [`Error::Unsupported`] or [`Error::TooSmall`].
    pub fn plan(&self, device_size: u64) -> Result<Plan> {
        self.validate_for_format()?;
        #[cfg(feature = "truecrypt")]
        if self.format == Some(Format::VeraCrypt) {
            return self.plan_veracrypt(device_size);
        }
        self.check_header_fields()?;
        if let Some(integrity) = self.chosen_integrity() {
            return self.plan_with_tags(integrity, device_size);
        }
        self.cipher().check_length_preserving()?;
        let (key_bits, largest_sector) = (self.checked_key_bits()?, self.largest_sector()?);
        let (header_size, payload_offset) = self.header_and_offset(device_size)?;
        let minimum = payload_offset + largest_sector as u64;
        if device_size < minimum {
            return Err(Error::TooSmall { size: device_size, minimum });
        }
        // Linux overlooks the last bytes of a file, but refuses a payload of partial sectors.
        let payload_size = (device_size - payload_offset) / 512 * 512;
        let sector_size = 1 << payload_size.trailing_zeros().min(largest_sector.ilog2());
        if self.sector_size.is_some_and(|chosen| chosen != sector_size) {
            return Err(Error::invalid(format!(
                "a size of {device_size} bytes is not a multiple of the sector size, {largest_sector}"
            )));
        }
        let mut warnings = self.cipher().warnings(payload_size, sector_size);
        warnings.extend(self.hash_warning()?);
        if self.chosen_format() == Format::Luks1 {
            warnings.extend(self.cipher().key_slot_warning());
        }
        Ok(Plan {
            format: self.chosen_format(),
            device_size,
            header_size,
            payload_offset,
            payload_size,
            sector_size,
            key_bits,
            integrity: None,
            write_limit: None,
            warnings,
        })
    }

    /// As [`plan`](Self::plan), for the device that holds `payload_size` bytes in whole sectors.
    ///
    /// # Errors
    /// As [`plan`](Self::plan).
    pub fn plan_for_payload(&self, payload_size: u64) -> Result<Plan> {
        #[cfg(feature = "truecrypt")]
        if self.format == Some(Format::VeraCrypt) {
            return self.plan(self.veracrypt_size_for(payload_size));
        }
        if let Some(integrity) = self.chosen_integrity() {
            return self.plan(self.device_size_with_tags(integrity, payload_size)?);
        }
        let too_large = || Error::invalid(format!("no device holds {payload_size} bytes"));
        let sector = self.largest_sector()? as u64;
        let payload = payload_size.checked_next_multiple_of(sector).ok_or_else(too_large)?;
        let (_, offset) = self.header_and_offset(payload.saturating_add(SMALL_HEADER))?;
        self.plan(payload.checked_add(offset).ok_or_else(too_large)?)
    }

    pub(super) fn hash_warning(&self) -> Result<Option<Warning>> {
        let hash = self.kdf.hash_or_default()?;
        let weak = matches!(hash, Hash::Sha1 | Hash::Ripemd160);
        Ok(weak.then(|| Warning::WeakHash { hash: hash.name() }))
    }

    fn check_header_fields(&self) -> Result<()> {
        let format = self.chosen_format();
        if format == Format::Plain {
            return Err(Error::invalid("a plain volume has nothing to create: just open it"));
        }
        if format == Format::Integrity {
            return Ok(());
        }
        if !matches!(format, Format::Luks1 | Format::Luks2) {
            return Err(Error::Unsupported(format!("making a {format} volume")));
        }
        self.kdf.validate(format)?;
        self.parsed_uuid()?;
        luks::check_slot_index(format, self.key_slot)?;
        luks::check_label(format, self.label.as_deref().unwrap_or_default())
    }

    pub(super) fn parsed_uuid(&self) -> Result<Option<Uuid>> {
        let parse = |text| {
            Uuid::try_parse(text).map_err(|_| Error::invalid(format!("{text:?} is not a UUID")))
        };
        self.uuid.as_deref().map(parse).transpose()
    }

    pub(super) fn checked_key_bits(&self) -> Result<usize> {
        let mac_bits = 8 * self.integrity.map_or(0, Integrity::key_size);
        let given = self.volume_key.as_ref().map(|key| 8 * key.len());
        let bits = self.key_bits.or(given.map(|given| given.saturating_sub(mac_bits)));
        let bits = bits.unwrap_or(self.cipher().default_key_bits());
        let whole = bits.saturating_add(mac_bits);
        if let Some(given) = given.filter(|&given| given != whole) {
            return Err(Error::invalid(format!("the volume key has {given} bits, not {whole}")));
        }
        self.cipher().check_key_bits(bits)?;
        let key = self.volume_key.as_ref().map(|key| VolumeKey::new(&key.expose()[..bits / 8]));
        self.cipher().check_fit_for_new_data(key.as_ref())?;
        Ok(whole)
    }

    pub(super) fn largest_sector(&self) -> Result<usize> {
        let luks1 = self.chosen_format() == Format::Luks1;
        let default = if luks1 || self.cipher().tears() { 512 } else { 4096 };
        match self.sector_size.unwrap_or(default) {
            size if luks1 && size != 512 => Err(Error::invalid("LUKS1 has only 512-byte sectors")),
            size => check_sector_size(size).map(|()| size),
        }
    }

    pub(super) fn header_and_offset(&self, device_size: u64) -> Result<(u64, u64)> {
        let small = device_size < SMALL_DEVICE || self.chosen_format() == Format::Luks1;
        let size = self.header_size.unwrap_or(if small { SMALL_HEADER } else { LARGE_HEADER });
        if !size.is_multiple_of(MIB) || !(SMALL_HEADER..=MAX_HEADER).contains(&size) {
            return Err(Error::invalid("a header takes whole MiB, from 2 to 128"));
        }
        Ok((size, if self.detached || self.header.is_some() { 0 } else { size }))
    }
}
