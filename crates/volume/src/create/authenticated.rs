//! Planning and making a volume that has a tag for each sector.

use sectorlock_block::BlockDevice;
use sectorlock_integrity::{FormatOptions, Layout};

use super::plan::SMALL_DEVICE;
use super::{CreateOptions, Plan};
use crate::authenticated::{self, Construction, checksum, standalone_info};
use crate::open::Access;
use crate::{
    CipherSpec, Error, Format, Info, Integrity, Passphrase, Result, Volume, VolumeKey, Warning,
};

impl CreateOptions {
    /// Gives every sector a tag, so that a change to it is detected.
    ///
    /// With [`Format::Integrity`] the default is CRC32C, and an HMAC's key is the
    /// [volume key](Self::with_volume_key), or else the passphrase's bytes as they are.
    ///
    /// ```
    /// use sectorlock_volume::{CreateOptions, Integrity, KdfOptions};
    /// # let disk = sectorlock_block::MemoryDevice::new(4 << 20);
    ///
    /// let options = CreateOptions::new().with_integrity(Integrity::HmacSha256);
    /// let volume = options.with_kdf(KdfOptions::minimal()).create(disk, &"correct horse".into())?;
    /// assert_eq!(volume.info().overhead.map(|overhead| overhead.tag_size), Some(32));
    /// # Ok::<(), sectorlock_volume::Error>(())
    /// ```
    #[must_use]
    pub fn with_integrity(self, integrity: Integrity) -> Self {
        Self { integrity: Some(integrity), drops_integrity: false, ..self }
    }

    /// Gives sectors no tags, even in [a copy](Self::for_copy_of) of a volume that has them.
    #[must_use]
    pub fn without_integrity(self) -> Self {
        Self { integrity: None, drops_integrity: true, ..self }
    }

    /// The options for a copy of `source`, which is authenticated if that is, unless they choose
    /// [another integrity](Self::with_integrity) or [none](Self::without_integrity).
    ///
    /// # Errors
    /// [`Error::InvalidOption`] if the format or cipher that they choose cannot keep the tags.
    pub fn for_copy_of(self, source: &Info) -> Result<Self> {
        let Some(old) = source.integrity.as_deref() else { return Ok(self) };
        if self.integrity.is_some() || self.drops_integrity {
            return Ok(self);
        }
        let old: Integrity = old.parse()?;
        let hmac = if old.is_hmac() { old } else { Integrity::HmacSha256 };
        let cipher = self.cipher.clone().or_else(|| {
            let cipher = source.cipher.parse::<CipherSpec>().ok()?;
            cipher.own_integrity().map(|_| cipher.with_random_iv())
        });
        let aead = cipher.as_ref().filter(|cipher| cipher.aead().is_some());
        let integrity = aead.and_then(CipherSpec::own_integrity).unwrap_or(hmac);
        let fits = Construction::new(&cipher.clone().unwrap_or_default(), integrity, 0).is_ok();
        match self.chosen_format() {
            Format::Luks2 if fits => Ok(Self { cipher, ..self }.with_integrity(integrity)),
            Format::Integrity if !old.is_hmac() && old.standalone().is_ok() => {
                Ok(self.with_integrity(old))
            }
            _ => Err(Error::invalid(format!(
                "the source is authenticated by {}, which a copy of this type and cipher would lose",
                old.name()
            ))),
        }
    }

    /// As [when opening](crate::OpenOptions::with_journal), for the volume that is returned.
    /// Its journal is made either way.
    #[must_use]
    pub fn with_journal(self, journal: bool) -> Self {
        Self { access: Access { no_journal: !journal, ..self.access }, ..self }
    }

    pub(super) fn chosen_integrity(&self) -> Option<Integrity> {
        self.integrity.or(self.is_standalone().then_some(Integrity::Crc32c))
    }

    pub(super) fn plan_with_tags(&self, integrity: Integrity, device_size: u64) -> Result<Plan> {
        let layout = self.layout(integrity, device_size)?;
        self.check_write_limit(&layout)?;
        let (header_size, payload_offset) = self.header_before_tags(device_size)?;
        let (key_bits, warning) = match self.is_standalone() {
            true => (0, Some(Warning::NotEncrypted)),
            false => (self.checked_key_bits()?, self.hash_warning()?),
        };
        let mut warnings = self.cipher().warnings(layout.size(), layout.sector_size());
        warnings.extend(warning.into_iter().chain(self.access.warning(true)));
        Ok(Plan {
            format: self.chosen_format(),
            device_size,
            header_size,
            payload_offset,
            payload_size: layout.size(),
            sector_size: layout.sector_size(),
            key_bits,
            integrity: Some(integrity),
            write_limit: self.cipher().write_limit(),
            warnings,
        })
    }

    pub(super) fn device_size_with_tags(&self, integrity: Integrity, payload: u64) -> Result<u64> {
        let small = self.format_options(integrity, 0)?.device_size_for(payload)?;
        Ok(self.format_options(integrity, small.min(SMALL_DEVICE))?.device_size_for(payload)?)
    }

    pub(super) fn layout(&self, integrity: Integrity, device_size: u64) -> Result<Layout> {
        Ok(self.format_options(integrity, device_size)?.plan(device_size)?)
    }

    pub(super) fn create_standalone(
        &self,
        device: Box<dyn BlockDevice>,
        integrity: Integrity,
        warnings: Vec<Warning>,
        passphrase: &Passphrase,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Volume> {
        let layout = self.layout(integrity, device.size())?;
        let key = self.volume_key.clone().unwrap_or_else(|| VolumeKey::new(passphrase.expose()));
        let keys = checksum(integrity, &key, &layout)?;
        layout.format(&*device, &*keys, progress)?;
        let payload = authenticated::open(device, &layout, keys, self.access)?;
        Ok(Volume::new(payload, Info { warnings, ..standalone_info(integrity, &layout) }, None))
    }

    fn check_write_limit(&self, layout: &Layout) -> Result<()> {
        let (cipher, sector_size) = (self.cipher(), layout.sector_size());
        match cipher.largest_payload(sector_size) {
            Some(largest) if layout.size() > largest => Err(Error::invalid(format!(
                "{cipher} allows 2^32 writes under one key, so with {sector_size}-byte sectors a \
                 volume has at most {} TiB: use the integrity hmac-sha256 with the default cipher",
                largest >> 40
            ))),
            _ => Ok(()),
        }
    }

    fn is_standalone(&self) -> bool {
        self.chosen_format() == Format::Integrity
    }

    fn header_before_tags(&self, device_size: u64) -> Result<(u64, u64)> {
        if self.is_standalone() { Ok((0, 0)) } else { self.header_and_offset(device_size) }
    }

    fn format_options(&self, integrity: Integrity, device_size: u64) -> Result<FormatOptions> {
        let tag_size = match self.chosen_format() {
            Format::Integrity => integrity.standalone()?.tag_size(),
            Format::Luks2 => Construction::new(&self.cipher(), integrity, 0)?.tag_size(),
            other => return Err(Error::invalid(format!("{other} cannot authenticate: use LUKS2"))),
        };
        Ok(FormatOptions::new(tag_size)
            .with_sector_size(self.largest_sector()?)
            .with_offset(self.header_before_tags(device_size)?.1)
            .with_salted(self.is_standalone()))
    }
}
