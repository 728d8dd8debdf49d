use super::backup;
use crate::ErrorKind;
use crate::text::escape;

/// The result of making or using a key backup, or of using a security key.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a key could not be exported, a backup did not open a container, or a security key failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The format cannot hold all that opens this volume.
    #[error(
        "an IEEE 1619 key backup holds only XTS-AES-128 and XTS-AES-256 without authentication, \
         and this volume uses {}",
        escape(uses.as_bytes())
    )]
    #[non_exhaustive]
    NotExportable {
        /// The cipher, or whatever else stands in the way.
        uses: String,
    },
    /// The header's digest shows that the backup holds another key.
    #[error(
        "the key backup is for another volume, or from before a reencryption: its key does not match the header's digest"
    )]
    WrongBackup,
    /// There is no header, and no filesystem confirms the key.
    #[error("with no header to check it against, the key backup is refused: {reason}")]
    #[non_exhaustive]
    Unconfirmed {
        /// What the key decrypted the payload to.
        reason: String,
    },
    /// The programs that speak to security keys are missing.
    #[error("security keys need libfido2's programs, which Debian has in the package fido2-tools")]
    NoFido2Tools,
    /// A security key refused its PIN.
    #[error("wrong PIN for the security key")]
    WrongPin,
    /// A security key could not be used.
    #[error("{subject} could not be used: {reason}")]
    #[non_exhaustive]
    SecurityKey {
        /// Which one, in words.
        subject: String,
        /// Why not.
        reason: String,
    },
    /// The backup is unusable, or still wrapped.
    #[error(transparent)]
    Backup(#[from] backup::Error),
    /// The container could not be read.
    #[error(transparent)]
    Container(#[from] crate::Error),
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NotExportable { .. } => ErrorKind::Unsupported,
            Self::NoFido2Tools | Self::SecurityKey { .. } => ErrorKind::Io,
            Self::WrongBackup
            | Self::WrongPin
            | Self::Unconfirmed { .. }
            | Self::Backup(backup::Error::WrongWrapKey) => ErrorKind::WrongKey,
            Self::Backup(backup::Error::Malformed { .. } | backup::Error::TooLarge) => {
                ErrorKind::Damaged
            }
            Self::Backup(backup::Error::Io(_)) => ErrorKind::Io,
            Self::Backup(_) => ErrorKind::InvalidInput,
            Self::Container(error) => error.kind(),
        }
    }
}
