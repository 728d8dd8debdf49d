//! Deriving the key, and saying why a passphrase was refused.

use std::path::{Path, PathBuf};

use sectorlock_container::volume::{self, Credential};
use sectorlock_container::{Error, Payload, Storage};

use crate::failure::{Exit, Failure, Result};
use crate::given::Given;
use crate::passphrase;
use crate::progress::with_spinner;
use crate::terminal::{shown, warn};

/// A locked container and what should open it.
pub(crate) struct Gathered {
    storage: Storage,
    credential: Credential,
    file: PathBuf,
    key_slot: Option<u32>,
}

impl Gathered {
    pub(crate) fn new(storage: Storage, credential: Credential, file: &Path) -> Self {
        Self { storage, credential, file: file.to_owned(), key_slot: None }
    }

    /// Notes the one key slot that is tried, for the message if it does not open.
    pub(crate) fn in_slot(self, key_slot: Option<u32>) -> Self {
        Self { key_slot, ..self }
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Derives the key, and wipes the passphrase.
    pub(crate) fn unlock(self) -> Result<Payload> {
        let payload = self.attempt(|credential| self.storage.unlock(credential))?;
        self.warn_of_news(&payload.volume().info());
        Ok(payload)
    }

    /// Gives the warnings that could not be given before the prompt.
    pub(crate) fn warn_of_news(&self, info: &volume::Info) {
        let all = has_encrypted_header(&self.storage);
        let is_news = |found: &&volume::Warning| all || **found == volume::Warning::DamagedJournal;
        info.warnings.iter().filter(is_news).for_each(warn);
    }

    /// As [`unlock`](Self::unlock), for the volume key and the slot that held it.
    pub(crate) fn unlock_key(self) -> Result<(Storage, volume::Unlocked)> {
        let unlocked = self.attempt(|credential| self.storage.unlock_key(credential))?;
        self.warn_of_news(&unlocked.info);
        Ok((self.storage, unlocked))
    }

    /// Runs `unlock`, which must change nothing. If the passphrase is refused, runs it again with
    /// look-alikes, only to say which of them is right.
    pub(crate) fn attempt<T, E: Into<Failure>>(
        &self,
        unlock: impl Fn(&Credential) -> Result<T, E>,
    ) -> Result<T> {
        let failure = match with_spinner("deriving the key", || unlock(&self.credential)) {
            Ok(unlocked) => return Ok(unlocked),
            Err(error) => error.into().about(shown(&self.file)),
        };
        let (Exit::WrongKey, Credential::Passphrase(given)) = (failure.exit, &self.credential)
        else {
            return Err(failure);
        };
        let cause = with_spinner("wrong passphrase; checking for a hidden difference", || {
            // A search takes long, and those programs cannot be given a line ending.
            let is_slow = has_encrypted_header(&self.storage);
            let mut misses = passphrase::near_misses(given)
                .into_iter()
                .filter(|miss| !(is_slow && miss.passphrase.expose().ends_with(b"\n")));
            misses.find(|miss| unlock(&miss.passphrase.clone().into()).is_ok())
        });
        let only = |slot| format!("only key slot {slot} was tried; without --key-slot, all are");
        let failure = failure.given(self.key_slot.map(only), Failure::hint);
        Err(failure.given(cause.map(|miss| miss.explanation), Failure::hint))
    }
}

pub(crate) fn has_encrypted_header(storage: &Storage) -> bool {
    matches!(storage.info(), Err(Error::Volume(volume::Error::EncryptedHeader(_))))
}
