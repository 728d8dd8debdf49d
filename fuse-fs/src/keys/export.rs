//! `key export`: the volume's key as an IEEE 1619 key backup.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sectorlock_container::keys::backup::{KeyBackup, WrapAlgorithm, WrapKey};
use sectorlock_container::keys::{check_export, export};
use sectorlock_container::{Access, NewFile, OpenOptions};

use super::backup::read_wrap_key;
use crate::failure::{About, Failure, Result};
use crate::flags::open::OpenArgs;
use crate::terminal::{note, shown};
use crate::unlock::has_encrypted_header;
use crate::{output, stdio};

/// Write the volume's key to an IEEE 1619 key backup, which opens it without passphrase or header
#[derive(clap::Args)]
#[command(after_help = "Examples:
  head -c 32 /dev/urandom > wrap.key
  sectorlock key export vault.img --output vault.xml --wrap-key-file wrap.key")]
#[command(mut_arg("wrap_key_file", |arg| {
    arg.help("Wrap the key with the 32 bytes in this file").help_heading(None).display_order(1)
}))]
pub(crate) struct Export {
    /// The backup to write; - is standard output
    #[arg(long, value_name = "XML")]
    output: PathBuf,

    /// Write the key in the clear
    #[arg(long, conflicts_with_all = ["wrap_algorithm", "wrap_key_name"])]
    no_wrap: bool,

    /// How to wrap the key; every IEEE 1619 reader knows the default
    #[arg(long, value_name = "NAME", default_value_t, value_parser = algorithms())]
    wrap_algorithm: WrapAlgorithm,

    /// A name for the wrap key, to help you find it again [default: WrapKey]
    #[arg(long, value_name = "TEXT")]
    wrap_key_name: Option<String>,

    /// A description, which anyone can read [default: the volume's type and UUID]
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,

    /// Replace the backup if it exists
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    open: OpenArgs,
}

fn algorithms() -> impl TypedValueParser<Value = WrapAlgorithm> {
    let names = WrapAlgorithm::ALL.iter().map(|algorithm| algorithm.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

impl Export {
    pub(crate) fn run(mut self) -> Result<()> {
        let wrap_key = self.wrap_key()?;
        let file = self.new_file()?;
        self.open.backup.wraps_output = wrap_key.is_some();
        // From here on, the flag means only what it means to every command that opens a container.
        if self.open.backup.key_backup.is_none() {
            self.open.backup.wrap_key_file = None;
        }

        let mut backup = self.backup()?;
        if let Some(comment) = &self.comment {
            backup = backup.with_comment(comment)?;
        }
        if let Some(wrap_key) = &wrap_key {
            backup = backup.wrapped(wrap_key, self.wrap_algorithm)?;
        }
        match file {
            Some(file) => {
                backup.write_to(file.file()).about(&self.output)?;
                file.commit()?;
            }
            None => backup.write_to(output::stream(&self.open.inputs())?)?,
        }
        self.explain(&backup);
        Ok(())
    }

    fn wrap_key(&self) -> Result<Option<WrapKey>> {
        let opens_from_backup = self.open.backup.key_backup.is_some();
        match (&self.open.backup.wrap_key_file, self.no_wrap) {
            (None, false) => Err(Failure::usage("say how the key is to be protected").hint(
                "give --wrap-key-file with 32 random bytes (`head -c 32 /dev/urandom`), \
                 or --no-wrap to write the key in the clear",
            )),
            (Some(_), true) if !opens_from_backup => {
                Err(Failure::usage("--no-wrap and --wrap-key-file contradict each other"))
            }
            (_, true) => Ok(None),
            (Some(path), false) => Ok(Some(match &self.wrap_key_name {
                Some(name) => read_wrap_key(path)?.with_name(name)?,
                None => read_wrap_key(path)?,
            })),
        }
    }

    fn new_file(&self) -> Result<Option<NewFile>> {
        if stdio::is_dash(&self.output) {
            return Ok(None);
        }
        output::prepare(&self.output, &self.open.inputs())?;
        output::new_file(&self.output, self.force).map(Some)
    }

    fn backup(&self) -> Result<KeyBackup> {
        let file = self.open.file();
        let storage = self.open.storage(OpenOptions::new().with_access(Access::Inspect))?;
        // Refuses before the prompt, if there is one and the header can be read without it.
        if self.open.backup.key_backup.is_none() && !has_encrypted_header(&storage) {
            check_export(&storage.info().about(file)?).about(file)?;
        }
        export(&self.open.gather_for(storage)?.unlock_key()?).about(file)
    }

    fn explain(&self, backup: &KeyBackup) {
        let partner = if self.no_wrap { "" } else { " and its wrap key" };
        note(format_args!(
            "Whoever has this backup{partner} can open {}. Changing a passphrase does not revoke \
             it: only a copy under a new key (`sectorlock convert`) does.",
            shown(self.open.file())
        ));
        let (step, offset) = (backup.scope().tweak_step(), backup.payload_offset().unwrap_or(0));
        let facts: Vec<_> = [
            (offset != 0).then(|| format!("the payload offset is {offset} bytes")),
            (step != 1).then(|| format!("the tweak steps by {step} from one sector to the next")),
        ]
        .into_iter()
        .flatten()
        .collect();
        if !facts.is_empty() {
            note(format_args!(
                "A plain IEEE 1619 reader must be told that {}. The standard has no field for \
                 that, so it is recorded in the comment fields.",
                facts.join(", and that ")
            ));
        }
    }
}
