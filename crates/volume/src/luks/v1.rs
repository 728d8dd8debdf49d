//! The LUKS1 header (LUKS1 On-Disk Format Specification 1.2.3, section 3).

use std::ops::Range;

use sectorlock_block::BlockDevice;
use zerocopy::big_endian::{U16, U32};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::metadata::{Metadata, Slot, check_areas, field_of, overlap, text_of};
use super::wrapping::{
    AREA_ALIGNMENT, KeyDigest, SALT_LENGTH, SECTOR, STRIPES, Wrapping, area_size,
    checked_key_length, checked_stripes, material_size,
};
use super::{Blueprint, MAGIC, MAX_HEADER_SIZE, NewEntry, NewSlot, Table};
use crate::crypt::Segment;
use crate::error::{at_most, check_not_truncated};
use crate::{Error, Format, Kdf, Result};

pub(super) const SLOTS: u32 = 8;
const ENABLED: u32 = 0x00AC_71F3;
const DISABLED: u32 = 0x0000_DEAD;
/// The first byte that key material may use.
const FIRST_AREA: u64 = (size_of::<Header>() as u64).next_multiple_of(SECTOR);

#[derive(Clone, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    magic: [u8; 6],
    version: U16,
    cipher_name: [u8; 32],
    cipher_mode: [u8; 32],
    hash_spec: [u8; 32],
    payload_offset: U32,
    key_bytes: U32,
    digest: [u8; KeyDigest::MIN_LENGTH],
    digest_salt: [u8; SALT_LENGTH],
    digest_iterations: U32,
    uuid: [u8; 40],
    entries: [Entry; SLOTS as usize],
}

#[derive(Clone, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Entry {
    state: U32,
    iterations: U32,
    salt: [u8; SALT_LENGTH],
    material_offset: U32,
    stripes: U32,
}

impl Entry {
    fn area(&self, key_length: usize, stripes: u64) -> Range<u64> {
        let start = u64::from(self.material_offset.get()) * SECTOR;
        start..start + material_size(key_length, stripes)
    }
}

impl Header {
    pub(super) fn read(device: &dyn BlockDevice) -> Result<Self> {
        check_not_truncated(device.size(), FIRST_AREA)?;
        let mut header = Self::new_zeroed();
        device.read_at(0, header.as_mut_bytes())?;
        Ok(header)
    }

    /// A header with no key yet.
    pub(super) fn new(plan: &Blueprint, digest: &KeyDigest, key_length: usize) -> Result<Self> {
        let (name, mode) = plan.segment.cipher.split_once('-').unwrap_or_default();
        let mut header = Self {
            magic: MAGIC,
            version: 1.into(),
            cipher_name: field_of(name)?,
            cipher_mode: field_of(mode)?,
            hash_spec: field_of(digest.kdf.hash.as_deref().unwrap_or_default())?,
            payload_offset: ((plan.segment.offset / SECTOR) as u32).into(),
            key_bytes: (key_length as u32).into(),
            digest_iterations: digest.kdf.iterations.into(),
            uuid: field_of(&plan.uuid)?,
            ..Self::new_zeroed()
        };
        header.digest.copy_from_slice(&digest.value);
        header.digest_salt.copy_from_slice(&digest.salt);
        for (index, entry) in (0..).zip(&mut header.entries) {
            let offset = AREA_ALIGNMENT + index * area_size(key_length);
            entry.state = DISABLED.into();
            entry.material_offset = ((offset / SECTOR) as u32).into();
            entry.stripes = (STRIPES as u32).into();
        }
        Ok(header)
    }

    fn payload_offset(&self) -> u64 {
        u64::from(self.payload_offset.get()) * SECTOR
    }

    /// Where key material may lie. A detached header has no payload after it.
    fn room(&self) -> Range<u64> {
        FIRST_AREA..Some(self.payload_offset()).filter(|&end| end > 0).unwrap_or(MAX_HEADER_SIZE)
    }

