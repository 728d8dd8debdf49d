use std::sync::{Mutex, PoisonError};

use crate::volume::{KdfOptions, LuksHeader, Passphrase};
use crate::{Container, Result, Storage};

/// Two edits of one header would choose the same free slot, on a device that has no lock for them.
static EDITING: Mutex<()> = Mutex::new(());

impl Storage {
    /// Lets `new` open a LUKS container, as `existing` does, and gives the number of its key slot.
    /// A detached header must have been [opened for edits](crate::OpenOptions::with_header_edits).
    ///
    /// # Errors
    /// A wrong passphrase, no free key slot, no LUKS header, or one that is read-only.
    pub fn add_passphrase(
        &self,
        existing: impl AsRef<[u8]>,
        new: impl AsRef<[u8]>,
        kdf: &KdfOptions,
    ) -> Result<u32> {
        let _alone = EDITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut header = LuksHeader::read(self.header_device())?;
        header.check_add_key(None, kdf)?;
        let key = header.unlock(&Passphrase::new(existing).into(), None)?.key;
        Ok(header.add_key(&key, &Passphrase::new(new), None, kdf)?)
    }
}

impl Container {
    /// As [`Storage::add_passphrase`], with the default key derivation.
    ///
    /// # Errors
    /// As that.
    pub fn add_passphrase(&self, existing: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Result<u32> {
        self.payload().storage().add_passphrase(existing, new, &KdfOptions::new())
    }
}
