//! What a new LUKS volume can be asked to have.

use std::marker::PhantomData;

use sectorlock_block::BlockDevice;

use super::new::NewLuks;
use crate::source::DetachedHeader;
use crate::{
    CipherSpec, Format, Integrity, KdfOptions, NewVolume, Passphrase, Result, Volume, VolumeKey,
};

/// The version of [`CreateOptions::luks1`].
#[derive(Clone, Copy, Debug)]
pub enum Luks1 {}

/// The version of [`CreateOptions::new`].
#[derive(Clone, Copy, Debug)]
pub enum Luks2 {}

/// How to make a LUKS volume. It converts into a [`NewVolume`], which can also plan one.
///
/// The default is LUKS2 with `aes-xts-plain64`, a 512-bit key and 4096-byte sectors. LUKS1 lacks
/// some of its settings:
///
/// ```compile_fail,E0599
/// sectorlock_volume::CreateOptions::luks1().with_label("only LUKS2 has one");
/// ```
#[derive(Clone, Debug)]
pub struct CreateOptions<Version = Luks2>(NewLuks, PhantomData<Version>);

impl Default for CreateOptions {
    fn default() -> Self {
        CreateOptions::luks1().into_luks2()
    }
}

impl CreateOptions<Luks1> {
    /// LUKS1, which has 512-byte sectors and PBKDF2.
    pub fn luks1() -> Self {
        Self(NewLuks::luks1(), PhantomData)
    }

    /// LUKS2 with the same settings.
    pub fn into_luks2(self) -> CreateOptions {
        CreateOptions(NewLuks { format: Format::Luks2, ..self.0 }, PhantomData)
    }
}

impl CreateOptions {
    /// LUKS2.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the size of a sector: 512, 1024, 2048 or 4096 bytes.
    ///
    /// The default is the largest that divides the payload, but 512 for CBC and wide-block
    /// ciphers, which a torn write would turn to noise.
    #[must_use]
    pub fn with_sector_size(self, bytes: usize) -> Self {
        self.with(|luks| luks.sector_size = Some(bytes))
    }

    /// Sets the header's label: up to 47 bytes, which anyone can read.
    #[must_use]
    pub fn with_label(self, text: &str) -> Self {
        self.with(|luks| luks.label = text.to_owned())
    }

    /// Gives every sector a tag, so that a change to it is detected.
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
        self.with(|luks| luks.integrity = Some(integrity))
    }

    /// As [when opening](crate::LuksOptions::with_journal), for the volume that is returned.
    /// Its journal is made either way.
    #[must_use]
    pub fn with_journal(self, journal: bool) -> Self {
        self.with(|luks| luks.no_journal = !journal)
    }
}

impl<Version> CreateOptions<Version> {
    /// Chooses the cipher. ECB is refused.
    #[must_use]
    pub fn with_cipher(self, cipher: CipherSpec) -> Self {
        self.with(|luks| luks.cipher = Some(cipher))
    }

    /// Sets the size of the whole key. XTS takes two keys, so 512 bits give AES-256.
    ///
    /// As in cryptsetup, the key of an HMAC comes on top.
    #[must_use]
    pub fn with_key_bits(self, bits: usize) -> Self {
        self.with(|luks| luks.key_bits = Some(bits))
    }

    /// Chooses how the passphrase is stretched.
    #[must_use]
    pub fn with_kdf(self, kdf: KdfOptions) -> Self {
        self.with(|luks| luks.kdf = kdf)
    }

    /// Sets the UUID, which is otherwise random.
    #[must_use]
    pub fn with_uuid(self, text: &str) -> Self {
        self.with(|luks| luks.uuid = Some(text.to_owned()))
    }

    /// Puts the passphrase in this key slot, and not in the first.
    #[must_use]
    pub fn with_key_slot(self, index: u32) -> Self {
        self.with(|luks| luks.key_slot = index)
    }

    /// Sets the volume key, which is otherwise random.
    #[must_use]
    pub fn with_volume_key(self, key: VolumeKey) -> Self {
        self.with(|luks| luks.volume_key = Some(key))
    }

    /// Puts the header on `device`, which is enlarged if need be. The payload then starts at zero.
    #[must_use]
    pub fn with_header(self, device: impl BlockDevice + 'static) -> Self {
        self.with(|luks| luks.header = Some(DetachedHeader::on(device)))
    }

    /// Sets the size of the header with its key slots: whole MiB, from 2 to 128.
    ///
    /// The default is 16 MiB, or 2 MiB for LUKS1 and for a device under 256 MiB.
    #[must_use]
    pub fn with_header_size(self, bytes: u64) -> Self {
        self.with(|luks| luks.header_size = Some(bytes))
    }

    /// As [`NewVolume::create`].
    ///
    /// # Errors
    /// As that.
    pub fn create(
        &self,
        device: impl BlockDevice + 'static,
        passphrase: &Passphrase,
    ) -> Result<Volume> {
        NewVolume::of(self.0.clone()).create(device, passphrase)
    }

    fn with(mut self, change: impl FnOnce(&mut NewLuks)) -> Self {
        change(&mut self.0);
        self
    }
}

impl<Version> From<CreateOptions<Version>> for NewVolume {
    fn from(options: CreateOptions<Version>) -> Self {
        Self::of(options.0)
    }
}
