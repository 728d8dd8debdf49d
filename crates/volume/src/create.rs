//! The steps that make a volume of any format: a request, a plan, and the writing.

use std::fmt::Debug;
use std::sync::Arc;

use sectorlock_block::BlockDevice;

use crate::source::DetachedHeader;
use crate::{
    AutoGrowth, CreateOptions, Error, Info, Integrity, OpenOptions, Passphrase, Result, Source,
    Volume, VolumeKey,
};

/// Hears how many bytes of a payload have their tags, and how many it has.
pub(crate) type OnTags<'a> = &'a mut dyn FnMut(u64, u64);

/// The settings of a new volume in one format. All but `check` may assume that it has passed.
pub(crate) trait NewFormat: Debug + Send + Sync + 'static {
    /// Makes every refusal that needs no size.
    fn check(&self) -> Result<()>;

    fn sector_size(&self) -> usize;

    fn device_size_for(&self, payload_size: u64) -> Result<u64>;

    fn describe(&self, device_size: u64) -> Result<Info>;

    /// Also gives the volume key, if that alone can open the volume.
    fn write(
        &self,
        device: Arc<dyn BlockDevice>,
        planned: &Info,
        passphrase: &Passphrase,
        progress: OnTags<'_>,
    ) -> Result<(Volume, Option<VolumeKey>)>;

    fn source(&self) -> Source;

    // A format that lacks one of these keeps the `None`.

    fn with_header(&self, _header: DetachedHeader) -> Option<NewVolume> {
        None
    }

    fn with_sector_limit(&self, _bytes: usize) -> Option<NewVolume> {
        None
    }

    fn with_auto_growth(&self, _policy: AutoGrowth) -> Option<NewVolume> {
        None
    }

    fn with_volume_key(&self, _key: VolumeKey) -> Option<NewVolume> {
        None
    }

    fn authenticated_like(&self, _source: &Info, _old: Integrity) -> Option<NewVolume> {
        None
    }

    fn outer_and_hidden(&self) -> Option<[Source; 2]> {
        None
    }
}

/// A request for a volume of any format. [`CreateOptions`], [`NewIntegrity`](crate::NewIntegrity)
/// and `NewVeraCrypt` convert into it, and each has only the settings of its own format.
#[derive(Clone, Debug)]
pub struct NewVolume(Arc<dyn NewFormat>);

/// A volume that is checked and laid out, and not yet made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The size of the device that it needs, in bytes.
    pub device_size: u64,
    /// Its layout and abilities, and what the user should hear about the choices.
    pub info: Info,
    volume: NewVolume,
}

impl Default for NewVolume {
    fn default() -> Self {
        CreateOptions::new().into()
    }
}

impl NewVolume {
    pub(crate) fn of(format: impl NewFormat) -> Self {
        Self(Arc::new(format))
    }

    /// The same volume, with its header on `device`.
    ///
    /// # Errors
    /// [`Error::InvalidOption`] if its format cannot be made with a detached header.
    pub fn with_header(&self, device: impl BlockDevice + 'static) -> Result<Self> {
        self.0.with_header(DetachedHeader::on(device)).ok_or_else(Error::no_detached_header)
    }

    /// The same volume, with a token that asks for it to grow as it fills. What cannot be enlarged
    /// later is made for the size that it may reach: the header, and the journal of its tags.
    ///
    /// # Errors
    /// [`Error::InvalidOption`] unless it is LUKS2.
    pub fn with_auto_growth(&self, policy: AutoGrowth) -> Result<Self> {
        let refusal =
            || Error::invalid("only LUKS2 grows by itself, so this container needs a size");
        self.0.with_auto_growth(policy).ok_or_else(refusal)
    }

    /// The same volume with this key, which must have the size that a random one would have had.
    ///
    /// # Errors
    /// [`Error::InvalidOption`] unless it is LUKS.
    pub fn with_volume_key(&self, key: VolumeKey) -> Result<Self> {
        self.0.with_volume_key(key).ok_or_else(|| Error::invalid("only LUKS takes a volume key"))
    }

