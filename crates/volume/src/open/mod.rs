mod foreign;
mod linux;

use std::fmt;
use std::sync::Arc;

use sectorlock_block::BlockDevice;

use crate::volume::Payload;
use crate::{
    CipherSpec, Credential, Format, Info, Integrity, KeyEvidence, PlainOptions, ReadOnly, Result,
    Volume, VolumeKey, Warning,
};

/// How to find and open a volume. Nothing here ever writes to a device.
///
/// ```
/// use sectorlock_volume::{Credential, OpenOptions, PlainOptions};
/// # let disk = sectorlock_block::MemoryDevice::new(1 << 20);
///
/// let plain = PlainOptions::new().with_cipher("aes-cbc-essiv:sha256".parse()?);
/// let options = OpenOptions::new().with_plain(plain.with_hash("ripemd160")).with_read_only(true);
/// let volume = options.open(disk, &Credential::Passphrase("correct horse".into()))?;
/// assert_eq!(volume.info().cipher_name, "AES-256");
/// # Ok::<(), sectorlock_volume::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    format: Option<Format>,
    only_luks: bool,
    plain: PlainOptions,
    header: Option<DetachedHeader>,
    key_slot: Option<u32>,
    integrity: Option<Integrity>,
    access: Access,
    #[cfg(feature = "truecrypt")]
    truecrypt: Option<crate::TrueCryptOptions>,
    #[cfg(feature = "freeotfe")]
    freeotfe: crate::FreeOtfeOptions,
    #[cfg(any(feature = "freeotfe", feature = "truecrypt"))]
    observer: crate::kdf_search::Observer,
}

/// What may be done to a payload, and how.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Access {
    pub(crate) read_only: bool,
    pub(crate) no_journal: bool,
    pub(crate) no_hidden_volume: bool,
}

impl Access {
    pub(crate) fn warning(self, authenticated: bool) -> Option<Warning> {
        (authenticated && self.no_journal && !self.read_only).then_some(Warning::NoJournal)
    }
}

/// A volume's key, and how it was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unlocked {
    /// The key.
    pub key: VolumeKey,
    /// The key slot that held it, if one did.
    pub key_slot: Option<u32>,
    /// The volume that it belongs to.
    pub info: Info,
}

/// The device that holds a header apart from its data.
#[derive(Clone)]
pub(crate) struct DetachedHeader(pub(crate) Arc<dyn BlockDevice>);

impl fmt::Debug for DetachedHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DetachedHeader").finish_non_exhaustive()
    }
}

/// A volume of any format, before it is unlocked.
pub(crate) trait Locked {
    fn info(&self) -> Result<Info>;

    /// Makes every refusal that needs no key.
    fn check(&self) -> Result<()>;

    fn unlock(&self, credential: &Credential) -> Result<(Unlocked, Opener)>;
}

/// Turns the device into the plaintext, given the key that was unlocked with it.
pub(crate) type Opener =
    Box<dyn FnOnce(Box<dyn BlockDevice>, &VolumeKey, Access) -> Result<Payload>>;

impl OpenOptions {
    /// Recognises LUKS1, LUKS2 and BitLocker, and opens for writing if the device allows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Accepts only this format.
    #[must_use]
    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Accepts only LUKS, in either version.
    #[must_use]
    pub fn with_luks(self) -> Self {
        Self { format: None, only_luks: true, ..self }
    }

    /// Says that a TrueCrypt or VeraCrypt volume holds no hidden one. Unless this is said, or the
    /// hidden one is protected, the outer volume opens read-only.
    #[must_use]
    pub fn with_no_hidden_volume(self, no_hidden_volume: bool) -> Self {
        Self { access: Access { no_hidden_volume, ..self.access }, ..self }
    }

    /// The same access, to the payload that `plain` describes in place of the volume's header.
    #[must_use]
    pub fn without_header(&self, plain: PlainOptions) -> Self {
        Self { access: self.access, ..Self::new().with_plain(plain) }
    }

    /// Looks for no header, and takes these settings in its place.
    #[must_use]
    pub fn with_plain(self, plain: PlainOptions) -> Self {
        Self { plain, ..self.with_format(Format::Plain) }
    }

    /// Looks for dm-integrity with no encryption, whose tags `integrity` made. LUKS2 with tags
    /// needs no option, since its header names them.
    ///
    /// An HMAC's key is the credential's bytes as they are. The other algorithms ignore it.
    #[must_use]
    pub fn with_standalone_integrity(self, integrity: Integrity) -> Self {
        Self { integrity: Some(integrity), ..self.with_format(Format::Integrity) }
    }

    /// Chooses whether an authenticated volume is written through its journal, as by default.
    ///
    /// Without it, a crash in mid-write can leave sectors unreadable, even ones that were flushed.
    #[must_use]
    pub fn with_journal(self, journal: bool) -> Self {
        Self { access: Access { no_journal: !journal, ..self.access }, ..self }
    }

