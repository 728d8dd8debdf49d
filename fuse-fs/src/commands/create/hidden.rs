//! `create --hidden`: a second volume in the free end of a VeraCrypt container.

use std::path::{Path, PathBuf};

use sectorlock_container::volume::{self, Format, Passphrase};
use sectorlock_container::{CreateOptions, Created, Error, OpenOptions, create_hidden};

use crate::failure::{About, Failure, Result};
use crate::flags::make::MakeArgs;
use crate::flags::truecrypt::{NEW_VERACRYPT, factors, named, other_passphrase, show_trial};
use crate::mount::open_when_closed;
use crate::output;
use crate::progress::{with_progress, with_spinner};
use crate::terminal::warn;

#[derive(clap::Args)]
pub(super) struct HiddenArgs {
    /// Add a hidden volume of --size to FILE, which exists, in place of any other. The outer volume
    /// is opened to see that its files are out of the way, unless --force is given without
    /// --outer-key-file
    #[arg(long, visible_alias = "tcrypt-hidden", requires = "size", help_heading = NEW_VERACRYPT)]
    pub(super) hidden: bool,

    /// Take the outer volume's passphrase from a file
    #[arg(long, value_name = "FILE", requires = "hidden", help_heading = NEW_VERACRYPT)]
    outer_key_file: Option<PathBuf>,

    /// The outer volume's PIM; 0 is none [default: as --veracrypt-pim]
    #[arg(long, value_name = "NUMBER", requires = "hidden", help_heading = NEW_VERACRYPT)]
    outer_veracrypt_pim: Option<u32>,

    /// A keyfile of the outer volume; may be repeated
    #[arg(long, value_name = "FILE", requires = "hidden", help_heading = NEW_VERACRYPT)]
    outer_veracrypt_keyfile: Vec<PathBuf>,
}

impl HiddenArgs {
    pub(super) fn create(
        &self,
        file: &Path,
        make: &MakeArgs,
        options: &CreateOptions,
    ) -> Result<(Created, Passphrase)> {
        if !make.is_veracrypt() {
            return Err(
                Failure::usage("only VeraCrypt has hidden volumes").hint("add --type veracrypt")
            );
        }
        output::refuse_as_key(file, &make.key_files())?;
        let pim = self.outer_veracrypt_pim.or(make.veracrypt.new_veracrypt_pim);
        let outer = volume::OpenOptions::new()
            .with_format(Format::VeraCrypt)
            .with_trial_observer(show_trial);
        let outer = outer.with_truecrypt(factors(pim, &self.outer_veracrypt_keyfile)?);
        let storage = open_when_closed(file, &OpenOptions::new().with_volume(outer)).about(file)?;

        warn("if it has a hidden volume already, which cannot be seen, that one will be lost");
        let is_checked = self.outer_key_file.is_some() || !make.force;
        let ask = || {
            other_passphrase(self.outer_key_file.as_deref(), "outer", file).map_err(|failure| {
                failure.hint("the outer volume's passphrase comes first, or from --outer-key-file")
            })
        };
        let outer_passphrase = is_checked.then(ask).transpose()?;
        let unlock = |passphrase: Passphrase| {
            with_spinner("opening the outer volume", || storage.unlock(&passphrase.into()))
                .map_err(|error| Failure::from(error).about(named("outer", file)))
        };
        let outer = outer_passphrase.clone().map(unlock).transpose()?;

        let passphrase = make.passphrase(Path::new(&named("hidden", file)))?;
        if outer_passphrase.as_ref() == Some(&passphrase) {
            return Err(Failure::usage("the hidden volume needs a passphrase of its own"));
        }
        let created = with_progress(|progress| {
            create_hidden(&storage, outer.as_ref(), &passphrase, options, progress)
        });
        let created = created.map_err(|error| match error {
            Error::File { .. } => Failure::from(error).hint(
                "the hidden volume is unfinished: make it again, if need be with a larger --size",
            ),
            other => other.into(),
        });
        Ok((created.about(file)?, passphrase))
    }
}
