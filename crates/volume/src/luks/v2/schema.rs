//! The objects of LUKS2's JSON, before they are checked.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Document {
    pub(super) keyslots: BTreeMap<Index, KeyslotObject>,
    pub(super) tokens: BTreeMap<Index, TokenObject>,
    pub(super) segments: BTreeMap<Index, SegmentObject>,
    pub(super) digests: BTreeMap<Index, DigestObject>,
    pub(super) config: Config,
}

/// The name of a key slot, token, segment or digest: a number, spelt in the one way that an edit
/// will look for.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub(super) struct Index(pub(super) u32);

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
pub(super) struct Number(pub(super) u64);

impl TryFrom<String> for Number {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self).map_err(|_| "a size or offset is not a number below 2^64")
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Base64(pub(super) Vec<u8>);

impl TryFrom<String> for Base64 {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self).map_err(|_| "a salt or digest is not base64")
    }
}

#[derive(Deserialize)]
pub(super) struct KeyslotObject {
    pub(super) r#type: String,
    #[serde(default)]
    pub(super) key_size: u64,
    pub(super) area: Area,
    #[serde(default)]
    pub(super) af: Splitter,
    #[serde(default)]
    pub(super) kdf: KdfObject,
    pub(super) priority: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Area {
    pub(super) r#type: String,
    pub(super) offset: Number,
    pub(super) size: Number,
    #[serde(default)]
    pub(super) encryption: String,
    #[serde(default)]
    pub(super) key_size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Splitter {
    pub(super) r#type: String,
    pub(super) stripes: u64,
    pub(super) hash: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KdfObject {
    pub(super) r#type: String,
    pub(super) salt: Base64,
    pub(super) hash: String,
    pub(super) iterations: u64,
    pub(super) time: u64,
    pub(super) memory: u64,
    pub(super) cpus: u64,
}

#[derive(Deserialize)]
pub(super) struct TokenObject {
    pub(super) r#type: String,
    pub(super) keyslots: Vec<Index>,
}

#[derive(Deserialize)]
pub(super) struct SegmentObject {
    pub(super) r#type: String,
    pub(super) offset: Number,
    pub(super) size: String,
    #[serde(default)]
    pub(super) iv_tweak: Number,
    #[serde(default)]
    pub(super) encryption: String,
    pub(super) sector_size: Option<u64>,
    pub(super) integrity: Option<Integrity>,
    #[serde(default)]
    pub(super) flags: serde_json::Value,
}

#[derive(Deserialize)]
pub(super) struct Integrity {
    pub(super) r#type: String,
    pub(super) journal_encryption: Option<String>,
    pub(super) journal_integrity: Option<String>,
    pub(super) key_size: Option<usize>,
}

impl Integrity {
    /// Its type, with any variation that makes it one that we lack.
    pub(super) fn name(&self) -> String {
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
pub(super) struct DigestObject {
    pub(super) r#type: String,
    pub(super) keyslots: Vec<Index>,
    pub(super) segments: Vec<Index>,
    pub(super) hash: String,
    pub(super) iterations: u64,
    pub(super) salt: Base64,
    pub(super) digest: Base64,
}

#[derive(Deserialize)]
pub(super) struct Config {
    pub(super) json_size: Number,
    pub(super) keyslots_size: Number,
    #[serde(default)]
    pub(super) requirements: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Requirements {
    pub(super) mandatory: Vec<String>,
}
