//! The LUKS2 header: two copies, of which the newer sound one counts.

mod edit;
mod edit_reencryption;
mod parse;
mod parse_reencryption;
mod replica;
mod schema;

use std::ops::Range;

use replica::Replica;
use sectorlock_block::BlockDevice;
use serde_json::Value;

use super::metadata::{Metadata, overlap};
use super::wrapping::{AREA_ALIGNMENT, KeyDigest, area_size};
use super::{Blueprint, NewEntry, NewSlot, Table};
use crate::{Error, HeaderCopy, Result, Warning};

pub(super) const SLOTS: u32 = 32;
pub(super) const LABEL_FIELD: usize = 48;

pub(super) struct Header {
    current: Replica,
    /// What is wrong with the other copy, and which that is.
    flaw: Option<(HeaderCopy, Warning)>,
}

impl Header {
    /// A header with no key yet.
    pub(super) fn new(blueprint: &Blueprint, digest: &KeyDigest) -> Result<Self> {
        let mut current = Replica::new(&blueprint.uuid, &blueprint.label)?;
        let keyslots_size = blueprint.header_size - 2 * current.size();
        current.json =
            edit::new(&blueprint.segment, digest, current.json_area_size(), keyslots_size);
        Ok(Self { current, flaw: None })
    }

    pub(super) fn read(device: &dyn BlockDevice) -> Result<Self> {
        let sound = |offset| {
            let replica = Replica::read(device, offset)?;
            parse::metadata(&replica).map(|_| replica)
        };
        let primary = sound(0);
        let secondary = match &primary {
            Ok(primary) => sound(primary.size()),
            Err(_) => replica::sizes()
                .map(sound)
                .reduce(most_informative)
                .unwrap_or(Err(Error::Unrecognised)),
        };
        let damaged = |copy| Some((copy, Warning::DamagedHeaderCopy { copy }));
        let outdated = |copy| Some((copy, Warning::OutdatedHeaderCopy { copy }));
        let (current, flaw) = match (primary, secondary) {
            (Ok(first), Ok(second)) if first.sequence() < second.sequence() => {
                (second, outdated(HeaderCopy::Primary))
            }
            (Ok(first), Ok(second)) if first.sequence() > second.sequence() => {
                (first, outdated(HeaderCopy::Secondary))
            }
            (Ok(first), Ok(_)) => (first, None),
            (Ok(first), Err(_)) => (first, damaged(HeaderCopy::Secondary)),
            (Err(_), Ok(second)) => (second, damaged(HeaderCopy::Primary)),
            (first, second) => (most_informative(first, second)?, None),
        };
        Ok(Self { current, flaw })
    }

    /// Writes both copies, one after the other, so that one of them is whole at every moment.
    pub(super) fn commit(&mut self, device: &dyn BlockDevice, json: String) -> Result<()> {
        let next = self.current.successor(json)?;
        let mut offsets = [0, next.size()];
        // The only good copy must be the last to be touched.
        if let Some((HeaderCopy::Secondary, _)) = self.flaw {
            offsets.reverse();
        }
        offsets.into_iter().try_for_each(|offset| next.write(device, offset))?;
        *self = Self { current: next, flaw: None };
        Ok(())
    }

    fn json_with(&self, slot: &NewSlot<'_>) -> Result<String> {
        edit::with_slot(&self.current.json, slot, &parse::digest_name(&self.current)?)
    }
}

/// A copy is better than an error, and a reason better than finding nothing.
fn most_informative(first: Result<Replica>, second: Result<Replica>) -> Result<Replica> {
    match (&first, &second) {
        (Err(Error::Unrecognised), _) | (Err(_), Ok(_)) => second,
        _ => first,
    }
}

impl Table for Header {
    fn metadata(&self) -> Result<Metadata> {
        let warnings = self.flaw.iter().map(|(_, warning)| warning.clone()).collect();
        Ok(Metadata { warnings, ..parse::metadata(&self.current)? })
    }

    fn place(&self, metadata: &Metadata, entry: &NewEntry<'_>) -> Result<Range<u64>> {
        let taken = || metadata.slots.iter().map(|slot| &slot.area);
        let starts = taken().map(|area| area.end.next_multiple_of(AREA_ALIGNMENT));
        let area = starts
            .chain([2 * self.current.size()])
            .map(|start| start..start + area_size(entry.wrapping.key_length))
            .filter(|area| area.end <= metadata.size && !taken().any(|other| overlap(other, area)))
            .min_by_key(|area| area.start)
            .ok_or(Error::NoRoomForKey(
                "the header has no spare key slot area: remove a key, or convert the container"
                    .into(),
            ))?;
        self.current.successor(self.json_with(&NewSlot { entry: *entry, area: area.clone() })?)?;
        Ok(area)
    }

    fn store(&mut self, device: &dyn BlockDevice, slot: &NewSlot<'_>) -> Result<()> {
        self.commit(device, self.json_with(slot)?)
    }

    fn erase(&mut self, device: &dyn BlockDevice, index: u32) -> Result<()> {
        self.commit(device, edit::without_slot(&self.current.json, index)?)
    }

    fn token_at(&self, index: u32) -> Option<String> {
        edit::token_at(&self.current.json, index)
    }

    fn mend(&self, device: &dyn BlockDevice) -> Result<()> {
        match self.flaw {
            Some((HeaderCopy::Primary, _)) => self.current.write(device, 0),
            Some((HeaderCopy::Secondary, _)) => self.current.write(device, self.current.size()),
            None => Ok(()),
        }
    }

    fn token(&self, kind: &str) -> Result<Option<String>> {
        edit::token(&self.current.json, kind)
    }

    fn set_token(&mut self, device: &dyn BlockDevice, kind: &str, fields: &Value) -> Result<()> {
        self.commit(device, edit::with_token(&self.current.json, kind, fields)?)
    }
}
