//! What a header of either version says, once its sizes and offsets have been checked.

use std::cmp::Reverse;
use std::ops::Range;

use ctutils::CtEq;
use sectorlock_block::BlockDevice;

use super::reencrypt::State;
use super::wrapping::{KeyDigest, STRIPES, Wrapping, material_size};
use crate::crypt::Segment;
use crate::{
    Error, Format, Info, KeySlot, Passphrase, ReadOnly, Result, Token, VolumeKey, Warning,
};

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
    /// How far an unfinished reencryption is, or why we cannot tell.
    pub(super) reencryption: Option<Result<State, &'static str>>,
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

    pub(super) fn is_ignored(&self) -> bool {
        self.priority == 0
    }

    /// Whether it is `other`, read at another time. Each new passphrase comes with a new salt.
    pub(super) fn is(&self, other: &Self) -> bool {
        let salts = [self, other].map(|slot| slot.wrapping.as_ref().map(|it| &it.salt));
        (self.index, &self.area) == (other.index, &other.area) && salts[0] == salts[1]
    }

    /// Whether its material may be whole. That is random, so a sector of zeros is a loss.
    pub(super) fn may_open(&self, device: &dyn BlockDevice) -> bool {
        let Ok(wrapping) = &self.wrapping else { return true };
        let size = material_size(wrapping.key_length, wrapping.stripes.min(STRIPES));
        let mut material = vec![0; size as usize];
        device.read_at(self.area.start, &mut material).is_ok()
            && material.chunks(512).all(|sector| sector.iter().any(|&byte| byte != 0))
    }
}

impl Metadata {
    pub(super) fn info(&self, device_size: u64) -> Info {
        let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let key_slots = self.slots.iter().filter_map(|slot| {
            let Wrapping { kdf, cipher, key_length, .. } = slot.wrapping.clone().ok()?;
            let (index, opens_volume) = (slot.index, slot.bound);
            Some(KeySlot { index, kdf, cipher, key_bits: 8 * key_length, opens_volume })
        });
        let mut payload = self.segment.info(self.format, self.key_length, device_size);
        if let Some(state) = self.reencryption() {
            payload.abilities.forbid_writes(Some(ReadOnly::Reencrypting));
            payload.details.push(("reencryption", state.describe(device_size)));
        }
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
        match (&self.reencryption, self.requirements.first()) {
            (Some(Ok(_)), _) => Err(Error::Reencrypting),
            (Some(Err(obstacle)), _) => Err(reencrypting(obstacle)),
            (None, None) => Ok(()),
            (None, Some(name)) if name.contains("reencrypt") => Err(reencrypting(name)),
            (None, Some(name)) => Err(Error::unsupported("the LUKS2 requirement", name)),
        }
    }

    /// An unfinished reencryption of a kind that we can read and finish.
    pub(super) fn reencryption(&self) -> Option<&State> {
        self.reencryption.as_ref()?.as_ref().ok()
    }

    /// In mid-reencryption, describes the payload as it will be, and counts the slots of either key.
    pub(super) fn with_both_keys(mut self) -> Self {
        if let Some(Ok(State { old, new, end, .. })) = &self.reencryption {
            for slot in &mut self.slots {
                slot.bound = old.slots.contains(&slot.index) || new.slots.contains(&slot.index);
            }
            self.segment = Segment { size: *end, ..new.segment.clone() };
            self.digest = Some(new.digest.clone());
            self.key_length =
                key_length(self.slots.iter().filter(|slot| new.slots.contains(&slot.index)));
        }
        self
    }

    /// Whether its key slots are those of `other`, which was read at another time.
    pub(super) fn has_slots_of(&self, other: &Self) -> bool {
        let mut pairs = self.slots.iter().zip(&other.slots);
        self.slots.len() == other.slots.len() && pairs.all(|(ours, theirs)| ours.is(theirs))
    }

    pub(super) fn slot(&self, index: u32) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.index == index)
    }

    pub(super) fn bound_slot(&self, index: u32) -> Result<&Slot> {
        self.slot(index).filter(|slot| slot.bound).ok_or(Error::NoSuchKeySlot(index))
    }

    /// The slots that hold the payload's key.
    pub(super) fn bound(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.bound)
    }

    pub(super) fn by_priority(&self) -> Vec<&Slot> {
        let mut slots = Vec::from_iter(self.bound());
        slots.sort_by_key(|slot| Reverse(slot.priority));
        slots
    }

    pub(super) fn check_key(&self, key: &VolumeKey) -> Result<()> {
        if !self.is_key(key)? {
            return Err(Error::WrongVolumeKey);
        }
        if self.key_length.is_none() && self.may_be_padded(key) {
            return Err(Error::PaddedVolumeKey);
        }
        Ok(())
    }

    /// Only key slots record the key's length in LUKS2, so with none left the key must show it.
    /// Every cipher's key is whole words, and only one random key in 2^32 ends in a word of zeros.
    fn may_be_padded(&self, key: &VolumeKey) -> bool {
        let (words, spare) = key.expose().as_chunks::<4>();
        let cipher = self.segment.cipher_and_key_bits(key.len());
        !spare.is_empty()
            || words.last().is_none_or(|word| word[..].ct_eq(&[0; 4][..]).to_bool())
            || cipher.is_ok_and(|(spec, bits)| spec.check_key_bits(bits).is_err())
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
        let (slots, ignored) = match only {
            Some(index) => (vec![self.bound_slot(index)?], Vec::new()),
            None => self.by_priority().into_iter().partition(|slot| !slot.is_ignored()),
        };
        // A slot that could not be tried may be the right one, so it outranks a wrong passphrase.
        let mut obstacle = None;
        for slot in &slots {
            match self.try_slot(device, slot, passphrase) {
                Ok(Some(key)) => return Ok((key, slot.index)),
                Ok(None) => {}
                Err(error) => obstacle = obstacle.or(Some(error)),
            }
        }
        let others_tried = !slots.is_empty();
        Err(obstacle.unwrap_or(match ignored.first() {
            Some(slot) => Error::IgnoredKeySlot { index: slot.index, others_tried },
            None if others_tried => Error::WrongPassphrase,
            None => Error::NoKeySlots,
        }))
    }

    /// The key, or `None` if `passphrase` is not that of `slot`.
    pub(super) fn try_slot(
        &self,
        device: &dyn BlockDevice,
        slot: &Slot,
        passphrase: &Passphrase,
    ) -> Result<Option<VolumeKey>> {
        let unknown = |name: &String| Error::unsupported("a key slot of type", name);
        let wrapping = slot.wrapping.as_ref().map_err(unknown)?;
        let key = wrapping.unwrap(device, &slot.area, passphrase)?;
        Ok(self.is_key(&key)?.then_some(key))
    }
}

/// The length of the key that `slots` hold. Nothing else in LUKS2 records it.
pub(super) fn key_length<'a>(mut slots: impl Iterator<Item = &'a Slot>) -> Option<usize> {
    slots.find_map(|slot| Some(slot.wrapping.as_ref().ok()?.key_length))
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
