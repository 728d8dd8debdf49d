//! Adding, changing and removing passphrases.
//!
//! New material goes to unused space and is flushed before the table names it. Old material is
//! overwritten only once the table has forgotten it, so no listed slot is ever dead, and the count
//! that protects the last one can be trusted.

use std::ops::Range;

use sectorlock_block::{BlockDevice, check_write};

use super::metadata::Metadata;
use super::wrapping::{SALT_LENGTH, STRIPES, Wrapping};
use super::{LuksHeader, NewSlot, Table, check_slot_index, load, pieces, slot_count};
use crate::hash::Hash;
use crate::secret::{fill_random, random_array};
use crate::{
    CipherSpec, Error, Format, Kdf, KdfAlgorithm, KdfOptions, Passphrase, Result, VolumeKey,
};

/// Where a new passphrase goes.
#[derive(Clone, Copy)]
enum Target {
    Add(Option<u32>),
    Replace(u32),
}

impl<D: BlockDevice> LuksHeader<D> {
    /// Makes the refusals of [`add_key`](Self::add_key) that need no secret. Call it before asking
    /// for one.
    ///
    /// # Errors
    /// Bad options, a slot in use, no room for another key, or a volume with requirements.
    pub fn check_add_key(&self, index: Option<u32>, kdf: &KdfOptions) -> Result<()> {
        self.check_target(Target::Add(index), self.metadata.key_length.unwrap_or(64), kdf)
    }

    /// The same for [`change_key`](Self::change_key), whichever slot the secret turns out to open.
    ///
    /// # Errors
    /// As [`check_add_key`](Self::check_add_key).
    pub fn check_change_key(&self, kdf: &KdfOptions) -> Result<()> {
        let bound = self.metadata.slots.iter().find(|slot| slot.bound);
        let target = bound.map_or(Target::Add(None), |slot| Target::Replace(slot.index));
        self.check_target(target, self.metadata.key_length.unwrap_or(64), kdf)
    }

    /// Adds a passphrase in slot `index`, or in the first free one, and gives the slot.
    ///
    /// # Errors
    /// As [`check_add_key`](Self::check_add_key), [`Error::WrongVolumeKey`] or
    /// [`Error::NotEnoughMemory`], all with nothing written; or if the device fails.
    pub fn add_key(
        &mut self,
        key: &VolumeKey,
        new: &Passphrase,
        index: Option<u32>,
        kdf: &KdfOptions,
    ) -> Result<u32> {
        self.put_key(key, new, Target::Add(index), kdf)
    }

    /// Replaces the passphrase of slot `index`, and gives the slot that holds the new one. That is
    /// the same slot in LUKS2, and a spare one in LUKS1.
    ///
    /// # Errors
    /// As [`add_key`](Self::add_key), and [`Error::NoSuchKeySlot`]. With no spare room the change
    /// is refused, where cryptsetup would overwrite the only copy.
    pub fn change_key(
        &mut self,
        key: &VolumeKey,
        new: &Passphrase,
        index: u32,
        kdf: &KdfOptions,
    ) -> Result<u32> {
        self.put_key(key, new, Target::Replace(index), kdf)
    }

    /// Removes slot `index`, and overwrites its key material. It asks for no proof of a right to.
    ///
    /// # Errors
    /// [`Error::NoSuchKeySlot`], [`Error::LastKeySlot`], a volume with requirements, or if the
    /// device fails.
    pub fn remove_key(&mut self, index: u32) -> Result<()> {
        self.reload()?;
        self.metadata.check_requirements()?;
        let slot = self.metadata.slot(index).ok_or(Error::NoSuchKeySlot(index))?;
        let mut others = self.metadata.slots.iter().filter(|other| other.index != index);
        if slot.bound && !others.any(|other| other.bound && other.wrapping.is_ok()) {
            return Err(Error::LastKeySlot(index));
        }
        let area = slot.area.clone();
        self.table.erase(&self.device, index)?;
        overwrite(&self.device, area)?;
        self.reload()
    }

    fn put_key(
        &mut self,
        key: &VolumeKey,
        passphrase: &Passphrase,
        target: Target,
        kdf: &KdfOptions,
    ) -> Result<u32> {
        self.reload()?;
        check_write(&self.device, 0, 0)?;
        self.check_target(target, key.len(), kdf)?;
        self.metadata.check_key(key)?;
        let wrapping = new_wrapping(&self.metadata, key.len(), kdf)?;
        let material = wrapping.wrap(key, passphrase)?;

        // That took seconds, in which another program may have changed the header.
        let digest = self.metadata.digest.clone().map(|digest| digest.value);
        self.reload()?;
        self.metadata.check_requirements()?;
        if self.metadata.digest.as_ref().map(|digest| &digest.value) != digest.as_ref() {
            return Err(Error::WrongVolumeKey);
        }
        let index = self.index_for(target)?;
        let area = self.table.place(&self.metadata, index, &wrapping)?;
        let slot = NewSlot { index, area, wrapping: &wrapping };
        write_slot(&self.device, &mut *self.table, &slot, &material)?;

        if let Target::Replace(old) = target {
            if old != index {
                self.table.erase(&self.device, old)?;
            }
            overwrite(&self.device, self.metadata.bound_slot(old)?.area.clone())?;
        }
        self.reload().map(|()| index)
    }

