//! Results for scripts.

use std::fmt::Write;

use sectorlock_container::volume::{Info, KeySlot};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::terminal;

pub(crate) fn print(value: &Value) -> Result<()> {
    terminal::print(text(value))
}

pub(crate) fn text(value: &Value) -> String {
    // JSON escapes only ASCII's control characters, but a terminal acts on others too.
    let mut text = String::new();
    for character in format!("{value:#}").chars() {
        let _ = if character != '\n' && terminal::is_control(character) {
            write!(text, "\\u{:04x}", u32::from(character))
        } else {
            text.write_char(character)
        };
    }
    text
}

/// Sets `object[key]` to a name as text. One that is not UTF-8 also gets `KEY_hex`, its bytes.
pub(crate) fn insert_name(object: &mut Value, key: &str, bytes: &[u8]) {
    object[key] = String::from_utf8_lossy(bytes).into();
    if str::from_utf8(bytes).is_err() {
        object[format!("{key}_hex")] = hex::encode(bytes).into();
    }
}

pub(crate) fn key_slot(info: &Info, slot: &KeySlot) -> Value {
    json!({
        "index": slot.index,
        "pbkdf": slot.kdf.algorithm.to_string(),
        "hash": slot.kdf.hash,
        "iterations": slot.kdf.iterations,
        "memory_kib": slot.kdf.memory_kib,
        "parallel": slot.kdf.parallel,
        "cipher": slot.cipher,
        "key_size": slot.key_bits,
        "opens_volume": slot.opens_volume,
        "recovery_key": info.is_recovery_slot(slot.index),
    })
}
