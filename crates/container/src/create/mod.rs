//! Every container is made in the same steps: a [`Target`], a [`CreatePlan`], and its run.

mod files;
mod hidden;
#[cfg(unix)]
mod image;
mod layout;
mod options;
mod plan;
#[cfg(unix)]
mod refit;
mod target;
mod wipe;

#[cfg(unix)]
use std::path::Path;

pub use options::CreateOptions;
pub use plan::{Contents, CreatePlan};
pub use target::Target;

use crate::volume::{Passphrase, VolumeKey};
use crate::{CopyReport, OnProgress, Payload, Result, Storage};

/// A container that has just been made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Created {
    /// Its volume, still unlocked, so that using it takes no second key derivation.
    pub payload: Payload,
    /// Its volume key, if that opens it with no key derivation.
    pub key: Option<VolumeKey>,
    /// What was copied from the source folder.
    pub copied: CopyReport,
}

/// Makes a container [at a path](Target::at).
///
/// # Errors
/// Those of [`Target::at`], [`Target::plan`] and [`CreatePlan::run`].
#[cfg(unix)]
pub fn create(
    path: impl AsRef<Path>,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Created> {
    Target::at(path, options)?.plan(Contents::Files)?.run(passphrase, progress)
}

/// Makes a container [on storage that is open already](Target::on).
///
/// # Errors
/// Those of [`Target::on`], [`Target::plan`] and [`CreatePlan::run`].
pub fn create_on(
    storage: &Storage,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Created> {
    Target::on(storage, options)?.plan(Contents::Files)?.run(passphrase, progress)
}

/// Makes a container, as [`create`] does, whose payload is the file, block device or pipe at `image`.
///
/// Sectors are 512 bytes, unless both the image's size and its filesystem allow more. An
/// authenticated payload is padded with zeros to a multiple of 4096 bytes.
///
/// # Errors
/// As `create`; [`InvalidInput`](crate::Error::InvalidInput) if the image is not whole sectors; or
/// [`Truncated`](crate::Error::Truncated) if it is shorter than the filesystem in it.
#[cfg(unix)]
pub fn encrypt_file(
    image: impl AsRef<Path>,
    path: impl AsRef<Path>,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let plan = Target::at(path, options)?.plan(Contents::Image(image.as_ref()))?;
    Ok(plan.run(passphrase, progress)?.payload)
}

/// As [`encrypt_file`], from a stream. Its length is not known in time, so sectors are 512 bytes
/// unless the options say otherwise.
///
/// # Errors
/// As `encrypt_file`, or [`Stream`](crate::Error::Stream).
#[cfg(unix)]
pub fn encrypt(
    mut image: impl std::io::Read,
    path: impl AsRef<Path>,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let plan = Target::at(path, options)?.plan(Contents::Stream(&mut image))?;
    Ok(plan.run(passphrase, progress)?.payload)
}

#[cfg(unix)]
impl Payload {
    /// Copies the payload into a new container with a new key, made as [`encrypt_file`] makes one.
    /// Before it gets its name, the copy is opened afresh by its passphrase and compared with the
    /// source, which is never written to. It [keeps the source's integrity](CreateOptions::with_source_integrity).
    ///
    /// # Errors
    /// As `encrypt_file`; a sector that cannot be read or authenticated;
    /// [`Unverified`](crate::Error::Unverified); or [`Mismatch`](crate::Error::Mismatch).
    pub fn convert(
        &self,
        path: impl AsRef<Path>,
        passphrase: &Passphrase,
        options: &CreateOptions,
        progress: OnProgress<'_>,
    ) -> Result<Payload> {
        let inputs = options.inputs.clone().and(self.storage().inputs());
        let target = Target::at(path, &options.clone().with_inputs(inputs))?;
        Ok(target.plan(Contents::Copy(self))?.run(passphrase, progress)?.payload)
    }
}

#[cfg(unix)]
impl crate::Container {
    /// Makes a container file, as [`create`] does, and opens it.
    ///
    /// # Errors
    /// Those of `create`, or options that ask for no filesystem.
    pub fn create(
        path: impl AsRef<Path>,
        passphrase: impl AsRef<[u8]>,
        options: &CreateOptions,
    ) -> Result<Self> {
        if options.filesystem.is_none() {
            return Err(crate::Error::invalid("a container with no filesystem can hold no files"));
        }
        create(path, &Passphrase::new(passphrase), options, &mut |_| {})?.payload.open_filesystem()
    }
}
