//! Reading key backups and wrap keys, and opening a container with them.

use std::path::{Path, PathBuf};

use sectorlock_container::keys::backup::{self, KeyBackup, WrapKey};
use sectorlock_container::keys::{Evidence, Recovery};
use sectorlock_container::volume::ReadOnly;
use sectorlock_container::{Access, Storage};

use super::readable;
use super::truecrypt::ask_about_hidden;
use super::unlock::Gathered;
use crate::failure::{About, Failure, Result};
use crate::terminal::{shown, warn};
use crate::{passphrase, stdio};

#[derive(Debug)]
pub(crate) struct BackupKey {
    pub(crate) path: PathBuf,
    pub(crate) wrap_key_file: Option<PathBuf>,
    /// The command has another use for the wrap key, so the backup need not be wrapped.
    pub(crate) may_be_clear: bool,
    pub(crate) unverified: bool,
    pub(crate) no_hidden: bool,
}

impl BackupKey {
    /// `storage` as the backup opens it, and its key.
    pub(super) fn gather(&self, storage: &Storage, file: &Path) -> Result<Gathered> {
        let backup = read_backup(&self.path)?;
        let is_clear = self.may_be_clear && backup.wrap_algorithm().is_none();
        let wrap_key_file = self.wrap_key_file.as_deref().filter(|_| !is_clear);
        let backup = unwrap(&backup, wrap_key_file).about(&self.path)?;
        let recover = if self.unverified { Recovery::unverified } else { Recovery::new };
        let mut recovery = recover(storage, &backup).about(file)?;
        match recovery.evidence() {
            Evidence::Unverified => {
                warn("nothing confirms the key backup: a wrong one reads as noise")
            }
            Evidence::Filesystem if storage.inspect().is_err() => warn(
                "there is no readable header, so only the key backup opens this container; \
                 `sectorlock header restore` or `sectorlock convert` gives it a passphrase again",
            ),
            Evidence::Header if self.no_hidden => {
                return Err(Failure::usage("--no-hidden has no effect with this type of volume"))
                    .about(file);
            }
            _ => {}
        }
        if self.no_hidden || is_said_to_hide_nothing(recovery.storage(), file)? {
            recovery = recovery.with_no_hidden_volume();
        }
        let (storage, credential) = recovery.into_parts();
        Ok(Gathered::new(storage, credential, file))
    }
}

/// Asks a terminal, if an outer volume is to be written.
fn is_said_to_hide_nothing(storage: &Storage, file: &Path) -> Result<bool> {
    let read_only = readable(storage).and_then(|info| info.abilities.read_only);
    if storage.options().access() != Access::ReadWrite || read_only != Some(ReadOnly::HiddenVolume)
    {
        return Ok(false);
    }
    match ask_about_hidden(file)? {
        Some(true) => Err(Failure::usage("a key backup cannot protect a hidden volume")
            .hint("open it by its passphrase, or only for reading")),
        answer => Ok(answer.is_some()),
    }
}

pub(crate) fn read_backup(path: &Path) -> Result<KeyBackup> {
    KeyBackup::read_from(stdio::open(path, "the key backup").about(path)?).about(path)
}

pub(crate) fn read_wrap_key(path: &Path) -> Result<WrapKey> {
    WrapKey::new(passphrase::read_key_file(path)?.expose()).about(path)
}

/// The backup with its key in the clear.
pub(crate) fn unwrap(backup: &KeyBackup, wrap_key_file: Option<&Path>) -> Result<KeyBackup> {
    let name = backup.wrap_key_name().map(|name| format!(" named \"{name}\"")).unwrap_or_default();
    match (backup.wrap_algorithm(), wrap_key_file) {
        (None, None) => Ok(backup.clone()),
        (None, Some(_)) => {
            Err(Failure::usage("--wrap-key-file is of no use: the key is not wrapped"))
        }
        (Some(_), None) => Err(Failure::from(backup::Error::Wrapped)
            .hint(format!("give the key{name} with --wrap-key-file"))),
        (Some(_), Some(path)) => backup.unwrapped(&read_wrap_key(path)?).map_err(|error| {
            Failure::from(error).hint(format!("check that {} holds the key{name}", shown(path)))
        }),
    }
}
