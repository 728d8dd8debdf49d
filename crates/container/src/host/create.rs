use std::path::Path;

use super::Source;
use super::target::Target;
use crate::create::{Contents, Image, Recipe, build};
use crate::volume::{Passphrase, Warning};
use crate::{CopyReport, CreateOptions, Created, OnProgress, Result};

/// Makes a container file of mode 0600. It appears whole and durable, or not at all, and a file
/// that it overwrites stays as it was until then. A block device is overwritten in place.
///
/// # Errors
/// [`Exists`](crate::Error::Exists) or [`InUse`](crate::Error::InUse);
/// [`TooSmall`](crate::Error::TooSmall) or other options that cannot be met; a source that cannot
/// be read or does not fit; or a full or failing host.
pub fn create(
    path: impl AsRef<Path>,
    passphrase: &Passphrase,
    options: &CreateOptions,
    progress: OnProgress<'_>,
) -> Result<Created> {
    let target = Target::claim(path.as_ref(), options)?;
    let source = Source::measure(options, target.identities())?;
    let contents = source.as_ref().map(Source::contents);
    let recipe = Recipe::for_files(options, target.fixed_size(), contents, target.is_detached())?;
    if target.fixed_size().is_some() {
        recipe.require_room(contents)?;
    }
    let payload = build(&target.storage(), passphrase, options, &recipe, contents, progress)?;
    let copied = match source {
        Some(source) => source.copy_into(&payload, progress)?,
        None => CopyReport::default(),
    };
    target.commit(progress)?;
    Ok(Created { payload, copied })
}

impl CreateOptions {
    /// Makes the quick refusals of [`create`], to spare a person typing a passphrase for nothing.
    /// Gives what they should be warned of, such as a weak cipher.
    ///
    /// # Errors
    /// As `create`, short of reading the source or reserving space.
    pub fn check(&self, path: impl AsRef<Path>) -> Result<Vec<Warning>> {
        let target = Target::claim(path.as_ref(), self)?;
        let opened = self.source.as_deref().map(Source::open_folder).transpose()?;
        let contents = opened.map(|_| Contents::default());
        let recipe = Recipe::for_files(self, target.fixed_size(), contents, target.is_detached())?;
        Ok(recipe.plan.warnings)
    }

    /// As [`check`](Self::check), for [`encrypt`](crate::encrypt) and
    /// [`convert`](crate::Payload::convert).
    ///
    /// # Errors
    /// As theirs, short of looking at the image.
    pub fn check_image(&self, path: impl AsRef<Path>) -> Result<Vec<Warning>> {
        let target = Target::claim(path.as_ref(), self)?;
        let recipe =
            Recipe::for_image(self, target.fixed_size(), Image::UNKNOWN, target.is_detached())?;
        Ok(recipe.plan.warnings)
    }
}
