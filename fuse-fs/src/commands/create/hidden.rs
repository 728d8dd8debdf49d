//! `create --hidden`: a second volume in the free end of a VeraCrypt container.

use std::path::{Path, PathBuf};

use sectorlock_container::volume::{self, Credential, Format, Passphrase};
use sectorlock_container::{CreateOptions, Created, Error, OpenOptions, create_hidden};

use super::Create;
use crate::control::open_when_closed;
use crate::failure::{About, Failure, Result};
use crate::flags::truecrypt::{NEW_VERACRYPT, factors, named, show_trial};
use crate::output;
use crate::passphrase::{can_prompt, yes_or_no};
use crate::progress::with_progress;
use crate::terminal::{shown, warn};
use crate::unlock::{Gathered, TRIES};

#[derive(clap::Args)]
pub(super) struct HiddenArgs {
    /// Add a hidden volume of --size to FILE, which exists, in place of any other. The outer volume
    /// is opened to see that its files are out of the way, unless a script gives --force without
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

impl Create {
    pub(super) fn create_hidden(&self, options: &CreateOptions) -> Result<(Created, Passphrase)> {
        let Self { file, make, hiding, .. } = self;
        if !make.is_veracrypt() {
            return Err(
                Failure::usage("only VeraCrypt has hidden volumes").hint("add --type veracrypt")
            );
        }
        output::refuse_as_key(file, &make.key_files())?;
        let pim = hiding.outer_veracrypt_pim.or(make.veracrypt.new_veracrypt_pim);
        let outer = volume::OpenOptions::new()
            .with_format(Format::VeraCrypt)
            .with_trial_observer(show_trial);
        let outer = outer.with_truecrypt(factors(pim, &hiding.outer_veracrypt_keyfile)?);
        let opening = OpenOptions::new().with_volume(outer).with_locks(!self.locks.disable_locks);
        let storage = open_when_closed(file, &opening).about(file)?;

        let key_file = hiding.outer_key_file.as_deref();
        let open_outer = || {
            let name = named("outer", file);
            let gathered = Gathered::read(storage.clone(), key_file, name.as_ref(), TRIES);
            let gathered = gathered.map_err(|failure| {
                failure.hint("the outer volume's passphrase comes first, or from --outer-key-file")
            })?;
            gathered.attempt(|credential| {
                storage.unlock(credential).map(|payload| (payload, credential.clone()))
            })
        };
        let is_checked = key_file.is_some() || !make.force || can_prompt();
        let (outer, outer_key) = is_checked.then(open_outer).transpose()?.unzip();
        confirm(file, make.force)?;

        let passphrase = make.passphrase(Path::new(&named("hidden", file)))?;
        if matches!(outer_key, Some(Credential::Passphrase(outer)) if outer == passphrase) {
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

fn confirm(file: &Path, force: bool) -> Result<()> {
    let question = format!("Any hidden volume in {} will be lost. Go on?", shown(file));
    match if force { None } else { yes_or_no(&question)? } {
        Some(true) => {}
        Some(false) => return Err(Failure::usage("not confirmed, so nothing was changed")),
        None => {
            warn("if it has a hidden volume already, which cannot be seen, that one will be lost")
        }
    }
    Ok(())
}