    /// Keeps the default size of a sector down to `bytes`. A size that was chosen stays.
    #[must_use]
    pub fn with_sector_limit(self, bytes: usize) -> Self {
        self.0.with_sector_limit(bytes).unwrap_or(self)
    }

    /// A copy of `source`, which is authenticated if that is. An integrity that was chosen stays.
    ///
    /// # Errors
    /// [`Error::InvalidOption`] if the format or the cipher cannot keep the tags.
    pub fn for_copy_of(self, source: &Info) -> Result<Self> {
        let Some(old) = source.integrity.as_deref() else { return Ok(self) };
        let old: Integrity = old.parse()?;
        self.0.authenticated_like(source, old).ok_or_else(|| {
            Error::invalid(format!(
                "the source is authenticated by {}, which a copy of this type and cipher would lose",
                old.name()
            ))
        })
    }

    /// The size of its sectors, on a device that is a multiple of that.
    pub fn sector_size(&self) -> usize {
        self.0.sector_size()
    }

    /// The options that open it again, but for a detached header.
    pub fn open_options(&self) -> OpenOptions {
        OpenOptions::of(self.0.source())
    }

    /// If this is a hidden volume: the options that find an outer one, and another hidden one, with
    /// the same PIM and keyfiles and any hash.
    pub fn outer_and_hidden(&self) -> Option<[OpenOptions; 2]> {
        self.0.outer_and_hidden().map(|sources| sources.map(OpenOptions::of))
    }

    /// Checks every setting, as far as no size is needed.
    ///
    /// # Errors
    /// [`Error::InvalidOption`] or [`Error::Unsupported`].
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// Checks every setting, and lays out a device of `device_size` bytes. It does no I/O.
    ///
    /// # Errors
    /// As [`check`](Self::check), and [`Error::TooSmall`].
    pub fn plan(&self, device_size: u64) -> Result<Plan> {
        self.check()?;
        Ok(Plan { device_size, info: self.0.describe(device_size)?, volume: self.clone() })
    }

    /// As [`plan`](Self::plan), for the device that holds `payload_size` bytes in whole sectors.
    ///
    /// # Errors
    /// As [`plan`](Self::plan).
    pub fn plan_for_payload(&self, payload_size: u64) -> Result<Plan> {
        self.check()?;
        self.plan(self.0.device_size_for(payload_size)?)
    }

    /// Plans a volume that fills `device`, and [makes it](Plan::create).
    ///
    /// # Errors
    /// As those two.
    pub fn create(
        &self,
        device: impl BlockDevice + 'static,
        passphrase: &Passphrase,
    ) -> Result<Volume> {
        Ok(self.plan(device.size())?.create(device, passphrase, &mut |_, _| {})?.0)
    }
}

impl Plan {
    /// Makes the volume on `device`, whatever that held, and opens it. Also gives the volume key,
    /// if that alone can open it again.
    ///
    /// Only the header is written, and it is durable on return. The payload reads as noise. But
    /// authenticated sectors are all written, and read as zeros. Meanwhile `progress` hears how many
    /// bytes of the payload are done, and how many it has.
    ///
    /// # Errors
    /// A device of another size or [`Error::NotEnoughMemory`], with nothing written; or failed I/O.
    pub fn create(
        &self,
        device: impl BlockDevice + 'static,
        passphrase: &Passphrase,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<(Volume, Option<VolumeKey>)> {
        let (size, planned) = (device.size(), self.device_size);
        if size != planned {
            return Err(Error::invalid(format!("the device has {size} bytes, not {planned}")));
        }
        sectorlock_block::check_write(&device, 0, 0)?;
        self.volume.0.write(Arc::new(device), &self.info, passphrase, progress)
    }
}
