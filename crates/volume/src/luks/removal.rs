//! Removing passphrases, while a way in remains.

use sectorlock_block::BlockDevice;

use super::keys::overwrite;
use super::metadata::Slot;
use super::{LuksHeader, OpenedSlots};
use crate::{Error, Result};

impl<D: BlockDevice> LuksHeader<D> {
    /// Removes a passphrase from all of its slots, and overwrites their key material.
    ///
    /// A slot must remain that a person can open in the usual way. One that is unbound or wiped, has the
    /// priority "ignore", or belongs to a TPM, a security key or Clevis does not count.
    ///
    /// # Errors
    /// [`Error::LastKeySlot`], [`Error::LastPassphrase`], [`Error::UntriedKeySlot`] or
    /// [`Error::HeaderChanged`], all with nothing written; or if the device fails.
    pub fn remove_passphrase(&mut self, opened: &OpenedSlots) -> Result<()> {
        let _lock = self.reload_for_edit()?;
        opened.check_complete(&self.metadata)?;
        let indices = opened.indices();
        let is_way_in = |slot: &Slot| {
            !indices.contains(&slot.index)
                && slot.wrapping.is_ok()
                && slot.may_open(&self.device)
                && !slot.is_ignored()
                && !self.metadata.is_machine_held(slot.index)
        };
        if !self.metadata.bound().any(is_way_in) {
            return Err(match self.metadata.bound().count() {
                1 => Error::LastKeySlot(indices[0]),
                _ => Error::LastPassphrase,
            });
        }
        // Backwards, so that after a crash the passphrase still shows that it is there.
        indices.into_iter().rev().try_for_each(|index| self.erase_slot(index))
    }

    /// Removes slot `index`, whose passphrase need not be known, and overwrites its key material.
    /// `remaining` must include another slot.
    ///
    /// # Errors
    /// [`Error::NoSuchKeySlot`], [`Error::LastKeySlot`] or [`Error::NoRemainingKey`], all with
    /// nothing written; or if the device fails.
    pub fn remove_slot(&mut self, index: u32, remaining: &OpenedSlots) -> Result<()> {
        let _lock = self.reload_for_edit()?;
        let removed = self.metadata.slot(index).ok_or(Error::NoSuchKeySlot(index))?;
        if removed.bound && self.metadata.bound().count() == 1 {
            return Err(Error::LastKeySlot(index));
        }
        let remains = |slot: &Slot| {
            slot.index != index && (!slot.is_ignored() || remaining.named == Some(slot.index))
        };
        if !remaining.still_in(&self.metadata).any(remains) {
            return Err(Error::NoRemainingKey(index));
        }
        self.erase_slot(index)
    }

    pub(super) fn erase_slot(&mut self, index: u32) -> Result<()> {
        let area = self.metadata.slot(index).ok_or(Error::NoSuchKeySlot(index))?.area.clone();
        self.table.erase(&self.device, index)?;
        overwrite(&self.device, area)?;
        self.reload()
    }
}
