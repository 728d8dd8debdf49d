//! Reading LUKS2's JSON (LUKS2 On-Disk Format Specification, section 3).

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::SLOTS;
use super::replica::Replica;
use crate::crypt::{Numbering, Segment, check_sector_size};
use crate::error::at_most;
use crate::luks::metadata::{Metadata, Slot, check_areas};
use crate::luks::wrapping::{KeyDigest, Wrapping, checked_key_length};
use crate::{Error, Format, Kdf, KdfAlgorithm, Result, Token};

/// cryptsetup's limit.
const MAX_KEYSLOTS_SIZE: u64 = 128 << 20;
/// No file or device is larger.
const MAX_DEVICE_SIZE: u64 = i64::MAX as u64;

#[derive(Deserialize)]
struct Document {
    keyslots: BTreeMap<Index, KeyslotObject>,
    tokens: BTreeMap<Index, TokenObject>,
    segments: BTreeMap<Index, SegmentObject>,
    digests: BTreeMap<Index, DigestObject>,
    config: Config,
}

/// The name of a key slot, token, segment or digest: a number, spelt in the one way that an edit
/// will look for.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct Index(u32);

impl TryFrom<String> for Index {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text.parse().ok().filter(|number: &u32| number.to_string() == text);
        number.map(Self).ok_or("a name is not a number")
    }
}

/// A 64-bit number, which LUKS2 writes as a string.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
struct Number(u64);

impl TryFrom<String> for Number {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self).map_err(|_| "a size or offset is not a number below 2^64")
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
struct Base64(Vec<u8>);

impl TryFrom<String> for Base64 {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self).map_err(|_| "a salt or digest is not base64")
    }
}

#[derive(Deserialize)]
struct KeyslotObject {
    r#type: String,
    #[serde(default)]
    key_size: u64,
    area: Area,
    #[serde(default)]
    af: Splitter,
    #[serde(default)]
    kdf: KdfObject,
    priority: Option<u64>,
}

#[derive(Deserialize)]
struct Area {
    r#type: String,
    offset: Number,
    size: Number,
    #[serde(default)]
    encryption: String,
    #[serde(default)]
    key_size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Splitter {
    r#type: String,
    stripes: u64,
    hash: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KdfObject {
    r#type: String,
    salt: Base64,
    hash: String,
    iterations: u64,
    time: u64,
    memory: u64,
    cpus: u64,
}

#[derive(Deserialize)]
struct TokenObject {
    r#type: String,
    keyslots: Vec<Index>,
}

#[derive(Deserialize)]
struct SegmentObject {
    r#type: String,
    offset: Number,
    size: String,
    #[serde(default)]
    iv_tweak: Number,
    #[serde(default)]
    encryption: String,
    sector_size: Option<u64>,
    integrity: Option<Integrity>,
}

#[derive(Deserialize)]
struct Integrity {
    r#type: String,
    journal_encryption: Option<String>,
    journal_integrity: Option<String>,
    key_size: Option<usize>,
}

impl Integrity {
    /// Its type, with any variation that makes it one that we lack.
    fn name(&self) -> String {
        let Self { r#type, journal_encryption, journal_integrity, key_size } = self;
        let usual = r#type.parse().map(crate::Integrity::key_size).ok();
        if journal_encryption.iter().chain(journal_integrity).any(|value| value != "none") {
            format!("{type} with a protected journal")
        } else if let Some(size) = key_size.filter(|&size| size > 0 && Some(size) != usual) {
            format!("{type} with a key of {size} bytes")
        } else {
            r#type.clone()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DigestObject {
    r#type: String,
    keyslots: Vec<Index>,
    segments: Vec<Index>,
    hash: String,
    iterations: u64,
    salt: Base64,
    digest: Base64,
}

#[derive(Deserialize)]
struct Config {
    json_size: Number,
    keyslots_size: Number,
    #[serde(default)]
    requirements: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    mandatory: Vec<String>,
}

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
    let mut bound = slots.iter().filter(|slot| slot.bound);
    let tokens = document.tokens.iter().map(|(index, token)| Token {
        index: index.0,
        kind: token.r#type.clone(),
        key_slots: token.keyslots.iter().map(|index| index.0).collect(),
    });
    Ok(Metadata {
        format: Format::Luks2,
        uuid: replica.uuid(),
        label: replica.label(),
        size: room.end,
        segment,
        digest: digest.map(|digest| KeyDigest {
            kdf: Kdf::pbkdf2(&digest.hash, cost(digest.iterations)),
            salt: digest.salt.0.clone(),
            value: digest.digest.0.clone(),
        }),
        key_length: bound.find_map(|slot| Some(slot.wrapping.as_ref().ok()?.key_length)),
        slots,
        tokens: tokens.collect(),
        requirements,
        warnings: Vec::new(),
    })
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

impl SegmentObject {
    fn checked(&self) -> Result<Segment> {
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
