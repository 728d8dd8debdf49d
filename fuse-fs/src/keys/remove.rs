//! `key remove`.

use super::slots::{Proof, STILL_OPEN, Slots, for_key_slots, listed, warn_of_untried};
use crate::failure::{About, Failure, Result};
use crate::open::Opening;
use crate::terminal::{advise, note};

/// Remove a passphrase from every key slot that it opens, unless it is the last
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  sectorlock key remove vault.img
  sectorlock key remove vault.img --kill-slot 2")]
#[command(mut_args(for_key_slots), mut_arg("hash", |arg| arg.hide(true)))]
pub(crate) struct Remove {
    /// Remove this slot instead, with the passphrase of a slot that remains
    #[arg(long, value_name = "NUMBER")]
    kill_slot: Option<u32>,
}

impl Remove {
    pub(crate) fn run(self, open: &Opening) -> Result<()> {
        let file = open.file();
        let mut slots = Slots::open(open)?;
        let Proof::Passphrase(opened) = slots.prove(open)? else {
            return Err(Failure::usage(
                "a volume key or a key backup does not show that a passphrase remains",
            )
            .hint(
                "give --kill-slot and a passphrase that remains; `sectorlock key add` makes one",
            ));
        };
        let indices = opened.indices();
        let Some(slot) = self.kill_slot else {
            slots.header.remove_passphrase(&opened).about(file)?;
            warn_of_untried(&opened);
            advise(format_args!("Removed the passphrase in {}. {STILL_OPEN}", listed(&indices)));
            return Ok(());
        };
        slots.header.remove_slot(slot, &opened).about(file)?;
        advise(format_args!("Removed the passphrase in key slot {slot}. {STILL_OPEN}"));
        if indices.contains(&slot) {
            let others = Vec::from_iter(indices.into_iter().filter(|&other| other != slot));
            note(format_args!("The same passphrase still opens {}.", listed(&others)));
        }
        Ok(())
    }
}
