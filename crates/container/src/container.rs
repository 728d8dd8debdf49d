use std::fmt;
use std::sync::Arc;

use crate::fs::Filesystem;
use crate::{Payload, Result};

/// The files in a container. Every method may be called from many threads.
///
/// A path is bytes, with `/` between names, and starts at the container's root with or without a
/// leading `/`. Symbolic links and `..` never lead out of the container. Permissions are stored but
/// not enforced: whoever has the key has every file.
///
/// Dropping it closes the filesystem, but only [`close`](Self::close) reports a failure to do so.
pub struct Container {
    filesystem: Arc<dyn Filesystem>,
    payload: Payload,
}

impl Container {
    pub(crate) fn new(payload: Payload, filesystem: Arc<dyn Filesystem>) -> Self {
        Self { filesystem, payload }
    }

    /// Locks a file or block device, unlocks its volume and opens its filesystem.
    ///
    /// # Errors
    /// Those of [`Storage::open`](crate::Storage::open), [`unlock`](crate::Storage::unlock) and
    /// [`Payload::open_filesystem`].
    #[cfg(unix)]
    pub fn open(
        path: impl AsRef<std::path::Path>,
        passphrase: impl AsRef<[u8]>,
        options: &crate::OpenOptions,
    ) -> Result<Self> {
        let credential = crate::volume::Passphrase::new(passphrase).into();
        crate::Storage::open(path, options)?.unlock(&credential)?.open_filesystem()
    }

    /// The volume that holds the filesystem.
    pub fn payload(&self) -> &Payload {
        &self.payload
    }

    /// The filesystem, by node rather than by path: what a mount serves.
    pub fn filesystem(&self) -> &Arc<dyn Filesystem> {
        &self.filesystem
    }

    /// Checks that the container's file has not been deleted or replaced, and turns read-only if so.
    /// A long-lived program calls this every second or so.
    ///
    /// # Errors
    /// [`Replaced`](crate::Error::Replaced).
    pub fn verify_present(&self) -> Result<()> {
        let present = self.payload.storage().verify_present();
        present.inspect_err(|error| {
            // This succeeds only if a hard link keeps the file.
            let _ = self.filesystem.sync();
            self.filesystem.set_read_only(&error.to_string());
        })
    }

    /// Makes every change so far durable.
    ///
    /// # Errors
    /// Failed I/O, now or earlier, or a file that is no longer in its place.
    pub fn sync(&self) -> Result<()> {
        self.verify_present()?;
        Ok(self.filesystem.sync()?)
    }

    /// Makes every change durable and marks the filesystem clean.
    ///
    /// # Errors
    /// Failed I/O, now or earlier.
    pub fn close(self) -> Result<()> {
        self.filesystem.close()?;
        self.payload.volume().settle()?;
        match self.payload.device().is_read_only() {
            true => Ok(()),
            false => self.payload.storage().verify_present(),
        }
    }
}

impl fmt::Debug for Container {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Container")
            .field("filesystem", &self.filesystem.name())
            .field("payload", &self.payload)
            .finish()
    }
}
