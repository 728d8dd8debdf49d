//! Writing LUKS2's JSON. An edit opens only the objects on its way, and every other value keeps
//! its exact text, so what other programs stored there survives.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::crypt::Segment;
use crate::luks::NewSlot;
use crate::luks::wrapping::KeyDigest;
use crate::{Error, Result};

/// The JSON of a volume with no key slot.
pub(super) fn new(segment: &Segment, digest: &KeyDigest, json_size: u64, keyslots: u64) -> String {
    let mut document = json!({
        "keyslots": {},
        "tokens": {},
        "segments": {"0": {
            "type": "crypt",
            "offset": segment.offset.to_string(),
            "size": "dynamic",
            "iv_tweak": "0",
            "encryption": segment.cipher,
            "sector_size": segment.sector_size,
        }},
        "digests": {"0": {
            "type": "pbkdf2",
            "keyslots": [],
            "segments": ["0"],
            "hash": digest.kdf.hash,
            "iterations": digest.kdf.iterations,
            "salt": BASE64_STANDARD.encode(&digest.salt),
            "digest": BASE64_STANDARD.encode(&digest.value),
        }},
        "config": {"json_size": json_size.to_string(), "keyslots_size": keyslots.to_string()},
    });
    if let Some(integrity) = &segment.integrity {
        document["segments"]["0"]["integrity"] =
            json!({"type": integrity, "journal_encryption": "none", "journal_integrity": "none"});
    }
    document.to_string()
}

/// `json` with `slot` added or replaced, and listed under the digest called `digest`.
pub(super) fn with_slot(json: &str, slot: &NewSlot<'_>, digest: &str) -> Result<String> {
    let NewSlot { index, area, wrapping } = slot;
    let (name, kdf) = (index.to_string(), &wrapping.kdf);
    let argon2 = kdf.hash.is_none();
    let fields = json!({
        "type": "luks2",
        "key_size": wrapping.key_length,
        "af": {"type": "luks1", "stripes": wrapping.stripes, "hash": wrapping.split_hash},
        "area": {
            "type": "raw",
            "offset": area.start.to_string(),
            "size": (area.end - area.start).to_string(),
            "encryption": wrapping.cipher,
            "key_size": wrapping.cipher_key_length,
        },
        "kdf": {
            "type": kdf.algorithm.to_string(),
            "salt": BASE64_STANDARD.encode(&wrapping.salt),
            "hash": kdf.hash,
            "iterations": (!argon2).then_some(kdf.iterations),
            "time": argon2.then_some(kdf.iterations),
            "memory": kdf.memory_kib,
            "cpus": kdf.parallel,
        },
    });
    edited(json, |root| {
        root.merge(&json!({"keyslots": {&name: fields}}))?;
        root.within("digests", |digests| {
            digests.within(digest, |digest| {
                let mut slots = digest.names("keyslots")?;
                if !slots.contains(&name) {
                    slots.push(name.clone());
                }
                digest.set("keyslots", &slots)
            })
        })
    })
}

/// `json` with no mention of slot `index`.
pub(super) fn without_slot(json: &str, index: u32) -> Result<String> {
    let name = index.to_string();
    edited(json, |root| {
        root.merge(&json!({"keyslots": {&name: null}}))?;
        for section in ["tokens", "digests"] {
            root.within(section, |entries| {
                for key in Vec::from_iter(entries.0.keys().cloned()) {
                    let mut entry = entries.child(&key)?;
                    let mut slots = entry.names("keyslots")?;
                    if !slots.contains(&name) {
                        continue;
                    }
                    slots.retain(|slot| *slot != name);
                    entry.set("keyslots", &slots)?;
                    entries.set(&key, &entry)?;
                    // A digest must belong to something, but a token need not.
                    if section == "digests"
                        && slots.is_empty()
                        && entry.names("segments")?.is_empty()
                    {
                        entries.0.remove(&key);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    })
}

pub(super) fn bad_json(error: serde_json::Error) -> Error {
    // The message may quote any amount of the header.
    let reason: String = error.to_string().chars().take(200).collect();
    Error::damaged(format!("its JSON is invalid: {reason}"))
}

fn edited(json: &str, change: impl FnOnce(&mut Object) -> Result<()>) -> Result<String> {
    let mut root = serde_json::from_str(json).map_err(bad_json)?;
    change(&mut root)?;
    serde_json::to_string(&root).map_err(bad_json)
}

/// A JSON object whose values stay as text.
#[derive(Default, Deserialize, Serialize)]
struct Object(BTreeMap<String, Box<RawValue>>);

impl Object {
    fn get<'a, T: Default + Deserialize<'a>>(&'a self, key: &str) -> Result<T> {
        let value = self.0.get(key).map(|raw| serde_json::from_str(raw.get()));
        Ok(value.transpose().map_err(bad_json)?.unwrap_or_default())
    }

    fn child(&self, key: &str) -> Result<Self> {
        self.get(key)
    }

    fn names(&self, key: &str) -> Result<Vec<String>> {
        self.get(key)
    }

    fn set(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        self.0.insert(key.to_owned(), to_raw_value(value).map_err(bad_json)?);
        Ok(())
    }

    fn within(&mut self, key: &str, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut child = self.child(key)?;
        change(&mut child)?;
        self.set(key, &child)
    }

    /// Applies a JSON merge patch (RFC 7396): objects merge, and null removes.
    fn merge(&mut self, patch: &Value) -> Result<()> {
        for (key, value) in patch.as_object().into_iter().flatten() {
            match value {
                Value::Null => drop(self.0.remove(key)),
                Value::Object(_) => self.within(key, |child| child.merge(value))?,
                _ => self.set(key, value)?,
            }
        }
        Ok(())
    }
}
