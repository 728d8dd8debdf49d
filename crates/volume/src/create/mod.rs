mod authenticated;
#[cfg(feature = "truecrypt")]
mod veracrypt;

use std::sync::Arc;

use sectorlock_block::BlockDevice;
use uuid::Uuid;

use crate::crypt::{Segment, check_sector_size};
use crate::hash::Hash;
use crate::luks::{self, Blueprint};
use crate::open::{Access, DetachedHeader};
use crate::secret::random_array;
use crate::{
    CipherSpec, Error, Format, Integrity, KdfOptions, Passphrase, Result, Volume, VolumeKey,
    Warning,
};

const MIB: u64 = 1 << 20;
/// Room for eight key slots in either version.
const SMALL_HEADER: u64 = 2 * MIB;
/// cryptsetup's size for LUKS2.
const LARGE_HEADER: u64 = 16 * MIB;
const MAX_HEADER: u64 = 128 * MIB;
/// A device under this size gets the small header.
const SMALL_DEVICE: u64 = 256 * MIB;

/// How to make a new volume.
///
/// The default is LUKS2 with `aes-xts-plain64`, a 512-bit key and 4096-byte sectors.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    format: Option<Format>,
    cipher: CipherSpec,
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
    access: Access,
    #[cfg(feature = "truecrypt")]
    veracrypt: crate::TrueCryptOptions,
    #[cfg(feature = "truecrypt")]
    hidden_size: Option<u64>,
}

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
    /// What the user should hear about these choices.
    pub warnings: Vec<Warning>,
}

