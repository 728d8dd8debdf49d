//! Opening the payload of a LUKS volume.

use sectorlock_block::BlockDevice;

use super::LuksHeader;
use super::reencrypt::unlock_for_reading;
use crate::open::{Locked, Opener};
use crate::overlap::overlapped;
use crate::source::DetachedHeader;
use crate::{Credential, Error, Format, Info, ReadOnly, Result, Source, Unlocked};

pub(crate) static ANY: LuksOptions = LuksOptions::new();

/// What opening a LUKS volume takes besides its key.
#[derive(Clone, Debug, Default)]
pub struct LuksOptions {
    version: Option<Format>,
    header: Option<DetachedHeader>,
    key_slot: Option<u32>,
    no_journal: bool,
}

impl LuksOptions {
    /// Either version.
    pub const fn new() -> Self {
        Self { version: None, header: None, key_slot: None, no_journal: false }
    }

    /// LUKS1 alone.
    pub fn luks1() -> Self {
        Self { version: Some(Format::Luks1), ..Self::new() }
    }

    /// LUKS2 alone.
    pub fn luks2() -> Self {
        Self { version: Some(Format::Luks2), ..Self::new() }
    }

    /// Reads the header from `device`.
    #[must_use]
    pub fn with_header(self, device: impl BlockDevice + 'static) -> Self {
        Self { header: Some(DetachedHeader::on(device)), ..self }
    }

    /// Tries a passphrase on this key slot alone.
    #[must_use]
    pub fn with_key_slot(self, index: u32) -> Self {
        Self { key_slot: Some(index), ..self }
    }

    /// Chooses whether an authenticated volume is written through its journal, as by default.
    ///
    /// Without it, a crash in mid-write can leave sectors unreadable, even ones that were flushed.
    #[must_use]
    pub fn with_journal(self, journal: bool) -> Self {
        Self { no_journal: !journal, ..self }
    }

    pub(crate) fn find<'a>(&'a self, device: &'a dyn BlockDevice) -> Result<impl Locked> {
        let header = match &self.header {
            Some(header) => LuksHeader::read(&*header.0)?.detached_from(device.size()),
            None => LuksHeader::read(device)?,
        };
        match (self.version, header.format()) {
            (Some(expected), found) if expected != found => {
                Err(Error::WrongFormat { expected, found })
            }
            _ => Ok(Luks { options: self, header, device }),
        }
    }
}

impl From<LuksOptions> for Source {
    fn from(options: LuksOptions) -> Self {
        Self::Luks(options)
    }
}

struct Luks<'a> {
    options: &'a LuksOptions,
    header: LuksHeader<&'a dyn BlockDevice>,
    device: &'a dyn BlockDevice,
}

impl Luks<'_> {
    fn on_device(&self, info: Info) -> Info {
        let mut info = info.with_layout_on(self.device);
        // A backup stands in for a header, over which something else may have been made.
        if self.options.header.is_some() && info.payload_offset > 0 {
            let other = overlapped(self.device, &info.payload_range());
            info.abilities.forbid_writes(other.map(ReadOnly::Signature));
        }
        info
    }
}

impl Locked for Luks<'_> {
    fn info(&self) -> Result<Option<Info>> {
        Ok(Some(self.on_device(self.header.info())))
    }

    fn check(&self) -> Result<()> {
        self.header.check_payload()?;
        let segment = self.header.segment();
        segment.construction()?.map_or(Ok(()), |with| with.layout(segment, self.device).map(drop))
    }

    fn unlock(&self, credential: &Credential) -> Result<(Unlocked, Opener)> {
        let (header, slot) = (&self.header, self.options.key_slot);
        let (unlocked, opener) = match header.metadata.reencryption() {
            Some(state) => {
                let detached = self.options.header.clone().map(|header| header.0);
                unlock_for_reading(header, state, detached, credential, slot)?
            }
            None => (header.unlock(credential, slot)?, header.segment().clone().into_opener()),
        };
        Ok((Unlocked { info: self.on_device(unlocked.info), ..unlocked }, opener))
    }

    fn detached_header(&self) -> Option<&DetachedHeader> {
        self.options.header.as_ref()
    }

    fn skips_journal(&self) -> bool {
        self.options.no_journal
    }
}
