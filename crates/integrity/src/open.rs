use sectorlock_block::BlockDevice;

use crate::home::Home;
use crate::journal::Recovery;
use crate::store::Store;
use crate::{Error, IntegrityDevice, Layout, Result, SectorAuthenticator};

/// How to open a volume. Opening never writes to the device.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    no_journal: bool,
    read_only: bool,
}

impl OpenOptions {
    /// With the journal, and for writing if the device allows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses whether writes go through the journal.
    ///
    /// Without it they are written once and not twice, but a crash can part a sector from its tag.
    /// That sector is then unreadable, and even what had been flushed to it is lost.
    #[must_use]
    pub fn with_journal(self, journal: bool) -> Self {
        Self { no_journal: !journal, ..self }
    }

    /// Chooses whether writes are refused, even if the device takes them.
    #[must_use]
    pub fn with_read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Reads the journal of the volume that `layout` describes, and opens it. Its size is the one
    /// on the device, so a layout stays good after a resize.
    ///
    /// # Errors
    /// If the device holds no volume with that layout, is too short or fails; if `authenticator`
    /// has tags of another size; or [`Error::DamagedJournal`].
    pub fn open(
        &self,
        device: impl BlockDevice + 'static,
        layout: &Layout,
        authenticator: impl SectorAuthenticator + 'static,
    ) -> Result<IntegrityDevice> {
        self.open_boxed(Box::new(device), layout, Box::new(authenticator))
    }

    fn open_boxed(
        &self,
        device: Box<dyn BlockDevice>,
        layout: &Layout,
        authenticator: Box<dyn SectorAuthenticator>,
    ) -> Result<IntegrityDevice> {
        let found = Layout::read(&*device, layout.geometry.start)?;
        if (found.geometry, found.salt) != (layout.geometry, layout.salt) {
            return Err(Error::invalid("the device holds a volume with another layout"));
        }
        found.check(device.size(), &*authenticator)?;
        let read_only = self.read_only || device.is_read_only();
        let home = Home::new(device, found.geometry);
        let blocks = found.size / found.sector_size() as u64;
        let recovery = Recovery::scan(home.device(), found.geometry, blocks)?;
        if !read_only && !recovery.may_replay() {
            return Err(Error::DamagedJournal);
        }
        let journal_state = recovery.state();
        let store = Store::new(home, recovery, !self.no_journal);
        Ok(IntegrityDevice::new(store, authenticator, found, journal_state, read_only))
    }
}
