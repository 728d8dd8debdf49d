//! Reading key backups and wrap keys, and opening a container with them.

use std::path::{Path, PathBuf};

use sectorlock_container::Storage;
use sectorlock_container::keys::backup::{self, KeyBackup, WrapKey};
use sectorlock_container::keys::{Evidence, Recovery};
use sectorlock_container::volume::{Credential, Format};

use crate::failure::{About, Failure, Result};
use crate::flags::open::OPENING;
use crate::terminal::{shown, warn};
use crate::unlock::has_encrypted_header;
use crate::{passphrase, stdio};

#[derive(Clone, clap::Args)]
pub(crate) struct BackupArgs {
    /// Open with the key in this IEEE 1619 key backup, even if the header is lost
    #[arg(long, value_name = "XML", group = "credential", help_heading = OPENING)]
    pub(crate) key_backup: Option<PathBuf>,

    /// The 32 bytes that wrap the key in the backup
    #[arg(long, value_name = "FILE", help_heading = OPENING)]
    pub(crate) wrap_key_file: Option<PathBuf>,

    /// Use the backup, for reading only, though no header or filesystem confirms it
    #[arg(long, requires = "key_backup", help_heading = OPENING)]
    pub(crate) unverified_backup: bool,

    /// The command wraps a new backup with the wrap key, so the old one need not be wrapped.
    #[arg(skip)]
    pub(crate) wraps_output: bool,
}

impl BackupArgs {
    /// If a backup is named: `storage` as that backup opens it, and its key.
    pub(crate) fn load(
        &self,
        storage: &Storage,
        file: &Path,
    ) -> Result<Option<(Storage, Credential)>> {
        let Some(path) = &self.key_backup else {
            return match self.wrap_key_file {
                Some(_) => Err(Failure::usage("--wrap-key-file is of use only with --key-backup")),
                None => Ok(None),
            };
        };
        let backup = read_backup(path)?;
        let is_for_output = self.wraps_output && backup.wrap_algorithm().is_none();
        let wrap_key_file = self.wrap_key_file.as_deref().filter(|_| !is_for_output);
        let backup = unwrap(&backup, wrap_key_file).about(path)?;
        let recover = if self.unverified_backup { Recovery::unverified } else { Recovery::new };
        let recovery = recover(storage, &backup).about(file)?;
        let is_plain = || storage.info().is_ok_and(|info| info.format == Format::Plain);
        match recovery.evidence() {
            Evidence::Unverified => {
                warn("nothing confirms the key backup: a wrong one reads as noise")
            }
            Evidence::Filesystem if !is_plain() && !has_encrypted_header(storage) => warn(
                "there is no readable header, so only the key backup opens this container; \
                 `sectorlock header restore` or `sectorlock convert` gives it a passphrase again",
            ),
            _ => {}
        }
        Ok(Some(recovery.into_parts()))
    }
}

pub(super) fn read_backup(path: &Path) -> Result<KeyBackup> {
    KeyBackup::read_from(stdio::open(path, "the key backup").about(path)?).about(path)
}

pub(super) fn read_wrap_key(path: &Path) -> Result<WrapKey> {
    WrapKey::new(passphrase::read_key_file(path)?.expose()).about(path)
}

/// The backup with its key in the clear.
pub(super) fn unwrap(backup: &KeyBackup, wrap_key_file: Option<&Path>) -> Result<KeyBackup> {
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