impl CreateOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses LUKS2, LUKS1, VeraCrypt, or dm-integrity with no encryption.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Chooses the cipher. ECB is refused.
    #[must_use]
    pub fn cipher(self, cipher: CipherSpec) -> Self {
        Self { cipher, ..self }
    }

    /// Sets the size of the whole key. XTS takes two keys, so 512 bits give AES-256.
    ///
    /// As in cryptsetup, the key of an HMAC comes on top.
    #[must_use]
    pub fn key_bits(self, bits: usize) -> Self {
        Self { key_bits: Some(bits), ..self }
    }

    /// Sets the size of a sector: 512, 1024, 2048 or 4096 bytes.
    ///
    /// The default is the largest that divides the payload, but 512 for a wide-block cipher.
    /// LUKS1 has only 512.
    #[must_use]
    pub fn sector_size(self, bytes: usize) -> Self {
        Self { sector_size: Some(bytes), ..self }
    }

    /// Chooses how the passphrase is stretched.
    #[must_use]
    pub fn kdf(self, kdf: KdfOptions) -> Self {
        Self { kdf, ..self }
    }

    /// Sets the label of a LUKS2 header: up to 47 bytes, which anyone can read.
    #[must_use]
    pub fn label(self, text: &str) -> Self {
        Self { label: Some(text.to_owned()), ..self }
    }

    /// Sets the UUID, which is otherwise random.
    #[must_use]
    pub fn uuid(self, text: &str) -> Self {
        Self { uuid: Some(text.to_owned()), ..self }
    }

    /// Puts the passphrase in this key slot, and not in the first.
    #[must_use]
    pub fn key_slot(self, index: u32) -> Self {
        Self { key_slot: index, ..self }
    }

    /// Sets the volume key, which is otherwise random.
    #[must_use]
    pub fn volume_key(self, key: VolumeKey) -> Self {
        Self { volume_key: Some(key), ..self }
    }

    /// Puts the header on `device`, which is enlarged if need be. The payload then starts at zero.
    #[must_use]
    pub fn header(self, device: impl BlockDevice + 'static) -> Self {
        Self { header: Some(DetachedHeader(Arc::new(device))), ..self }
    }

    /// Plans for a detached header whose device does not exist yet.
    #[must_use]
    pub fn detached(self, detached: bool) -> Self {
        Self { detached, ..self }
    }

    /// Sets the size of the header with its key slots: whole MiB, from 2 to 128.
    ///
    /// The default is 16 MiB, or 2 MiB for LUKS1 and for a device under 256 MiB.
    #[must_use]
    pub fn header_size(self, bytes: u64) -> Self {
        Self { header_size: Some(bytes), ..self }
    }

    fn chosen_format(&self) -> Format {
        self.format.unwrap_or(Format::Luks2)
    }

    /// Checks every option, and lays out a device of `device_size` bytes. It does no I/O.
    ///
    /// # Errors
    /// [`Error::InvalidOption`], [`Error::Unsupported`] or [`Error::TooSmall`].
    pub fn plan(&self, device_size: u64) -> Result<Plan> {
        #[cfg(feature = "truecrypt")]
        if self.format == Some(Format::VeraCrypt) {
            return self.plan_veracrypt(device_size);
        }
        self.check_header_fields()?;
        if let Some(integrity) = self.chosen_integrity() {
            return self.plan_with_tags(integrity, device_size);
        }
        self.cipher.check_length_preserving()?;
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
        let mut warnings = self.cipher.warnings(payload_size, sector_size);
        warnings.extend(self.hash_warning()?);
        Ok(Plan {
            format: self.chosen_format(),
            device_size,
            header_size,
            payload_offset,
            payload_size,
            sector_size,
            key_bits,
            integrity: None,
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
            return self.plan_veracrypt_for_payload(payload_size);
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

    /// Makes a volume that fills `device`, whatever it held, and opens it.
    ///
    /// Only the header is written, and it is durable on return. The payload reads as noise.
    /// But with an [`integrity`](Self::integrity) every sector is written too, and reads as zeros.
    ///
    /// # Errors
    /// As [`plan`](Self::plan), and [`Error::NotEnoughMemory`], all with nothing written; or if
    /// a device fails.
    pub fn create(
        &self,
        device: impl BlockDevice + 'static,
        passphrase: &Passphrase,
    ) -> Result<Volume> {
        self.create_with_progress(device, passphrase, &mut |_| {})
    }

    /// As [`create`](Self::create). While tags are written, `progress` hears how many bytes of the
    /// payload are done.
    ///
    /// # Errors
    /// As `create`.
    pub fn create_with_progress(
        &self,
        device: impl BlockDevice + 'static,
        passphrase: &Passphrase,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Volume> {
        self.create_boxed(Box::new(device), passphrase, progress)
    }

    fn create_boxed(
        &self,
        device: Box<dyn BlockDevice>,
        passphrase: &Passphrase,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Volume> {
        if self.detached && self.header.is_none() {
            return Err(Error::invalid("a detached header needs a device"));
        }
        let plan = self.plan(device.size())?;
        sectorlock_block::check_write(&device, 0, 0)?;
        if let (Format::Integrity, Some(integrity)) = (plan.format, plan.integrity) {
            return self.create_standalone(device, integrity, passphrase, progress);
        }
        let key =
            self.volume_key.clone().map_or_else(|| VolumeKey::random(plan.key_bits / 8), Ok)?;
        #[cfg(feature = "truecrypt")]
        if plan.format == Format::VeraCrypt {
            return self.create_veracrypt(device, passphrase, &key);
        }
        let uuid = match self.parsed_uuid()? {
            Some(uuid) => uuid,
            None => uuid::Builder::from_random_bytes(random_array()?).into_uuid(),
        };
        let blueprint = Blueprint {
            format: plan.format,
            uuid: uuid.to_string(),
            label: self.label.clone().unwrap_or_default(),
            header_size: plan.header_size,
            segment: Segment {
                integrity: plan.integrity.map(|integrity| integrity.to_string()),
                ..Segment::new(self.cipher.to_string(), plan.payload_offset, plan.sector_size)
            },
            key_slot: self.key_slot,
        };
        let header_device = self.header.as_ref().map_or(&*device, |header| &*header.0);
        let header = luks::create(header_device, &blueprint, &key, passphrase, &self.kdf)?;
        let mut info = header.detached_from(device.size()).info();
        info.warnings.extend(plan.warnings);
        if let (Some(integrity), Some(with)) = (plan.integrity, blueprint.segment.construction()?) {
            let layout = self.layout(integrity, plan.device_size)?;
            layout.format(&*device, &*with.keyed(&key)?, progress)?;
        }
        let payload = blueprint.segment.open(device, &key, self.access)?;
        Ok(Volume::new(payload, info, Some(self.key_slot)))
    }

    fn hash_warning(&self) -> Result<Option<Warning>> {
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
            return self.check_standalone();
        }
        if !matches!(format, Format::Luks1 | Format::Luks2) {
            return Err(Error::Unsupported(format!("making a {format} volume")));
        }
        self.kdf.validate(format)?;
        self.parsed_uuid()?;
        luks::check_slot_index(format, self.key_slot)?;
        luks::check_label(format, self.label.as_deref().unwrap_or_default())
    }

    fn parsed_uuid(&self) -> Result<Option<Uuid>> {
        let parse = |text| {
            Uuid::try_parse(text).map_err(|_| Error::invalid(format!("{text:?} is not a UUID")))
        };
        self.uuid.as_deref().map(parse).transpose()
    }

    fn checked_key_bits(&self) -> Result<usize> {
        let mac_bits = 8 * self.integrity.map_or(0, Integrity::key_size);
        let given = self.volume_key.as_ref().map(|key| 8 * key.len());
        let bits = self.key_bits.or(given.map(|given| given.saturating_sub(mac_bits)));
        let bits = bits.unwrap_or(self.cipher.default_key_bits());
        let whole = bits.saturating_add(mac_bits);
        if let Some(given) = given.filter(|&given| given != whole) {
            return Err(Error::invalid(format!("the volume key has {given} bits, not {whole}")));
        }
        self.cipher.check_key_bits(bits)?;
        let key = self.volume_key.as_ref().map(|key| VolumeKey::new(&key.expose()[..bits / 8]));
        self.cipher.check_fit_for_new_data(key.as_ref())?;
        Ok(whole)
    }

    fn largest_sector(&self) -> Result<usize> {
        let luks1 = self.chosen_format() == Format::Luks1;
        let default = if luks1 || self.cipher.is_wide_block() { 512 } else { 4096 };
        match self.sector_size.unwrap_or(default) {
            size if luks1 && size != 512 => Err(Error::invalid("LUKS1 has only 512-byte sectors")),
            size => check_sector_size(size).map(|()| size),
        }
    }

    fn header_and_offset(&self, device_size: u64) -> Result<(u64, u64)> {
        let small = device_size < SMALL_DEVICE || self.chosen_format() == Format::Luks1;
        let size = self.header_size.unwrap_or(if small { SMALL_HEADER } else { LARGE_HEADER });
        if !size.is_multiple_of(MIB) || !(SMALL_HEADER..=MAX_HEADER).contains(&size) {
            return Err(Error::invalid("a header takes whole MiB, from 2 to 128"));
        }
        Ok((size, if self.detached || self.header.is_some() { 0 } else { size }))
    }
}
