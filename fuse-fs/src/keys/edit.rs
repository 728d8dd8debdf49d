//! `key add` and `key change`.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use sectorlock_container::volume::{KdfOptions, Passphrase};

use super::slots::{Proof, STILL_OPEN, Slots, for_key_slots, warn_of_untried};
use crate::failure::{About, Failure, Result};
use crate::flags::kdf::KdfArgs;
use crate::flags::open::OpenArgs;
use crate::progress::with_spinner;
use crate::terminal::{advise, note};
use crate::{output, passphrase};

const DERIVING: &str = "deriving the new key";

#[derive(clap::Args)]
struct NewKeyArgs {
    /// Take the new passphrase from a file, to its last byte; - is all of standard input
    #[arg(long, visible_alias = "new-keyfile", value_name = "FILE")]
    new_key_file: Option<PathBuf>,

    #[command(flatten)]
    kdf: KdfArgs,
}

impl NewKeyArgs {
    fn refuse_header_as_key(&self, open: &OpenArgs) -> Result<()> {
        let files = [Some(open.file()), open.target.header.as_deref()];
        let key_file = self.new_key_file.as_deref();
        files
            .into_iter()
            .flatten()
            .try_for_each(|file| output::refuse_as_key(file, key_file.as_slice()))
    }
}

/// Add a passphrase, a key file or a recovery key in a free key slot
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sectorlock key add vault.img
  sectorlock key add vault.img --recovery
  sectorlock key add vault.img --key-backup vault.xml --wrap-key-file wrap.key")]
#[command(mut_args(for_key_slots))]
#[command(mut_arg("key_slot", |arg| {
    arg.help("The slot for the new key; beside --new-key-slot, the only slot to try")
}))]
pub(crate) struct Add {
    /// Make a random recovery key and print it, once
    #[arg(long, conflicts_with = "new_key_file")]
    recovery: bool,

    /// The slot for the new key [default: the first that is free]
    #[arg(long, value_name = "NUMBER")]
    new_key_slot: Option<u32>,

    #[command(flatten)]
    new: NewKeyArgs,

    #[command(flatten)]
    open: OpenArgs,
}

impl Add {
    pub(crate) fn run(mut self) -> Result<()> {
        let wanted = self.new_key_slot.or_else(|| self.open.key_slot.take());
        let hash = self.open.layout.hash.take();
        let kdf = match (self.recovery && !self.new.kdf.is_given(), hash.as_deref()) {
            // Slowing down the guessing of 256 random bits gains nothing.
            (true, None) => KdfOptions::minimal(),
            (true, Some(hash)) => KdfOptions::minimal().with_hash(hash),
            (false, hash) => self.new.kdf.options(hash),
        };
        let file = self.open.file();
        let stream = self.recovery.then(|| output::stream(&self.open.inputs())).transpose()?;
        self.new.refuse_header_as_key(&self.open)?;
        let mut slots = Slots::open(&self.open)?;
        slots.header.check_add_key(wanted, &kdf).about(file)?;
        let key = slots.unlock(&self.open)?.key;
        let new = if self.recovery {
            Passphrase::recovery()?
        } else {
            passphrase::read_new(self.new.new_key_file.as_deref(), file)?
        };
        let added = with_spinner(DERIVING, || slots.header.add_key(&key, &new, wanted, &kdf));
        let slot = added.about(file)?;
        let Some(stream) = stream else {
            advise(format_args!("Added key slot {slot}."));
            return Ok(());
        };
        if let Err(failure) = print_secret(stream, &new) {
            let added = slots.header.find_slots(&new, Some(slot));
            added.and_then(|added| slots.header.remove_passphrase(&added)).about(file)?;
            return Err(failure.about("standard output").hint("no recovery key was added"));
        }
        note(format_args!(
            "That is the recovery key, in key slot {slot}. It is not shown again, so keep it \
             somewhere safe. Type it, dashes included, in place of the passphrase."
        ));
        Ok(())
    }
}

/// Only a terminal gets a newline, so that redirected output is a working key file.
fn print_secret(mut output: File, secret: &Passphrase) -> Result<()> {
    output.write_all(secret.expose())?;
    if output.is_terminal() {
        output.write_all(b"\n")?;
    } else if output.metadata()?.is_file() {
        // The key slot is durable already, and this file may hold the only copy of its key.
        output.sync_all()?;
    }
    Ok(())
}

/// Replace a passphrase wherever it is used, or set a new one with the recovery key
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sectorlock key change vault.img
  sectorlock key change vault.img --key-file old.key --new-key-file new.key")]
#[command(mut_args(for_key_slots))]
pub(crate) struct Change {
    #[command(flatten)]
    new: NewKeyArgs,

    #[command(flatten)]
    open: OpenArgs,
}

impl Change {
    pub(crate) fn run(mut self) -> Result<()> {
        let kdf = self.new.kdf.options(self.open.layout.hash.take().as_deref());
        let file = self.open.file();
        self.new.refuse_header_as_key(&self.open)?;
        let mut slots = Slots::open(&self.open)?;
        slots.header.check_change_key(&kdf).about(file)?;
        let read_new = || passphrase::read_new(self.new.new_key_file.as_deref(), file);
        let (changed, keeps_recovery_key) = match slots.prove(&self.open)? {
            Proof::Passphrase(old) => {
                slots.header.check_change_passphrase(&old, &kdf).about(file)?;
                let new = read_new()?;
                let change = || slots.header.change_passphrase(&old, &new, &kdf);
                let changed = with_spinner(DERIVING, change);
                (changed.inspect(|_| warn_of_untried(&old)), old.is_recovery_key())
            }
            Proof::VolumeKey(key) => {
                let old = self.open.key_slot.ok_or_else(|| {
                    Failure::usage("a volume key or a key backup belongs to no key slot")
                        .hint("name the slot with --key-slot; `sectorlock key list` shows them")
                })?;
                let (new, is_kept) = (read_new()?, slots.header.info().is_recovery_slot(old));
                (with_spinner(DERIVING, || slots.header.change_key(&key, &new, old, &kdf)), is_kept)
            }
        };
        let slot = changed.about(file)?;
        if keeps_recovery_key {
            note(format_args!(
                "The new passphrase is in key slot {slot}. The recovery key and all other \
                 passphrases still work; `sectorlock key remove --kill-slot` removes a forgotten one."
            ));
        } else {
            advise(format_args!("The new passphrase is in key slot {slot}. {STILL_OPEN}"));
        }
        Ok(())
    }
}
