use std::path::PathBuf;
use std::sync::Arc;

use sectorlock_container::fs::Filesystem;
use sectorlock_container::{Container, Payload, Result};

/// What a mount shows. Nothing else may change it meanwhile, since the kernel caches what it reads.
#[non_exhaustive]
pub enum Content {
    /// The files in a container.
    Files(Container),
    /// One file, `volume`, that holds the decrypted payload.
    Raw(Payload),
    /// A filesystem on a device of your own, which need not be encrypted.
    Filesystem(Arc<dyn Filesystem>),
}

impl From<Container> for Content {
    fn from(container: Container) -> Self {
        Self::Files(container)
    }
}

impl Content {
    pub(crate) fn payload(&self) -> Option<&Payload> {
        match self {
            Self::Files(container) => Some(container.payload()),
            Self::Raw(payload) => Some(payload),
            Self::Filesystem(_) => None,
        }
    }

    /// Where the container is now, if it is a file that has a name.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        let storage = self.payload()?.storage();
        storage.current_path().or_else(|| storage.path().map(PathBuf::from))
    }

    pub(crate) fn is_read_only(&self) -> bool {
        match self {
            Self::Files(container) => container.filesystem().read_only_reason().is_some(),
            Self::Raw(payload) => payload.device().is_read_only(),
            Self::Filesystem(filesystem) => filesystem.read_only_reason().is_some(),
        }
    }

    /// Refuses raw writes under a key that may be wrong, and takes over committing. The changes
    /// made so far are committed now, since a read-only mount never would. Others may then change keys.
    pub(crate) fn prepare(self) -> Result<Self> {
        match &self {
            _ if self.is_read_only() => {}
            Self::Files(container) => container.filesystem().sync()?,
            Self::Raw(payload) => payload.verify_key()?,
            Self::Filesystem(filesystem) => filesystem.sync()?,
        }
        if let Some(payload) = self.payload() {
            payload.storage().share_header()?;
        }
        Ok(match self {
            Self::Files(container) => Self::Files(container.with_auto_commit(false)),
            other => other,
        })
    }
}
