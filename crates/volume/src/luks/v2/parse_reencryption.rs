//! Checking the JSON of a header in mid-reencryption.
//!
//! The segments `backup-previous` and `backup-final` describe the whole payload before and after. The
//! others must be a part of the second, perhaps a hotzone, and the rest of the first, in that order.

use serde::Deserialize;
use serde_json::Value;

use super::schema::{Document, Index, SegmentObject};
use crate::crypt::Segment;
use crate::luks::metadata::Slot;
use crate::luks::reencrypt::{Resilience, Side, State};

pub(super) const REQUIREMENT: &str = "online-reencrypt-v2";
pub(super) const PREVIOUS: &str = "backup-previous";
pub(super) const FINAL: &str = "backup-final";
pub(super) const HOT: &str = "in-reencryption";

/// Why we can neither read nor finish it.
type Obstacle = &'static str;

const INCONSISTENT: Obstacle = "its record is inconsistent";

#[derive(Deserialize)]
struct SlotObject {
    mode: String,
    direction: String,
    area: AreaObject,
}

#[derive(Deserialize)]
struct AreaObject {
    r#type: String,
    #[serde(default)]
    hash: String,
    #[serde(default)]
    sector_size: usize,
}

/// `None` unless that is the header's one requirement. The key slot area ends at `header_size`.
pub(super) fn state(
    document: &Document,
    json: &str,
    slots: &[Slot],
    header_size: u64,
) -> Option<Result<State, Obstacle>> {
    let is_required = document.config.requirements.mandatory == [REQUIREMENT];
    is_required.then(|| checked(document, json, slots, header_size))
}

