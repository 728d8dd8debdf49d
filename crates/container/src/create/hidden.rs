//! A hidden volume, in the free end of a VeraCrypt container.

use sectorlock_fat::Fat;

use super::recipe::formatting;
use super::{Allocation, CreateOptions, Created, Recipe, build};
use crate::volume::{self, Passphrase};
use crate::{CopyReport, Error, OnProgress, Payload, Result, Storage};

/// Adds a hidden volume, of the size that the options give, to the VeraCrypt container in `storage`.
/// It replaces any other hidden volume, since nothing shows that there is one.
///
/// `outer` is that container, unlocked, so that its files can be seen to be out of the way. Without
/// it, whatever they have at the end is lost.
///
/// # Errors
/// [`Error::InvalidInput`] if there is too little room, or the outer volume holds no FAT or exFAT
/// to tell how much; or options that cannot be met. Those change nothing. A source that turns out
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
    // The space is there, and is not ours to fill.
    let options = options.clone().with_allocation(Allocation::Sparse);
    let payload = build(storage, passphrase, &options, &recipe, contents, progress)?;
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
