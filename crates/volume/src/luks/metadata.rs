//! What a header of either version says, once its sizes and offsets have been checked.

use std::cmp::Reverse;
use std::ops::Range;

use sectorlock_block::BlockDevice;

use super::wrapping::{KeyDigest, Wrapping};
use crate::crypt::Segment;
use crate::{Error, Format, Info, KeySlot, Passphrase, Result, Token, VolumeKey, Warning};

#[derive(Clone, Debug)]
pub(super) struct Metadata {
    pub(super) format: Format,
    pub(super) uuid: String,
    pub(super) label: String,
    /// The header with all of its key slot areas, in bytes.
    pub(super) size: u64,
    pub(super) segment: Segment,
    pub(super) digest: Option<KeyDigest>,
    pub(super) key_length: Option<usize>,
    /// Those in use, by index.
    pub(super) slots: Vec<Slot>,
    pub(super) tokens: Vec<Token>,
    pub(super) requirements: Vec<String>,
    pub(super) warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub(super) index: u32,
    pub(super) area: Range<u64>,
    /// The name of the type, for a slot that we do not understand.
    pub(super) wrapping: Result<Wrapping, String>,
    /// Whether it holds the payload's key.
    pub(super) bound: bool,
    /// Higher ones are tried first, and zero only on request.
    pub(super) priority: u64,
}

impl Slot {
    pub(super) const NORMAL_PRIORITY: u64 = 1;
}

impl Metadata {
    pub(super) fn info(&self, device_size: u64) -> Info {
        let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let key_slots = self.slots.iter().filter_map(|slot| {
            let Wrapping { kdf, cipher, key_length, .. } = slot.wrapping.clone().ok()?;
            let (index, opens_volume) = (slot.index, slot.bound);
            Some(KeySlot { index, kdf, cipher, key_bits: 8 * key_length, opens_volume })
        });
        let payload = self.segment.info(self.format, self.key_length, device_size);
        Info {
            uuid: text(&self.uuid),
            label: text(&self.label),
            key_slots: key_slots.collect(),
            tokens: self.tokens.clone(),
            requirements: self.requirements.clone(),
            warnings: [&self.warnings[..], &payload.warnings].concat(),
            ..payload
        }
    }

    pub(super) fn check_requirements(&self) -> Result<()> {
        match self.requirements.first() {
            None => Ok(()),
            Some(name) if name.contains("reencrypt") => Err(reencrypting(name)),
            Some(name) => Err(Error::unsupported("the LUKS2 requirement", name)),
        }
    }

    pub(super) fn slot(&self, index: u32) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.index == index)
    }

    pub(super) fn bound_slot(&self, index: u32) -> Result<&Slot> {
        self.slot(index).filter(|slot| slot.bound).ok_or(Error::NoSuchKeySlot(index))
    }

    pub(super) fn check_key(&self, key: &VolumeKey) -> Result<()> {
        if self.is_key(key)? { Ok(()) } else { Err(Error::WrongVolumeKey) }
    }

    fn is_key(&self, key: &VolumeKey) -> Result<bool> {
        let digest = self.digest.as_ref().ok_or_else(|| Error::damaged("no key has a digest"))?;
        // HMAC pads a key with zeros, so the digest alone would pass one with zeros appended.
        Ok(self.key_length.is_none_or(|length| length == key.len()) && digest.matches(key)?)
    }

    /// Tries `passphrase` on slot `only`, or on all, and gives the key and the slot that held it.
    pub(super) fn find_key(
        &self,
        device: &dyn BlockDevice,
        passphrase: &Passphrase,
        only: Option<u32>,
    ) -> Result<(VolumeKey, u32)> {
        let mut slots = match only {
            Some(index) => vec![self.bound_slot(index)?],
            None => self.slots.iter().filter(|slot| slot.bound && slot.priority > 0).collect(),
        };
        slots.sort_by_key(|slot| Reverse(slot.priority));
        let attempt = |slot: &Slot| {
            let unknown = |name: &String| Error::unsupported("a key slot of type", name);
            let wrapping = slot.wrapping.as_ref().map_err(unknown)?;
            let key = wrapping.unwrap(device, &slot.area, passphrase)?;
            Ok(self.is_key(&key)?.then_some(key))
        };
        // A slot that could not be tried may be the right one, so it outranks a wrong passphrase.
        let mut obstacle = None;
        for slot in &slots {
            match attempt(slot) {
                Ok(Some(key)) => return Ok((key, slot.index)),
                Ok(None) => {}
                Err(error) => obstacle = obstacle.or(Some(error)),
            }
        }
        Err(obstacle.unwrap_or(if slots.is_empty() {
            Error::NoKeySlots
        } else {
            Error::WrongPassphrase
        }))
    }
}

pub(super) fn reencrypting(method: &str) -> Error {
    let advice = "finish it with `cryptsetup reencrypt`";
    Error::Unsupported(format!(
        "a volume in mid-reencryption ({}; {advice})",
        method.escape_debug()
    ))
}

/// Refuses key slot areas that stray outside `room` or into each other, where a write to one
/// would destroy something else.
pub(super) fn check_areas(slots: &[Slot], room: Range<u64>) -> Result<()> {
    for (position, Slot { index, area, .. }) in slots.iter().enumerate() {
        if area.start < room.start || area.end > room.end {
            return Err(Error::damaged(format!("key slot {index} lies outside the key slot area")));
        }
        if let Some(other) = slots[..position].iter().find(|other| overlap(&other.area, area)) {
            return Err(Error::damaged(format!("key slots {} and {index} overlap", other.index)));
        }
    }
    Ok(())
}

pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The text in a field padded with zeros.
pub(super) fn text_of(field: &[u8]) -> String {
    let length = field.iter().position(|&byte| byte == 0).unwrap_or(field.len());
    String::from_utf8_lossy(&field[..length]).into_owned()
}

/// A field that holds `text` and at least one zero.
pub(super) fn field_of<const N: usize>(text: &str) -> Result<[u8; N]> {
    if text.len() >= N || text.contains('\0') {
        let most = N - 1;
        return Err(Error::invalid(format!("{text:?} must be at most {most} bytes, none zero")));
    }
    Ok(std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0)))
}
