//! Volumes with no header, whose every setting comes from the caller.

mod key;

use sectorlock_block::BlockDevice;

use self::key::{copy_start, hash_passphrase};
use crate::crypt::{Numbering, Segment, check_sector_size};
use crate::open::{Locked, Opener};
use crate::origin::Origin;
use crate::overlap::overlapped;
use crate::secret::{SecretBytes, with_stack_wiped};
use crate::{
    CipherSpec, Credential, Error, Format, Info, KeyEvidence, ReadOnly, Result, Signature, Source,
    Unlocked, VolumeKey,
};

const DEFAULT_KEY_BITS: usize = 256;

/// The settings of a plain dm-crypt volume, or of any payload whose header is lost.
///
/// Nothing on the device can confirm them or the key: a mistake decrypts to noise. The defaults
/// are cryptsetup's since 2.7: `aes-xts-plain64`, 256 bits, `sha256` and 512-byte sectors. Before
/// that they were `aes-cbc-essiv:sha256` and `ripemd160`.
#[derive(Clone, Debug, Default)]
pub struct PlainOptions {
    cipher: CipherSpec,
    key_bits: Option<usize>,
    hash: Option<String>,
    sector_size: Option<usize>,
    offset: u64,
    size: Option<u64>,
    skip: u64,
    iv_large_sectors: bool,
    tweaks: Option<Numbering>,
    origin: Option<Origin>,
}

impl PlainOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the cipher.
    #[must_use]
    pub fn with_cipher(self, cipher: CipherSpec) -> Self {
        Self { cipher, ..self }
    }

    /// Sets the size of the key. A longer [`VolumeKey`] is cut to it, as cryptsetup cuts a key
    /// file; without this setting it is used whole.
    #[must_use]
    pub fn with_key_bits(self, bits: usize) -> Self {
        Self { key_bits: Some(bits), ..self }
    }

    /// Sets the hash that turns a passphrase into the key. As in cryptsetup, `plain` is no hash,
    /// and `NAME:BYTES` hashes only that much of the key and leaves the rest zero.
    #[must_use]
    pub fn with_hash(self, name: &str) -> Self {
        Self { hash: Some(name.to_owned()), ..self }
    }

    /// Sets the size of a sector: 512, 1024, 2048 or 4096 bytes.
    #[must_use]
    pub fn with_sector_size(self, bytes: usize) -> Self {
        Self { sector_size: Some(bytes), ..self }
    }

    /// Sets where the payload begins, in bytes.
    #[must_use]
    pub fn with_offset(self, bytes: u64) -> Self {
        Self { offset: bytes, ..self }
    }

    /// Sets the size of the payload in bytes. By default it reaches to the end of the device.
    #[must_use]
    pub fn with_size(self, bytes: u64) -> Self {
        Self { size: Some(bytes), ..self }
    }

    /// Numbers the IVs as if this many 512-byte units came before the payload.
    #[must_use]
    pub fn with_skip(self, units: u64) -> Self {
        Self { skip: units, ..self }
    }

    /// Chooses whether IVs count whole sectors, and not 512-byte units.
    #[must_use]
    pub fn with_iv_large_sectors(self, iv_large_sectors: bool) -> Self {
        Self { iv_large_sectors, ..self }
    }

    /// Gives sector `n` the number `first + n * step`, in place of
    /// [`with_skip`](Self::with_skip) and [`with_iv_large_sectors`](Self::with_iv_large_sectors).
    ///
    /// This is how IEEE 1619 describes a volume. So `plain64` then takes all 128 bits of the
    /// number, and a sector may have any size that the cipher takes.
    #[must_use]
    pub fn with_tweaks(self, first: u128, step: u64) -> Self {
        Self { tweaks: Some(Numbering { first, step, wide: true }), ..self }
    }

    /// For the payload of an outer volume, [opened without its header](crate::OpenOptions::without_header):
    /// says that it holds no hidden volume, so that it may be written.
    #[must_use]
    pub fn with_no_hidden_volume(mut self) -> Self {
        if let Some(Origin::Outer { no_hidden }) = &mut self.origin {
            *no_hidden = true;
        }
        self
    }

    /// Whether sectors are numbered from the start of the device. Of the volumes that can lose their
    /// header, only those of TrueCrypt and VeraCrypt are.
    pub fn counts_from_device_start(&self) -> bool {
        self.tweaks.is_some_and(|it| it.first > 0 && it.first == u128::from(self.offset / 512))
    }

    pub(crate) fn with_origin(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn find<'a>(&'a self, device: &'a dyn BlockDevice) -> impl Locked {
        Plain { options: self, device }
    }

    fn segment(&self) -> Result<Segment> {
        if let Some(bits) = self.key_bits {
            self.cipher.check_key_bits(bits)?;
        }
        let sector_size = self.sector_size.unwrap_or(512);
        let numbering = match self.tweaks {
            Some(numbering) => sectorlock_modes::xts::UNIT_SIZES
                .check(sector_size)
                .map(|()| numbering)
                .map_err(Error::invalid)?,
            None => self.dm_crypt_numbering(sector_size)?,
        };
        let segment = Segment::new(self.cipher.to_string(), self.offset, sector_size);
        Ok(Segment { size: self.size, numbering, ..segment })
    }

    fn dm_crypt_numbering(&self, sector_size: usize) -> Result<Numbering> {
        check_sector_size(sector_size)?;
        let units = sector_size as u64 / 512;
        if !self.skip.is_multiple_of(units) {
            let rule =
                format!("with {sector_size}-byte sectors, skip must be a multiple of {units}");
            return Err(Error::invalid(rule));
        }
        Ok(if self.iv_large_sectors {
            Numbering { first: (self.skip / units).into(), step: 1, wide: false }
        } else {
            Numbering::by_512(self.skip, sector_size)
        })
    }

    fn key(&self, credential: &Credential) -> Result<VolumeKey> {
        let bits = self.key_bits.unwrap_or(match credential {
            Credential::Passphrase(_) => DEFAULT_KEY_BITS,
            Credential::VolumeKey(key) => 8 * key.len(),
        });
        self.cipher.check_key_bits(bits)?;
        let mut key = SecretBytes::zeroed(bits / 8);
        match credential {
            Credential::Passphrase(passphrase) => {
                let hash = self.hash.as_deref().unwrap_or("sha256");
                with_stack_wiped(|| hash_passphrase(hash, passphrase.expose(), &mut key))?;
            }
            Credential::VolumeKey(given) => copy_start(given.expose(), &mut key)?,
        }
        Ok(VolumeKey(key))
    }
}