    /// Changes one entry, durably. Entry 6 lies across two sectors, so callers change the state
    /// apart from the other fields, and no torn write leaves a slot enabled but incomplete.
    fn update(
        &mut self,
        device: &dyn BlockDevice,
        index: u32,
        change: impl FnOnce(&mut Entry),
    ) -> Result<()> {
        change(&mut self.entries[index as usize]);
        device.write_at(0, self.as_bytes())?;
        Ok(device.flush()?)
    }
}

impl Table for Header {
    fn metadata(&self) -> Result<Metadata> {
        let key_length = checked_key_length(self.key_bytes.get().into())?;
        let cipher = format!("{}-{}", text_of(&self.cipher_name), text_of(&self.cipher_mode));
        let hash = text_of(&self.hash_spec);
        let mut slots = Vec::new();
        for (index, entry) in (0..).zip(&self.entries) {
            match entry.state.get() {
                ENABLED => {}
                DISABLED => continue,
                // There is no checksum and no second copy. The other slots may well be intact, and
                // so may this one's key: keep it from being reused, and try it.
                _ if entry.stripes.get() == STRIPES as u32 && entry.iterations.get() > 0 => {}
                _ => continue,
            }
            let stripes = checked_stripes(entry.stripes.get().into())?;
            let wrapping = Ok(Wrapping {
                kdf: Kdf::pbkdf2(&hash, entry.iterations.get()),
                salt: entry.salt.to_vec(),
                cipher: cipher.clone(),
                cipher_key_length: key_length,
                split_hash: hash.clone(),
                stripes,
                key_length,
            });
            let area = entry.area(key_length, stripes);
            at_most(area.end, MAX_HEADER_SIZE, "bytes of header")?;
            slots.push(Slot {
                index,
                area,
                wrapping,
                bound: true,
                priority: Slot::NORMAL_PRIORITY,
            });
        }
        check_areas(&slots, self.room())?;
        let all_ends = self.entries.iter().map(|entry| entry.area(key_length, STRIPES).end);
        let ends = all_ends.filter(|&end| end <= self.room().end.min(MAX_HEADER_SIZE));
        Ok(Metadata {
            format: Format::Luks1,
            uuid: text_of(&self.uuid),
            label: String::new(),
            size: ends.chain(slots.iter().map(|slot| slot.area.end)).fold(FIRST_AREA, u64::max),
            segment: Segment::new(cipher, self.payload_offset(), SECTOR as usize),
            digest: Some(KeyDigest {
                kdf: Kdf::pbkdf2(&hash, self.digest_iterations.get()),
                salt: self.digest_salt.to_vec(),
                value: self.digest.to_vec(),
            }),
            key_length: Some(key_length),
            slots,
            tokens: Vec::new(),
            requirements: Vec::new(),
            reencryption: None,
            warnings: Vec::new(),
        })
    }

    fn place(&self, metadata: &Metadata, entry: &NewEntry<'_>) -> Result<Range<u64>> {
        let NewEntry { index, wrapping, .. } = *entry;
        let area = self.entries[index as usize].area(wrapping.key_length, STRIPES);
        let taken = metadata.slots.iter().any(|slot| overlap(&slot.area, &area));
        if taken || area.start < FIRST_AREA || area.end > metadata.size {
            return Err(Error::damaged(format!("key slot {index} has no area of its own")));
        }
        Ok(area)
    }

    fn store(&mut self, device: &dyn BlockDevice, slot: &NewSlot<'_>) -> Result<()> {
        let NewEntry { index, wrapping, .. } = slot.entry;
        self.update(device, index, |entry| {
            entry.state = DISABLED.into();
            entry.iterations = wrapping.kdf.iterations.into();
            entry.salt.copy_from_slice(&wrapping.salt);
            entry.stripes = (STRIPES as u32).into();
        })?;
        self.update(device, index, |entry| entry.state = ENABLED.into())
    }

    fn erase(&mut self, device: &dyn BlockDevice, index: u32) -> Result<()> {
        self.update(device, index, |entry| entry.state = DISABLED.into())?;
        self.update(device, index, |entry| (entry.iterations, entry.salt) = Default::default())
    }
}
