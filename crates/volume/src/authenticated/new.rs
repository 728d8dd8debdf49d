//! Making a dm-integrity volume with no encryption.

use std::sync::Arc;

use sectorlock_block::BlockDevice;
use sectorlock_integrity::FormatOptions;

use super::standalone::{checksum, standalone_info};
use crate::create::{NewFormat, OnTags};
use crate::crypt::check_sector_size;
use crate::open::Access;
use crate::{
    Info, Integrity, IntegrityOptions, NewVolume, Passphrase, Result, Source, Volume, VolumeKey,
    Warning,
};

/// How to make a volume that has tags and no encryption. It converts into a [`NewVolume`].
///
/// An HMAC's key is the passphrase's bytes as they are.
#[derive(Clone, Debug, Default)]
pub struct NewIntegrity {
    integrity: Option<Integrity>,
    sector_size: Option<usize>,
    sector_limit: Option<usize>,
    no_journal: bool,
}

impl NewIntegrity {
    /// CRC32C, with 4096-byte sectors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses what makes the tags.
    #[must_use]
    pub fn with_integrity(self, integrity: Integrity) -> Self {
        Self { integrity: Some(integrity), ..self }
    }

    /// Sets the size of a sector: 512, 1024, 2048 or 4096 bytes.
    #[must_use]
    pub fn with_sector_size(self, bytes: usize) -> Self {
        Self { sector_size: Some(bytes), ..self }
    }

    /// As [for LUKS](crate::CreateOptions::with_journal).
    #[must_use]
    pub fn with_journal(self, journal: bool) -> Self {
        Self { no_journal: !journal, ..self }
    }

    fn integrity(&self) -> Integrity {
        self.integrity.unwrap_or(Integrity::Crc32c)
    }

    fn tags(&self) -> Result<FormatOptions> {
        let tags = FormatOptions::new(self.integrity().standalone()?.tag_size());
        Ok(tags.with_sector_size(self.sector_size()).with_salted(true))
    }
}

impl From<NewIntegrity> for NewVolume {
    fn from(options: NewIntegrity) -> Self {
        Self::of(options)
    }
}

impl NewFormat for NewIntegrity {
    fn check(&self) -> Result<()> {
        self.tags().and_then(|_| check_sector_size(self.sector_size()))
    }

    fn sector_size(&self) -> usize {
        self.sector_size.or(self.sector_limit).unwrap_or(4096)
    }

    fn device_size_for(&self, payload_size: u64) -> Result<u64> {
        Ok(self.tags()?.device_size_for(payload_size)?)
    }

    fn describe(&self, device_size: u64) -> Result<Info> {
        let mut info = standalone_info(self.integrity(), &self.tags()?.plan(device_size)?);
        info.warnings.push(Warning::NotEncrypted);
        info.warnings.extend(self.no_journal.then_some(Warning::NoJournal));
        Ok(info)
    }

    fn write(
        &self,
        device: Arc<dyn BlockDevice>,
        planned: &Info,
        passphrase: &Passphrase,
        progress: OnTags<'_>,
    ) -> Result<(Volume, Option<VolumeKey>)> {
        let layout = self.tags()?.plan(device.size())?;
        let keys = checksum(self.integrity(), &VolumeKey::new(passphrase.expose()), &layout)?;
        layout.format(&*device, &*keys, progress)?;
        let access = Access { read_only: false, no_journal: self.no_journal };
        let payload = super::open(Box::new(device), &layout, keys, access)?;
        Ok((Volume::new(payload, planned.clone(), None), None))
    }

    fn source(&self) -> Source {
        IntegrityOptions::new(self.integrity()).with_journal(!self.no_journal).into()
    }

    fn with_sector_limit(&self, bytes: usize) -> Option<NewVolume> {
        Some(Self { sector_limit: Some(bytes.min(self.sector_size())), ..self.clone() }.into())
    }

    fn authenticated_like(&self, _source: &Info, old: Integrity) -> Option<NewVolume> {
        let unkeyed = (!old.is_hmac() && old.standalone().is_ok()).then_some(old);
        Some(self.clone().with_integrity(self.integrity.or(unkeyed)?).into())
    }
}