impl From<PlainOptions> for Source {
    fn from(options: PlainOptions) -> Self {
        Self::Plain(options)
    }
}

struct Plain<'a> {
    options: &'a PlainOptions,
    device: &'a dyn BlockDevice,
}

impl Plain<'_> {
    fn describe(&self, key: Option<&VolumeKey>) -> Result<Info> {
        let Self { options, device } = *self;
        let length = key.map_or(options.key_bits.unwrap_or(DEFAULT_KEY_BITS) / 8, VolumeKey::len);
        let mut info = options.segment()?.info(Format::Plain, Some(length), device.size());
        info.abilities = options.origin.map_or(info.abilities, Origin::abilities);
        info.abilities.key_evidence = KeyEvidence::None;
        let there = Signature::all_at(device, options.offset).first().map(|found| found.name);
        if let Some(name) = there.or_else(|| overlapped(device, &info.payload_range()))
            && info.abilities.read_only != Some(ReadOnly::Unsupported)
        {
            info.abilities.read_only = Some(ReadOnly::Signature(name));
        }
        Ok(info)
    }
}

impl Locked for Plain<'_> {
    fn info(&self) -> Result<Option<Info>> {
        self.describe(None).map(Some)
    }

    fn check(&self) -> Result<()> {
        let segment = self.options.segment()?;
        segment.spec()?;
        segment.check_fits(self.device.size())
    }

    fn unlock(&self, credential: &Credential) -> Result<(Unlocked, Opener)> {
        let key = self.options.key(credential)?;
        let info = self.describe(Some(&key))?;
        Ok((Unlocked { info, key, key_slot: None }, self.options.segment()?.into_opener()))
    }
}
