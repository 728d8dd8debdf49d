//! Writing the header of a new volume.

use sectorlock_block::{BlockDevice, Unaligned};

use super::keys::{new_wrapping, write_slot};
use super::metadata::field_of;
use super::wrapping::{AREA_ALIGNMENT, KeyDigest};
use super::{LuksHeader, NewEntry, NewSlot, Table, enlarge, pieces, v1, v2};
use crate::crypt::Segment;
use crate::secret::fill_random;
use crate::{Error, Format, KdfOptions, Passphrase, Result, VolumeKey};

/// What a new header says, apart from its keys.
pub(super) struct Blueprint {
    pub(super) format: Format,
    pub(super) uuid: String,
    pub(super) label: String,
    pub(super) header_size: u64,
    pub(super) segment: Segment,
    pub(super) key_slot: u32,
}

pub(super) fn check_label(label: &str) -> Result<()> {
    let refused = |error| Error::invalid(format!("the label {error}"));
    field_of::<{ v2::LABEL_FIELD }>(label).map(drop).map_err(refused)
}

pub(super) fn write_header<'a>(
    device: &'a dyn BlockDevice,
    blueprint: &Blueprint,
    key: &VolumeKey,
    passphrase: &Passphrase,
    kdf: &KdfOptions,
) -> Result<LuksHeader<&'a dyn BlockDevice>> {
    let hash = kdf.hash_or_default()?;
    let digest = |length| KeyDigest::new(key, kdf.calibrate_digest(hash, length)?, length);
    let mut table: Box<dyn Table> = match blueprint.format {
        Format::Luks1 => {
            Box::new(v1::Header::new(blueprint, &digest(KeyDigest::MIN_LENGTH)?, key.len())?)
        }
        _ => Box::new(v2::Header::new(blueprint, &digest(hash.size())?)?),
    };
    let metadata = table.metadata()?;
    let wrapping = new_wrapping(&metadata, key.len(), kdf)?;
    let material = wrapping.wrap(key, passphrase)?;
    let is_recovery_key = passphrase.is_recovery_key();
    let entry =
        NewEntry { index: blueprint.key_slot, wrapping: &wrapping, is_recovery_key, token: None };
    let slot = NewSlot { entry, area: table.place(&metadata, &entry)? };

    let bytes = Unaligned::new(device);
    enlarge(&bytes, blueprint.header_size)?;
    erase_old_header(&bytes, blueprint.header_size)?;
    write_slot(&bytes, &mut *table, &slot, &material)?;
    LuksHeader::read(device)
}

/// Destroys whatever keys and signatures the first `size` bytes held. Zeros are left alone, so
/// that a sparse file stays sparse.
fn erase_old_header(device: &dyn BlockDevice, size: u64) -> Result<()> {
    let (mut buffer, mut zeros) = (Vec::new(), Vec::new());
    for (offset, length) in pieces(0..size) {
        buffer.resize(length, 0);
        zeros.resize(length, 0);
        device.read_at(offset, &mut buffer)?;
        if buffer != zeros {
            // The first page is for the header alone, which LUKS1 pads with zeros.
            let (padding, rest) =
                buffer.split_at_mut(if offset == 0 { AREA_ALIGNMENT as usize } else { 0 });
            padding.fill(0);
            fill_random(rest)?;
            device.write_at(offset, &buffer)?;
        }
    }
    Ok(())
}
