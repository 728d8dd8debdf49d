//! Writing the JSON of a header in mid-reencryption, as cryptsetup does.

use std::ops::Range;

use sectorlock_block::BlockDevice;
use serde_json::{Map, Value, json};

use super::edit::{self, bad_json, digest_fields, patched, segment_fields, slot_fields};
use super::parse_reencryption::{FINAL, HOT, PREVIOUS, REQUIREMENT};
use super::{Header, parse};
use crate::crypt::{Numbering, Segment};
use crate::luks::NewSlot;
use crate::luks::metadata::Metadata;
use crate::luks::reencrypt::{Resilience, Side, State};
use crate::{Error, Result};

/// cryptsetup's limit.
const DIGESTS: u32 = 8;

impl Header {
    /// The key slot area.
    pub(in crate::luks) fn room(&self, metadata: &Metadata) -> Range<u64> {
        2 * self.current.size()..metadata.size
    }

    /// The number of the key's digest, and two that are free.
    pub(in crate::luks) fn digests_for_reencryption(&self) -> Result<[u32; 3]> {
        let root: Value = serde_json::from_str(&self.current.json).map_err(bad_json)?;
        let mut free = (0..DIGESTS).filter(|index| root["digests"][index.to_string()].is_null());
        let own = parse::digest_name(&self.current)?.parse().map_err(Error::damaged)?;
        let full = "the header has too many digests: remove a key slot that does not open the data";
        let (first, second) =
            free.next().zip(free.next()).ok_or(Error::NoRoomForKey(full.into()))?;
        Ok([own, first, second])
    }

    /// The JSON with which `state` begins. Each of `slots` takes the place of one that moves to the
    /// number beside it.
    pub(in crate::luks) fn json_at_start(
        &self,
        dropped: &[u32],
        slots: &[(NewSlot<'_>, u32)],
        state: &State,
    ) -> Result<String> {
        let json = without_slots(self.current.json.clone(), dropped)?;
        let root: Value = serde_json::from_str(&json).map_err(bad_json)?;
        let mut keyslots = Map::new();
        for (slot, moved_to) in slots {
            let name = slot.entry.index.to_string();
            keyslots.insert(moved_to.to_string(), root["keyslots"][&name].clone());
            keyslots.insert(name, slot_fields(slot));
        }
        let mut new = digest_fields(&state.new.digest);
        new["keyslots"] = names(&state.new.slots);
        let digests = json!({
            state.old.digest_index.to_string(): {"keyslots": names(&state.old.slots)},
            state.new.digest_index.to_string(): new,
        });
        let json = patched(&json, &json!({"keyslots": keyslots, "digests": digests}))?;
        // The longest that it can become must fit as well.
        let longest = State { hotzone: 1 << 61..1 << 62, end: Some(1 << 63), ..state.clone() };
        self.current.successor(with_state(&json, &longest, 1 << 63)?)?;
        with_state(&json, state, u64::MAX)
    }

    /// `size` is where the work ends.
    pub(in crate::luks) fn record_reencryption(
        &mut self,
        device: &dyn BlockDevice,
        state: &State,
        size: u64,
    ) -> Result<()> {
        self.commit(device, with_state(&self.current.json, state, size)?)
    }

    /// Leaves the new key alone, and gives it one more slot, in one write.
    pub(in crate::luks) fn end_reencryption(
        &mut self,
        device: &dyn BlockDevice,
        state: &State,
        added: Option<&NewSlot<'_>>,
    ) -> Result<()> {
        let retired = if state.keeps_key() { &[][..] } else { &state.old.slots };
        let json = without_slots(self.current.json.clone(), &[retired, &[state.slot]].concat())?;
        let new = state.new.digest_index.to_string();
        let mut digests = json!({state.old.digest_index.to_string(): null});
        digests[&new] = json!({"segments": ["0"]});
        let segment = Segment { size: state.old.segment.size, ..state.new.segment.clone() };
        let json = patched(&json, &json!({"segments": null, "config": {"requirements": null}}))?;
        let whole = json!({"segments": {"0": segment_fields(&segment)}, "digests": digests});
        let json = patched(&json, &whole)?;
        match added {
            Some(slot) => self.commit(device, edit::with_slot(&json, slot, &new)?),
            None => self.commit(device, json),
        }
    }
}

fn with_state(json: &str, state: &State, size: u64) -> Result<String> {
    let State { old, new, hotzone, area, resilience, .. } = state;
    let part = |side: &Side, start: u64, end: Option<u64>| Segment {
        offset: side.segment.offset.saturating_add(start),
        size: end.map(|end| end - start),
        numbering: Numbering::by_512(start / 512, side.segment.sector_size),
        ..side.segment.clone()
    };
    let (was, is) = (old.digest_index, new.digest_index);
    let all = [
        (hotzone.start > 0).then(|| (part(new, 0, Some(hotzone.start)), None, [is, is])),
        (!hotzone.is_empty())
            .then(|| (part(new, hotzone.start, Some(hotzone.end)), Some(HOT), [was, is])),
        (hotzone.end < size).then(|| (part(old, hotzone.end, state.end), None, [was, was])),
        Some((old.segment.clone(), Some(PREVIOUS), [was, was])),
        Some((new.segment.clone(), Some(FINAL), [is, is])),
    ];
    let all = Vec::from_iter((0..).zip(all.into_iter().flatten()));
    let segments = all.iter().map(|(name, (segment, flag, _))| {
        let mut fields = segment_fields(segment);
        fields["flags"] = json!(flag.map(|flag| [flag]));
        (u32::to_string(name), fields)
    });
    let segments_of = |digest| {
        let own = all.iter().filter(|(_, (.., digests))| digests.contains(&digest));
        json!({"segments": names(&Vec::from_iter(own.map(|(name, _)| *name)))})
    };
    let mut digest = digest_fields(&state.digest);
    digest["keyslots"] = names(&[state.slot]);
    let checksum = match resilience {
        Resilience::Checksum { spelling, block_size, .. } => Some((spelling, block_size)),
        Resilience::Journal | Resilience::None => None,
    };
    let patch = json!({
        "segments": Map::from_iter(segments),
        "keyslots": {state.slot.to_string(): {
            "type": "reencrypt",
            // It holds no key, but every key slot must have this field.
            "key_size": 1,
            "mode": "reencrypt",
            "direction": "forward",
            "area": {
                "type": resilience.name(),
                "offset": area.start.to_string(),
                "size": (area.end - area.start).to_string(),
                "hash": checksum.map(|it| it.0),
                "sector_size": checksum.map(|it| it.1),
            },
        }},
        "digests": {
            was.to_string(): segments_of(was),
            is.to_string(): segments_of(is),
            state.digest_index.to_string(): digest,
        },
        "config": {"requirements": {"mandatory": [REQUIREMENT]}},
    });
    patched(&patched(json, &json!({"segments": null}))?, &patch)
}

fn without_slots(json: String, slots: &[u32]) -> Result<String> {
    slots.iter().try_fold(json, |json, &index| edit::without_slot(&json, index))
}

fn names(numbers: &[u32]) -> Value {
    numbers.iter().map(u32::to_string).collect()
}