    fn check_target(&self, target: Target, key_length: usize, kdf: &KdfOptions) -> Result<()> {
        self.metadata.check_requirements()?;
        // The costs are not known yet, so stand in for them with the longest to write.
        let longest = |hash: Hash, _| match kdf.validate(self.format())? {
            KdfAlgorithm::Pbkdf2 => Ok(Kdf::pbkdf2(hash.name(), u32::MAX)),
            argon2 => Ok(Kdf::argon2(argon2, u32::MAX, u32::MAX, 4)),
        };
        let wrapping = wrapping_with(&self.metadata, key_length, kdf, longest)?;
        self.table.place(&self.metadata, self.index_for(target)?, &wrapping).map(drop)
    }

    fn index_for(&self, target: Target) -> Result<u32> {
        let is_free = |&index: &u32| self.metadata.slot(index).is_none();
        let spare = || {
            let full = Error::NoRoomForKey("every key slot is in use: remove one first".into());
            (0..slot_count(self.format())).find(is_free).ok_or(full)
        };
        match target {
            Target::Add(None) => spare(),
            Target::Add(Some(index)) => {
                check_slot_index(self.format(), index)?;
                Some(index).filter(is_free).ok_or(Error::KeySlotInUse(index))
            }
            Target::Replace(index) => {
                self.metadata.bound_slot(index)?;
                // A LUKS1 slot has one fixed area.
                if self.format() == Format::Luks1 { spare() } else { Ok(index) }
            }
        }
    }

    fn reload(&mut self) -> Result<()> {
        (self.table, self.metadata) = load(&self.device)?;
        Ok(())
    }
}

/// The recipe for a new slot, with its costs timed if `options` ask for that.
pub(super) fn new_wrapping(
    metadata: &Metadata,
    key_length: usize,
    options: &KdfOptions,
) -> Result<Wrapping> {
    let settle = |hash, length| options.settle(metadata.format, hash, length);
    wrapping_with(metadata, key_length, options, settle)
}

fn wrapping_with(
    metadata: &Metadata,
    key_length: usize,
    options: &KdfOptions,
    kdf: impl FnOnce(Hash, usize) -> Result<Kdf>,
) -> Result<Wrapping> {
    let luks1 = metadata.format == Format::Luks1;
    let hash = match metadata.digest.as_ref().and_then(|digest| digest.kdf.hash.as_deref()) {
        Some(name) if luks1 => name.parse()?,
        _ => options.hash_or_default()?,
    };
    if options.chosen_hash()?.is_some_and(|chosen| chosen != hash) {
        let name = hash.name();
        return Err(Error::invalid(format!("every key slot of this LUKS1 volume must use {name}")));
    }
    // Whoever chose another cipher for the data wants it for the key too, where it serves.
    let serves =
        |spec: CipherSpec| !spec.is_wide_block() && spec.check_fit_for_new_data(None).is_ok();
    let (cipher, cipher_key_length) = if luks1 || metadata.segment.spec().is_ok_and(serves) {
        (metadata.segment.cipher.clone(), key_length)
    } else {
        let default = CipherSpec::default();
        (default.to_string(), default.default_key_bits() / 8)
    };
    Ok(Wrapping {
        kdf: kdf(hash, cipher_key_length)?,
        salt: random_array::<SALT_LENGTH>()?.to_vec(),
        cipher,
        cipher_key_length,
        split_hash: hash.name().to_owned(),
        stripes: STRIPES,
        key_length,
    })
}

pub(super) fn write_slot(
    device: &dyn BlockDevice,
    table: &mut dyn Table,
    slot: &NewSlot<'_>,
    material: &[u8],
) -> Result<()> {
    device.write_at(slot.area.start, material)?;
    device.flush()?;
    table.store(device, slot)
}

/// Fills `range` with random bytes, durably.
fn overwrite(device: &dyn BlockDevice, range: Range<u64>) -> Result<()> {
    for (offset, length) in pieces(range) {
        let mut noise = vec![0; length];
        fill_random(&mut noise)?;
        device.write_at(offset, &noise)?;
    }
    Ok(device.flush()?)
}
