//! Checking LUKS2's JSON (LUKS2 On-Disk Format Specification, section 3).

use super::replica::Replica;
use super::schema::{
    Area, Config, DigestObject, Document, Index, Integrity, KdfObject, KeyslotObject, Number,
    SegmentObject,
};
use super::{SLOTS, parse_reencryption};
use crate::crypt::{Numbering, Segment, check_sector_size};
use crate::error::at_most;
use crate::luks::metadata::{Metadata, Slot, check_areas, key_length};
use crate::luks::wrapping::{KeyDigest, Wrapping, checked_key_length};
use crate::{Error, Format, Kdf, KdfAlgorithm, Result, Token};

/// cryptsetup's limit.
const MAX_KEYSLOTS_SIZE: u64 = 128 << 20;
/// No file or device is larger.
const MAX_DEVICE_SIZE: u64 = i64::MAX as u64;

pub(super) fn metadata(replica: &Replica) -> Result<Metadata> {
    let document = Document::of(replica)?;
    let Config { json_size, keyslots_size, requirements } = &document.config;
    let keyslots_size = at_most(keyslots_size.0, MAX_KEYSLOTS_SIZE, "bytes of key slot area")?;
    if json_size.0 != replica.json_area_size() {
        return Err(Error::damaged("its JSON area has two different sizes"));
    }
    let room = 2 * replica.size()..2 * replica.size() + keyslots_size;

    let digest = document.digest().map(|(_, digest)| digest);
    let slots = document.keyslots.iter().map(|(index, slot)| {
        slot.checked(index.0, digest.is_some_and(|digest| digest.keyslots.contains(index)))
    });
    let slots = slots.collect::<Result<Vec<_>>>()?;
    check_areas(&slots, room.clone())?;

    let (_, payload) = document.payload().ok_or_else(|| Error::damaged("it has no segment"))?;
    let segment = payload.checked()?;
    if (1..room.end).contains(&segment.offset) && requirements.mandatory.is_empty() {
        return Err(Error::damaged("its payload begins inside its key slot area"));
    }
    let mut requirements = requirements.mandatory.clone();
    if requirements.is_empty() {
        requirements.extend(document.unlisted_requirement());
    }
    let tokens = document.tokens.iter().map(|(index, token)| Token {
        index: index.0,
        kind: token.r#type.clone(),
        key_slots: token.keyslots.iter().map(|index| index.0).collect(),
    });
    let metadata = Metadata {
        format: Format::Luks2,
        uuid: replica.uuid(),
        label: replica.label(),
        size: room.end,
        segment,
        digest: digest.map(DigestObject::checked),
        key_length: key_length(slots.iter().filter(|slot| slot.bound)),
        reencryption: parse_reencryption::state(&document, &replica.json, &slots, room.end),
        slots,
        tokens: tokens.collect(),
        requirements,
        warnings: Vec::new(),
    };
    Ok(metadata.with_both_keys())
}

/// The name of the digest of the payload's key.
pub(super) fn digest_name(replica: &Replica) -> Result<String> {
    let name = Document::of(replica)?.digest().map(|(index, _)| index.0.to_string());
    name.ok_or_else(|| Error::damaged("no key has a digest"))
}

/// A cost too large for its field is past every limit, and is refused when it is used.
fn cost(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}

impl Document {
    fn of(replica: &Replica) -> Result<Self> {
        serde_json::from_str(&replica.json).map_err(super::edit::bad_json)
    }

    /// The segment that holds the data. Only a volume in mid-reencryption has several.
    fn payload(&self) -> Option<(&Index, &SegmentObject)> {
        self.segments.iter().min_by_key(|(_, segment)| segment.r#type != "crypt")
    }

    fn digest(&self) -> Option<(&Index, &DigestObject)> {
        let (segment, _) = self.payload()?;
        self.digests.iter().find(|(_, digest)| digest.segments.contains(segment))
    }

    /// A feature that we lack, and that the header uses without declaring it.
    fn unlisted_requirement(&self) -> Option<String> {
        let segment = &self.payload()?.1.r#type;
        if self.segments.len() > 1 {
            Some(format!("{} segments", self.segments.len()))
        } else if segment != "crypt" {
            Some(format!("{segment} segment"))
        } else {
            let digest = &self.digest()?.1.r#type;
            (digest != "pbkdf2").then(|| format!("{digest} digest"))
        }
    }
}

impl DigestObject {
    pub(super) fn checked(&self) -> KeyDigest {
        let kdf = Kdf::pbkdf2(&self.hash, cost(self.iterations));
        KeyDigest { kdf, salt: self.salt.0.clone(), value: self.digest.0.clone() }
    }
}

impl SegmentObject {
    pub(super) fn checked(&self) -> Result<Segment> {
        let sector_size = at_most(self.sector_size.unwrap_or(512), 4096, "bytes in a sector")?;
        let sector_size = sector_size as usize;
        check_sector_size(sector_size).map_err(Error::blame_header)?;
        let offset = at_most(self.offset.0, MAX_DEVICE_SIZE, "bytes before the payload")?;
        let size = match self.size.as_str() {
            "dynamic" => None,
            text => {
                let size = Number::try_from(text.to_owned()).map_err(Error::damaged)?;
                Some(at_most(size.0, MAX_DEVICE_SIZE, "bytes of payload")?)
            }
        };
        if !offset.is_multiple_of(512) || !size.unwrap_or(0).is_multiple_of(sector_size as u64) {
            return Err(Error::damaged("its payload is not whole sectors"));
        }
        Ok(Segment {
            cipher: self.encryption.clone(),
            integrity: self.integrity.as_ref().map(Integrity::name),
            offset,
            size,
            sector_size,
            numbering: Numbering::by_512(self.iv_tweak.0, sector_size),
        })
    }
}

impl KeyslotObject {
    fn checked(&self, index: u32, bound: bool) -> Result<Slot> {
        at_most(index.into(), (SLOTS - 1).into(), "as a key slot's number")?;
        let Area { offset, size, .. } = self.area;
        let size = at_most(size.0, MAX_KEYSLOTS_SIZE, "bytes for one key slot")?;
        let types =
            [(&self.r#type, "luks2"), (&self.area.r#type, "raw"), (&self.af.r#type, "luks1")];
        let wrapping = match (types.iter().find(|(found, known)| found != known), self.kdf.known())
        {
            (Some((unknown, _)), _) => Err(unknown.to_string()),
            (None, None) => Err(self.kdf.r#type.clone()),
            (None, Some(kdf)) => Ok(Wrapping {
                kdf,
                salt: self.kdf.salt.0.clone(),
                cipher: self.area.encryption.clone(),
                cipher_key_length: checked_key_length(self.area.key_size)?,
                split_hash: self.af.hash.clone(),
                stripes: self.af.stripes,
                key_length: checked_key_length(self.key_size)?,
            }),
        };
        let priority = self.priority.unwrap_or(Slot::NORMAL_PRIORITY);
        Ok(Slot { index, area: offset.0..offset.0.saturating_add(size), wrapping, bound, priority })
    }
}

impl KdfObject {
    fn known(&self) -> Option<Kdf> {
        Some(match self.r#type.parse().ok()? {
            KdfAlgorithm::Pbkdf2 => Kdf::pbkdf2(&self.hash, cost(self.iterations)),
            argon2 => Kdf::argon2(argon2, cost(self.time), cost(self.memory), cost(self.cpus)),
        })
    }
}