fn checked(
    document: &Document,
    json: &str,
    slots: &[Slot],
    header_size: u64,
) -> Result<State, Obstacle> {
    let (index, _) = only(document.keyslots.iter().filter(|(_, it)| it.r#type == "reencrypt"))?;
    let root: Value = serde_json::from_str(json).map_err(|_| INCONSISTENT)?;
    let object = SlotObject::deserialize(&root["keyslots"][index.0.to_string()]);
    let resilience = object.map_err(|_| INCONSISTENT)?.resilience()?;
    let (digest_index, digest) =
        only(document.digests.iter().filter(|(_, digest)| digest.keyslots.contains(index)))?;
    let mut state = State {
        slot: index.0,
        area: only(slots.iter().filter(|slot| slot.index == index.0))?.area.clone(),
        resilience,
        old: side(document, PREVIOUS)?,
        new: side(document, FINAL)?,
        digest_index: digest_index.0,
        digest: digest.checked(),
        hotzone: 0..0,
        end: None,
    };
    let (old, new) = (&state.old, &state.new);
    let shares_slots = old.slots.iter().any(|index| new.slots.contains(index));
    let mut of_data = document.digests.iter().filter(|(_, digest)| !digest.segments.is_empty());
    require(of_data.all(|(index, _)| [old.digest_index, new.digest_index].contains(&index.0)))?;
    require(digest.r#type == "pbkdf2" && digest.segments.is_empty() && digest.keyslots.len() == 1)?;
    require(old.segment.size.unwrap_or(0).is_multiple_of(state.unit()))?;
    require(state.keeps_key() || !shares_slots)?;
    require(old.segment.offset == new.segment.offset)?;
    require(!(1..header_size).contains(&old.segment.offset))?;
    require(state.block_size() >= state.unit())?;
    locate(document, &mut state)?;

    let length = state.hotzone.end - state.hotzone.start;
    let is_recorded = !matches!(state.resilience, Resilience::None)
        && state.resilience.record_size(length) <= state.area.end - state.area.start;
    require(length == 0 || is_recorded)?;
    match length.is_multiple_of(state.block_size()) {
        true => Ok(state),
        false => Err("the end of its hotzone has no checksum"),
    }
}

impl SlotObject {
    fn resilience(self) -> Result<Resilience, Obstacle> {
        let AreaObject { r#type, hash, sector_size } = self.area;
        match (&*self.mode, &*self.direction, &*r#type) {
            ("encrypt" | "decrypt", ..) => Err("part of it is not encrypted"),
            ("reencrypt", "forward", "checksum") => Ok(Resilience::Checksum {
                hash: hash.parse().map_err(|_| "its checksums use a hash that we lack")?,
                spelling: hash,
                block_size: Some(sector_size)
                    .filter(|size| matches!(size, 512 | 1024 | 2048 | 4096))
                    .ok_or("its checksums are not of 512 to 4096 bytes each")?,
            }),
            ("reencrypt", "forward", "journal") => Ok(Resilience::Journal),
            ("reencrypt", "forward", "none") => Ok(Resilience::None),
            _ => Err("its data is being moved, or rewritten backwards"),
        }
    }
}

fn side(document: &Document, flag: &str) -> Result<Side, Obstacle> {
    let (name, object) = only(document.segments.iter().filter(|(_, it)| it.has_flag(flag)))?;
    let (index, digest) = only(document.digests.iter().filter(|it| it.1.segments.contains(name)))?;
    let segment = object.encrypted()?;
    require(digest.r#type == "pbkdf2" && segment.numbering.first == 0)?;
    let slots = digest.keyslots.iter().filter(|slot| document.keyslots.contains_key(slot));
    let slots = slots.map(|slot| slot.0).collect();
    Ok(Side { segment, digest_index: index.0, digest: digest.checked(), slots })
}

/// Finds the hotzone, and the end of the work.
fn locate(document: &Document, state: &mut State) -> Result<(), Obstacle> {
    let is_of = |side: &Side, name: &Index, segment: &Segment| {
        let digest = document.digests.get(&Index(side.digest_index));
        digest.is_some_and(|digest| digest.segments.contains(name))
            && (&segment.cipher, segment.sector_size)
                == (&side.segment.cipher, side.segment.sector_size)
    };
    let parts = document.segments.iter();
    let parts = parts.filter(|(_, it)| !it.has_flag(PREVIOUS) && !it.has_flag(FINAL));
    let (mut kinds, mut starts, mut next) = (String::new(), Vec::new(), Some(0));
    for (name, object) in parts {
        let (segment, start) = (object.encrypted()?, next.ok_or(INCONSISTENT)?);
        require(segment.offset.checked_sub(state.old.segment.offset) == Some(start))?;
        require(segment.numbering.first == u128::from(start / 512))?;
        require(segment.size.is_none_or(|size| size > 0 && size.is_multiple_of(state.unit())))?;
        let (is_old, is_new) =
            (is_of(&state.old, name, &segment), is_of(&state.new, name, &segment));
        kinds.push(match (object.has_flag(HOT), is_old, is_new) {
            (true, _, true) if segment.size.is_some() => 'h',
            (false, true, false) => 'o',
            (false, false, true) => 'n',
            _ => return Err(INCONSISTENT),
        });
        starts.push(start);
        next = segment.size.map(|size| start + size);
    }
    starts.extend(next);
    state.end = next;
    state.hotzone = match &*kinds {
        "o" => 0..0,
        "no" => starts[1]..starts[1],
        "h" | "ho" => 0..starts[1],
        "nh" | "nho" => starts[1]..starts[2],
        "n" => State::COMPLETE,
        _ => return Err(INCONSISTENT),
    };
    Ok(())
}

impl SegmentObject {
    fn has_flag(&self, flag: &str) -> bool {
        self.flags.as_array().is_some_and(|flags| flags.iter().any(|it| it == flag))
    }

    fn encrypted(&self) -> Result<Segment, Obstacle> {
        require(self.r#type == "crypt" && self.integrity.is_none())?;
        self.checked().map_err(|_| INCONSISTENT)
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Result<T, Obstacle> {
    items.next().filter(|_| items.next().is_none()).ok_or(INCONSISTENT)
}

fn require(holds: bool) -> Result<(), Obstacle> {
    holds.then_some(()).ok_or(INCONSISTENT)
}
