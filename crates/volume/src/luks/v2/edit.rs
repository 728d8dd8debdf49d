//! Writing LUKS2's JSON. An edit opens only the objects on its way, and every other value keeps
//! its exact text, so what other programs stored there survives.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::crypt::Segment;
use crate::luks::wrapping::KeyDigest;
use crate::luks::{NewEntry, NewSlot, tokens};
use crate::{Error, Result};

/// cryptsetup's limit.
const TOKENS: u32 = 32;

/// The JSON of a volume with no key slot.
pub(super) fn new(segment: &Segment, digest: &KeyDigest, json_size: u64, keyslots: u64) -> String {
    let mut document = json!({
        "keyslots": {},
        "tokens": {},
        "segments": {"0": segment_fields(segment)},
        "digests": {"0": digest_fields(digest)},
        "config": {"json_size": json_size.to_string(), "keyslots_size": keyslots.to_string()},
    });
    document["digests"]["0"]["segments"] = json!(["0"]);
    if let Some(integrity) = &segment.integrity {
        document["segments"]["0"]["integrity"] =
            json!({"type": integrity, "journal_encryption": "none", "journal_integrity": "none"});
    }
    document.to_string()
}

pub(super) fn segment_fields(segment: &Segment) -> Value {
    json!({
        "type": "crypt",
        "offset": segment.offset.to_string(),
        "size": segment.size.map_or("dynamic".to_owned(), |size| size.to_string()),
        "iv_tweak": segment.numbering.first.to_string(),
        "encryption": segment.cipher,
        "sector_size": segment.sector_size,
    })
}

/// Those of a digest that belongs to nothing yet.
pub(super) fn digest_fields(digest: &KeyDigest) -> Value {
    json!({
        "type": "pbkdf2",
        "keyslots": [],
        "segments": [],
        "hash": digest.kdf.hash,
        "iterations": digest.kdf.iterations,
        "salt": BASE64_STANDARD.encode(&digest.salt),
        "digest": BASE64_STANDARD.encode(&digest.value),
    })
}

pub(super) fn slot_fields(slot: &NewSlot<'_>) -> Value {
    let NewSlot { entry: NewEntry { wrapping, .. }, area } = slot;
    let kdf = &wrapping.kdf;
    let argon2 = kdf.hash.is_none();
    json!({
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
    })
}

/// `json` with `slot` added or replaced, and listed under the digest called `digest`.
pub(super) fn with_slot(json: &str, slot: &NewSlot<'_>, digest: &str) -> Result<String> {
    let NewEntry { index, is_recovery_key, token, .. } = &slot.entry;
    let (name, fields) = (index.to_string(), slot_fields(slot));
    edited(json, |root| {
        root.merge(&json!({"keyslots": {&name: fields}}))?;
        root.within("tokens", |all| {
            all.unlist(&name, tokens::describes_passphrase, |_| Ok(true))?;
            let recovery = is_recovery_key.then(|| json!({"type": tokens::RECOVERY}));
            let Some(mut token) = token.cloned().or(recovery) else { return Ok(()) };
            token["keyslots"] = json!([&name]);
            all.set(&free_token(all)?, &token)
        })?;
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

fn free_token(all: &Object) -> Result<String> {
    let free = (0..TOKENS).map(|index| index.to_string()).find(|name| !all.0.contains_key(name));
    free.ok_or_else(|| Error::NoRoomForKey("every token is in use, and one more is needed".into()))
}

/// The text of the token with this number.
pub(super) fn token_at(json: &str, index: u32) -> Option<String> {
    let all = serde_json::from_str::<Object>(json).ok()?.child("tokens").ok()?;
    Some(all.0.get(&index.to_string())?.get().to_owned())
}

/// The text of the first token of this type.
pub(super) fn token(json: &str, kind: &str) -> Result<Option<String>> {
    let all = serde_json::from_str::<Object>(json).map_err(bad_json)?.child("tokens")?;
    Ok(all.find(kind).map(|name| all.0[&name].get().to_owned()))
}

/// `json` with `fields` in the first token of this type, which is added if there is none.
pub(super) fn with_token(json: &str, kind: &str, fields: &Value) -> Result<String> {
    edited(json, |root| {
        root.within("tokens", |all| {
            let name = all.find(kind).map_or_else(|| free_token(all), Ok)?;
            all.within(&name, |token| {
                token.merge(&json!({"type": kind, "keyslots": []}))?;
                token.merge(fields)
            })
        })
    })
}

/// `json` with no mention of slot `index`.
pub(super) fn without_slot(json: &str, index: u32) -> Result<String> {
    let name = index.to_string();
    edited(json, |root| {
        root.merge(&json!({"keyslots": {&name: null}}))?;
        // A token that we do not know may be of use with no slot.
        root.within("tokens", |all| {
            all.unlist(&name, |_| true, |token| Ok(tokens::describes_passphrase(&token.kind()?)))
        })?;
        // A digest must belong to something.
        root.within("digests", |all| {
            all.unlist(&name, |_| true, |digest| Ok(digest.names("segments")?.is_empty()))
        })
    })
}

pub(super) fn bad_json(error: serde_json::Error) -> Error {
    // The message may quote any amount of the header.
    let reason: String = error.to_string().chars().take(200).collect();
    Error::damaged(format!("its JSON is invalid: {reason}"))
}

/// `json` after a merge patch.
pub(super) fn patched(json: &str, patch: &Value) -> Result<String> {
    edited(json, |root| root.merge(patch))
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

    fn kind(&self) -> Result<String> {
        self.get("type")
    }

    /// The name of the first child of this type.
    fn find(&self, kind: &str) -> Option<String> {
        let is_it =
            |key: &&String| self.child(key).and_then(|it| it.kind()).is_ok_and(|it| it == kind);
        self.0.keys().find(is_it).cloned()
    }

    /// Takes `slot` from the lists of those children whose type `applies`. A child that is left with
    /// no slot is removed if it is then `useless`.
    fn unlist(
        &mut self,
        slot: &str,
        applies: fn(&str) -> bool,
        useless: fn(&Self) -> Result<bool>,
    ) -> Result<()> {
        for key in Vec::from_iter(self.0.keys().cloned()) {
            let mut child = self.child(&key)?;
            let mut slots = child.names("keyslots")?;
            if !slots.iter().any(|name| name == slot) || !applies(&child.kind()?) {
                continue;
            }
            slots.retain(|name| name != slot);
            if slots.is_empty() && useless(&child)? {
                self.0.remove(&key);
            } else {
                child.set("keyslots", &slots)?;
                self.set(&key, &child)?;
            }
        }
        Ok(())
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
