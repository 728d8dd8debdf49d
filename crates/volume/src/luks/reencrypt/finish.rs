//! Ending a reencryption: one segment, a new recovery key, and no trace of the old key.

use sectorlock_block::BlockDevice;

use super::rewrite::Log;
use super::space::FreeSpace;
use super::{ReencryptHooks, State};
use crate::luks::keys::new_wrapping;
use crate::luks::metadata::Metadata;
use crate::luks::wrapping::area_size;
use crate::luks::{LuksHeader, NewEntry, NewSlot, Table, pieces, v2};
use crate::secret::fill_random;
use crate::{Error, KdfOptions, Passphrase, Result};

/// The slots of recovery keys, if none of them has been given the new key.
pub(super) fn stale_recovery_slots(metadata: &Metadata, state: &State) -> Vec<u32> {
    let is_recovery = |index: &u32| metadata.is_recovery_slot(*index);
    match state.new.slots.iter().any(is_recovery) {
        true => Vec::new(),
        false => state.old.slots.iter().copied().filter(is_recovery).collect(),
    }
}

/// The recovery key is made last. Made first, it would be lost when the same command is run again to
/// resume, with its output sent to the same file.
pub(super) fn finish(log: Log<'_>, hooks: &mut dyn ReencryptHooks) -> Result<()> {
    let Log { device, mut table, state, keys, .. } = log;
    let metadata = table.metadata()?;
    let stale = stale_recovery_slots(&metadata, &state);
    let Some(&index) = stale.first() else {
        table.end_reencryption(device, &state, None)?;
        return wipe_unlisted(device);
    };
    let (key, kdf) = (Passphrase::recovery()?, KdfOptions::minimal());
    hooks
        .keep_recovery_key(&key)
        .map_err(|cause| Error::System { action: "hand over the new recovery key", cause })?;

    // A slot that holds the old key alone opens nothing now, so it may be overwritten while listed.
    let live = metadata.slots.iter().filter(|slot| !stale.contains(&slot.index));
    let mut space = FreeSpace::new(table.room(&metadata), live.map(|slot| slot.area.clone()));
    if let Some(area) = space.take(area_size(keys.new.len())) {
        let wrapping = new_wrapping(&metadata, keys.new.len(), &kdf)?;
        device.write_at(area.start, &wrapping.wrap(&keys.new, &key)?)?;
        device.flush()?;
        let entry = NewEntry { index, wrapping: &wrapping, is_recovery_key: true, token: None };
        table.end_reencryption(device, &state, Some(&NewSlot { entry, area }))?;
    } else {
        // cryptsetup gives all spare room to the record, so a longer key must wait for that to go.
        table.end_reencryption(device, &state, None)?;
        LuksHeader::read(device)?.add_key(&keys.new, &key, Some(index), &kdf)?;
    }
    wipe_unlisted(device)
}

/// Overwrites whatever no key slot claims: the old slots, the last hotzone's record, and what any
/// interrupted edit has left. Zeros are left alone, so that a sparse file stays sparse.
fn wipe_unlisted(device: &dyn BlockDevice) -> Result<()> {
    let table = v2::Header::read(device)?;
    let metadata = table.metadata()?;
    let listed = metadata.slots.iter().map(|slot| slot.area.clone());
    let gaps = FreeSpace::new(table.room(&metadata), listed).0;
    for (offset, length) in gaps.into_iter().flat_map(pieces) {
        let mut piece = vec![0; length];
        if device.read_at(offset, &mut piece).is_ok() {
            let last = piece.chunks(512).rposition(|sector| *sector != [0; 512][..sector.len()]);
            piece.truncate(last.map_or(0, |last| 512 * (last + 1)));
        }
        if !piece.is_empty() {
            fill_random(&mut piece)?;
            device.write_at(offset, &piece)?;
        }
    }
    Ok(device.flush()?)
}
