//! `key add`, `key change` and `key remove`.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Arg;
use sectorlock_container::block::BlockDevice;
use sectorlock_container::volume::{self, KdfOptions, LuksHeader, Passphrase, Unlocked};
use sectorlock_container::{OpenOptions, Storage};

use crate::failure::{About, Failure, Result};
use crate::flags::integrity::AUTHENTICATED;
use crate::flags::kdf::KdfArgs;
use crate::flags::open::OpenArgs;
use crate::progress::with_spinner;
use crate::terminal::{advise, note, warn};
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
            slots.header.remove_key(slot).about(file)?;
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
    }
    Ok(())
}

/// Replace a passphrase with a new one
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
        let unlocked = slots.unlock(&self.open)?;
        let old = opened_slot(&unlocked, &self.open)?;
        let new = passphrase::read_new(self.new.new_key_file.as_deref(), file)?;
        let change = || slots.header.change_key(&unlocked.key, &new, old, &kdf);
        let slot = with_spinner(DERIVING, change).about(file)?;
        advise(format_args!("The new passphrase is in key slot {slot}. {STILL_OPEN}"));
        Ok(())
    }
}

const STILL_OPEN: &str =
    "Earlier copies of the container or its header still open with the old one.";

/// Remove the key slot that a passphrase opens, unless it is the last
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sectorlock key remove vault.img
  sectorlock key remove vault.img --kill-slot 2")]
#[command(mut_args(for_key_slots), mut_arg("hash", |arg| arg.hide(true)))]
pub(crate) struct Remove {
    /// Remove this slot instead, with the passphrase of any slot
    #[arg(long, value_name = "NUMBER")]
    kill_slot: Option<u32>,

    #[command(flatten)]
    open: OpenArgs,
}

impl Remove {
    pub(crate) fn run(self) -> Result<()> {
        let mut slots = Slots::open(&self.open)?;
        let unlocked = slots.unlock(&self.open)?;
        let slot = self.kill_slot.map_or_else(|| opened_slot(&unlocked, &self.open), Ok)?;
        slots.header.remove_key(slot).about(self.open.file())?;
        advise(format_args!("Removed the passphrase in key slot {slot}. {STILL_OPEN}"));
        Ok(())
    }
}

/// A LUKS header, locked for writing.
struct Slots {
    storage: Storage,
    header: LuksHeader<Arc<dyn BlockDevice>>,
}

impl Slots {
    fn open(open: &OpenArgs) -> Result<Self> {
        if open.layout.is_plain() {
            return Err(Failure::usage("a plain volume has no key slots")
                .hint("`sectorlock convert` copies it into a container that has them"));
        }
        let storage = open.storage(OpenOptions::new().with_header_edits(true))?;
        let header = LuksHeader::read(storage.header_device().clone()).map_err(|error| {
            let is_lost = error.kind() == volume::ErrorKind::Unrecognised;
            match Failure::from(error) {
                failure if is_lost && open.backup.key_backup.is_some() => failure.hint(
                    "key slots need a header: bring it back with `sectorlock header restore`, or \
                     copy the data to a new container with `sectorlock convert --key-backup`",
                ),
                failure => failure,
            }
        });
        let header = header.about(open.file())?;
        header.info().warnings.iter().for_each(warn);
        Ok(Self { storage, header })
    }

    fn unlock(&self, open: &OpenArgs) -> Result<Unlocked> {
        let gathered = open.gather_for(self.storage.clone())?;
        gathered.attempt(|credential| self.header.unlock(credential, open.key_slot))
    }
}

fn opened_slot(unlocked: &Unlocked, open: &OpenArgs) -> Result<u32> {
    unlocked.key_slot.or(open.key_slot).ok_or_else(|| {
        Failure::usage("a volume key or a key backup belongs to no key slot")
            .hint("name the slot with --key-slot; `sectorlock key list` shows them")
    })
}

/// Only LUKS has key slots, so the flags of other types are hidden, and `--hash` is the KDF's.
fn for_key_slots(arg: Arg) -> Arg {
    if arg.get_id() == "hash" {
        arg.help("The hash for PBKDF2 and the key slot [default: sha256]").help_heading(None)
    } else if arg
        .get_help_heading()
        .is_some_and(|heading| heading.contains("--type") || heading == AUTHENTICATED)
    {
        arg.hide(true)
    } else {
        arg
    }
}
