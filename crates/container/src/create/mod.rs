//! Makes a volume and its filesystem on any storage.

#[cfg(feature = "truecrypt")]
mod hidden;
mod options;
mod recipe;
mod wipe;

#[cfg(feature = "truecrypt")]
pub use hidden::create_hidden;
pub use options::{Allocation, CreateOptions};
pub(crate) use recipe::{Contents, Recipe};
#[cfg(unix)]
pub(crate) use recipe::{Image, Length, check_length};

use self::wipe::{is_blank, wipe_signatures};
use crate::block::BlockDevice;
use crate::grow::enlarge;
#[cfg(unix)]
use crate::host::Source;
use crate::volume::{Format, Passphrase};
use crate::{Access, CopyReport, Error, OnProgress, Payload, Result, Stage, Storage, stream};

/// A container that has just been made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Created {
    /// Its volume, still unlocked, so that using it takes no second key derivation.
    pub payload: Payload,
    /// What was copied from the source folder.
    pub copied: CopyReport,
}

/// Makes a container on storage that is open already, such as a device of the caller's own. It is
/// durable on return.
///
/// The device is used whole, and is enlarged if it is empty or the options give a larger size.
///
/// # Errors
/// Options that cannot be met, or a device that is not blank unless they overwrite: those change
/// nothing. After any other failure the device's contents are lost.
pub fn create_on(
    storage: &Storage,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Created> {
    storage.require_unclaimed(Access::ReadWrite)?;
    for device in storage.detached_header().into_iter().chain([storage.device()]) {
        if !options.overwrite && !is_blank(device)? {
            return Err(Error::invalid("the device holds a volume or other data already"));
        }
    }
    if options.header.is_some() {
        return Err(Error::invalid("storage that is open already brings its own detached header"));
    }
    #[cfg(unix)]
    let source = Source::measure(options, storage.identities())?;
    #[cfg(unix)]
    let contents = source.as_ref().map(Source::contents);
    #[cfg(not(unix))]
    let contents = None;

    let device_size = Some(storage.device().size()).filter(|&size| size > 0);
    let detached = storage.detached_header().is_some();
    let recipe = Recipe::for_files(options, device_size, contents, detached)?;
    recipe.require_room(contents)?;
    let payload = build(storage, passphrase, options, &recipe, contents, progress)?;
    let copied = CopyReport::default();
    #[cfg(unix)]
    let copied = source.map_or(Ok(copied), |source| source.copy_into(&payload, progress))?;
    Ok(Created { payload, copied })
}

/// Allocates the space, and formats the volume and an empty filesystem with room for `contents`.
pub(crate) fn build(
    storage: &Storage,
    passphrase: &Passphrase,
    options: &CreateOptions,
    recipe: &Recipe,
    contents: Option<Contents>,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let allocation = allocation(options, recipe);
    erase(storage, allocation, progress)?;
    enlarge(storage, recipe.plan.device_size, allocation, progress)?;
    format(storage, passphrase, options, recipe, contents, progress)
}

pub(crate) fn allocation(options: &CreateOptions, recipe: &Recipe) -> Allocation {
    match (recipe.plan.format, options.allocation) {
        // It has no signature, and only random bytes keep it and a hidden volume unseen.
        (Format::VeraCrypt, Allocation::Reserve) => Allocation::Fill,
        (_, chosen) => chosen,
    }
}

/// Destroys the signatures of what the devices hold, or for a filled container all of it.
pub(crate) fn erase(
    storage: &Storage,
    allocation: Allocation,
    progress: OnProgress<'_>,
) -> Result<()> {
    storage.detached_header().map_or(Ok(()), |header| wipe_signatures(header))?;
    let device = storage.device();
    match allocation {
        Allocation::Fill if device.size() > 0 => {
            stream::fill_randomly(device, 0..device.size(), progress)
        }
        _ => wipe_signatures(device),
    }
}

/// Formats the volume and an empty filesystem, in space that is there.
fn format(
    storage: &Storage,
    passphrase: &Passphrase,
    options: &CreateOptions,
    recipe: &Recipe,
    contents: Option<Contents>,
    progress: OnProgress<'_>,
) -> Result<Payload> {
    let payload = recipe.format(storage, passphrase, progress)?;
    if let Some(filesystem) = options.filesystem {
        Stage::Formatting.announce(progress);
        let mut formatting = recipe::formatting(options, contents);
        if options.source_date_epoch.is_some() {
            formatting.uuid = payload.volume().info().uuid.as_deref().and_then(related_uuid);
        }
        filesystem.format(payload.device(), &formatting)?;
    }
    payload.volume().flush()?;
    payload.volume().settle()?;
    Ok(payload)
}

/// A UUID that follows from the volume's but differs, since Linux finds devices by either.
fn related_uuid(of_volume: &str) -> Option<[u8; 16]> {
    let mut bytes = uuid::Uuid::try_parse(of_volume).ok()?.into_bytes();
    bytes[..4].iter_mut().for_each(|byte| *byte = !*byte);
    Some(bytes)
}
