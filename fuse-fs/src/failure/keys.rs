//! Chooses the exit code and the hint for each error of a key backup or a security key.

use sectorlock_container::ErrorKind;
use sectorlock_container::keys::{self, backup};

use super::{Exit, Failure};

impl From<backup::Error> for Failure {
    fn from(error: backup::Error) -> Self {
        keys::Error::from(error).into()
    }
}

impl From<keys::Error> for Failure {
    fn from(error: keys::Error) -> Self {
        let error = match error {
            keys::Error::Container(cause) => return cause.into(),
            keys::Error::Backup(backup::Error::Io(cause)) => return cause.into(),
            other => other,
        };
        let exit = match error.kind() {
            ErrorKind::WrongKey => Exit::WrongKey,
            ErrorKind::Unsupported => Exit::Unrecognised,
            ErrorKind::Damaged => Exit::Damaged,
            ErrorKind::Io => Exit::Io,
            _ => Exit::Usage,
        };
        let hint = match error {
            keys::Error::NotExportable { .. } => {
                "in LUKS, `sectorlock header backup` and `sectorlock key add --recovery` work with \
                 any cipher"
            }
            keys::Error::WrongBackup => {
                "`sectorlock key show` says which volume a backup is for; \
                 if it is the header that is wrong, --type plain ignores it"
            }
            keys::Error::Unconfirmed { .. } => {
                "`sectorlock key show` says which volume a backup is for; if it is the right one, \
                 `sectorlock decrypt --unverified-backup` copies the payload out"
            }
            keys::Error::Backup(backup::Error::WrapKeyLength { .. }) => {
                "the file holds raw bytes and no newline, as `head -c 32 /dev/urandom` makes"
            }
            _ => return Self::new(exit, error),
        };
        Self::new(exit, error).hint(hint)
    }
}
