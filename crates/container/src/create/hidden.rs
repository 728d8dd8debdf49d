//! A hidden volume, in the free end of a VeraCrypt container.

use sectorlock_fat::Fat;

use super::recipe::formatting;
use super::{CreateOptions, Created, Recipe, format};
use crate::volume::{self, Passphrase, Signature};
use crate::{Access, CopyReport, Error, OnProgress, Payload, Result, Storage};

/// Adds a hidden volume, of the size that the options give, to the VeraCrypt container in `storage`.
/// It replaces any hidden volume that has another passphrase, since nothing shows that one. The
/// file keeps its modification time.
///
/// `outer` is that container, unlocked, so that its files can be seen to be out of the way. Without
/// it, whatever they have at the end is lost.
///
/// # Errors
/// [`Error::InvalidInput`] if there is too little room, or the outer volume holds no FAT or exFAT
/// to tell how much; [`Error::HiddenVolumeExists`] unless the options overwrite; or options that
/// cannot be met. Those change nothing. A source that turns out
/// not to fit leaves an unfinished hidden volume.
pub fn create_hidden(
    storage: &Storage,
    outer: Option<&Payload>,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Created> {
    if let Ok(info) = volume::OpenOptions::new().info(storage.device()) {
        return Err(Error::invalid(format!("this is a {} volume, not VeraCrypt", info.format)));
    }
    if let Some(found) = Signature::find(storage.device()) {
        return Err(Error::invalid(format!("this looks like {}, not VeraCrypt", found.name)));
    }
    storage.require_unclaimed(Access::ReadOnly)?;
    if options.header.is_some() {
        return Err(Error::invalid("a VeraCrypt volume has no detached header"));
    }
    let size = options.size.ok_or_else(|| Error::invalid("a hidden volume needs a size"))?;
    #[cfg(unix)]
    let source = crate::host::Source::measure(options, storage.identities())?;
    #[cfg(unix)]
    let contents = source.as_ref().map(crate::host::Source::contents);
    #[cfg(not(unix))]
    let contents = None;

    let formatting = formatting(options, contents);
    let minimum = options.filesystem.map_or(0, |filesystem| filesystem.minimum_size(&formatting));
    if size < minimum {
        return Err(Error::TooSmall { size, minimum });
    }
    let volume = options.volume.clone().with_hidden_size(size);
    let recipe = Recipe { plan: volume.plan(storage.device().size())?, volume };
    recipe.require_room(contents)?;
    if let Some(outer) = outer {
        let end = recipe.plan.payload_offset + recipe.plan.payload_size;
        let room = end.saturating_sub(used_end(outer)?);
        if room < recipe.plan.payload_size {
            return Err(Error::invalid(format!(
                "the outer volume's files leave room for a hidden volume of {room} bytes at most"
            )));
        }
    }
    let opens = |hidden| {
        let opening = recipe.volume.search_options(hidden);
        opening.unlock(storage.device(), &passphrase.clone().into()).is_ok()
    };
    // The outer header is tried first, so the hidden volume would never open in VeraCrypt.
    if outer.is_none() && opens(false) {
        return Err(Error::invalid("the hidden volume needs a passphrase of its own"));
    }
    if !options.overwrite && opens(true) {
        return Err(Error::HiddenVolumeExists);
    }
    storage.keep_modification_time()?;
    let payload = format(storage, passphrase, options, &recipe, contents, progress)?;
    let copied = CopyReport::default();
    #[cfg(unix)]
    let copied = source.map_or(Ok(copied), |source| source.copy_into(&payload, progress))?;
    Ok(Created { payload, copied })
}

/// Where in the container the outer volume's last file ends.
fn used_end(outer: &Payload) -> Result<u64> {
    outer.require_idle()?;
    let reading = sectorlock_fat::OpenOptions::new().with_read_only(true);
    let end = Fat::open(outer.device(), &reading).and_then(|fat| fat.used_end());
    let end = end.map_err(|error| {
        Error::invalid(format!("the outer volume's free space cannot be told: {error}"))
    })?;
    Ok(outer.volume().info().payload_offset + end)
}