    /// Reads the header from `device`.
    #[must_use]
    pub fn with_header(self, device: impl BlockDevice + 'static) -> Self {
        Self { header: Some(DetachedHeader(Arc::new(device))), ..self }
    }

    /// Tries a passphrase on this key slot alone.
    #[must_use]
    pub fn with_key_slot(self, index: u32) -> Self {
        Self { key_slot: Some(index), ..self }
    }

    /// Chooses whether the volume refuses writes, even if the device takes them.
    #[must_use]
    pub fn with_read_only(self, read_only: bool) -> Self {
        Self { access: Access { read_only, ..self.access }, ..self }
    }

    /// Describes the volume, even one that we cannot open.
    ///
    /// # Errors
    /// If the header is missing, damaged, cut short or past a limit, or the device fails.
    /// [`EncryptedHeader`](crate::Error::EncryptedHeader) if only [`unlock`](Self::unlock) can describe it.
    pub fn info(&self, device: &dyn BlockDevice) -> Result<Info> {
        Ok(self.applied_to(self.find(device)?.info()?))
    }

    /// Describes the volume if the right key would open it. Call it before asking for one.
    ///
    /// # Errors
    /// As [`info`](Self::info), and if the payload is missing or uses a feature that we lack.
    /// [`EncryptedHeader`](crate::Error::EncryptedHeader) comes last, so it means that nothing else is wrong.
    pub fn check(&self, device: &dyn BlockDevice) -> Result<Info> {
        let locked = self.find(device)?;
        locked.check()?;
        Ok(self.with_write_warnings(self.applied_to(locked.info()?)))
    }

    /// Finds the volume's key, and leaves the payload alone. With no header, any key passes.
    ///
    /// # Errors
    /// As [`info`](Self::info) and [`LuksHeader::unlock`](crate::LuksHeader::unlock).
    pub fn unlock(&self, device: &dyn BlockDevice, credential: &Credential) -> Result<Unlocked> {
        let unlocked = self.find(device)?.unlock(credential)?.0;
        Ok(Unlocked { info: self.applied_to(unlocked.info), ..unlocked })
    }

    /// Opens the volume.
    ///
    /// # Errors
    /// As [`check`](Self::check) and [`unlock`](Self::unlock).
    pub fn open(
        &self,
        device: impl BlockDevice + 'static,
        credential: &Credential,
    ) -> Result<Volume> {
        Ok(self.open_shared(Arc::new(device), credential)?.0)
    }

    /// As [`open`](Self::open) and [`unlock`](Self::unlock) together, for one key derivation.
    ///
    /// # Errors
    /// As `open`.
    pub fn open_with_key(
        &self,
        device: impl BlockDevice + 'static,
        credential: &Credential,
    ) -> Result<(Volume, Unlocked)> {
        self.open_shared(Arc::new(device), credential)
    }

    fn open_shared(
        &self,
        device: Arc<dyn BlockDevice>,
        credential: &Credential,
    ) -> Result<(Volume, Unlocked)> {
        let locked = self.find(&*device)?;
        locked.check()?;
        let (Unlocked { key, key_slot, info }, open) = locked.unlock(credential)?;
        drop(locked);
        let info = self.with_write_warnings(self.applied_to(info));
        let read_only = self.access.read_only || info.abilities.read_only.is_some();
        let payload = open(Box::new(device.clone()), &key, Access { read_only, ..self.access })?;
        let header = self.header.as_ref().map_or(device, |header| header.0.clone());
        let volume = Volume::new(payload, info.clone(), key_slot).counted_in(header)?;
        Ok((volume, Unlocked { key, key_slot, info }))
    }

    /// Adds what follows from the options and not from the format.
    fn applied_to(&self, mut info: Info) -> Info {
        let abilities = &mut info.abilities;
        if self.header.is_some() {
            abilities.key_evidence = KeyEvidence::DetachedHeader;
        }
        if self.access.no_hidden_volume {
            abilities.may_hide_another = false;
            abilities.read_only.take_if(|reason| *reason == ReadOnly::HiddenVolume);
        }
        info
    }

    fn with_write_warnings(&self, mut info: Info) -> Info {
        if !self.access.read_only && info.abilities.read_only.is_none() {
            let cipher = info.cipher.parse::<CipherSpec>().ok();
            let torn = cipher.and_then(|cipher| cipher.tearing_warning(info.sector_size));
            let unjournalled = self.access.warning(info.integrity.is_some());
            info.warnings.extend(torn.into_iter().chain(unjournalled));
        }
        info
    }

    fn find<'a>(&'a self, device: &'a dyn BlockDevice) -> Result<Box<dyn Locked + 'a>> {
        self.find_foreign(device)?.map_or_else(|| self.find_linux(device), Ok)
    }
}
