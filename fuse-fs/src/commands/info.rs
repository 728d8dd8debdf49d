//! `info`: what the header says.

use sectorlock_container::volume::{self, HeaderState};
use sectorlock_container::{Access, OpenOptions};
use serde_json::{Value, json};

use crate::failure::{About, Result};
use crate::json;
use crate::make::describe_growth;
use crate::open::Opening;
use crate::terminal::{escape, print_fields, warn};
use crate::units::format_size;

/// Describe a container, with no need for its passphrase unless the header is encrypted
///
/// A key file that is given is tested.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  sectorlock info vault.img")]
pub(crate) struct Info {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Info {
    pub(crate) fn run(self, open: &Opening) -> Result<()> {
        let storage = open.storage(OpenOptions::new().with_access(Access::Inspect))?;
        let info = match storage.inspect() {
            Ok(HeaderState::Encrypted) => open.gather_for(storage)?.test_key()?.info,
            _ if open.names_a_key() => warned(open.gather_for(storage)?.test_key()?.info),
            Ok(HeaderState::Readable(info)) => warned(*info),
            Err(error) => return Err(error).about(open.file()),
        };
        if self.json { json::print(&to_json(&info)) } else { print_text(&info) }
    }
}

/// Unlocking gives the warnings of an encrypted header, and no others.
fn warned(info: volume::Info) -> volume::Info {
    info.warnings.iter().for_each(warn);
    info
}

fn print_text(info: &volume::Info) -> Result<()> {
    let exact = |bytes: u64| format!("{} ({bytes} bytes)", format_size(bytes));
    let key = info.key_bits.map(|bits| format!(", {bits}-bit key")).unwrap_or_default();
    let cipher = format!("{} ({}{key})", info.cipher_name, info.cipher);
    let overhead = info.overhead.map(|overhead| {
        format!(
            "{:.2}% for {}-byte tags, and a journal of {}; {} in all",
            100.0 * overhead.share,
            overhead.tag_size,
            format_size(overhead.journal_size),
            format_size(overhead.total_size)
        )
    });
    let requirements = (!info.requirements.is_empty()).then(|| info.requirements.join(", "));
    let fields = [
        ("Type", Some(info.format.to_string())),
        ("Label", info.label.clone()),
        ("UUID", info.uuid.clone()),
        ("Cipher", Some(cipher)),
        ("Integrity", info.integrity.clone()),
        ("Overhead", overhead),
        ("Sector size", Some(format!("{} bytes", info.sector_size))),
        ("Payload offset", Some(exact(info.payload_offset))),
        ("Payload size", Some(exact(info.payload_size))),
        ("Grows", info.abilities.auto_growth.map(describe_growth)),
        ("Requires", requirements),
    ];
    let slots = info.key_slots.iter().map(|slot| {
        let remark = match (slot.opens_volume, info.is_recovery_slot(slot.index)) {
            (false, _) => " (does not open the data)",
            (true, true) => " (recovery key)",
            (true, false) => "",
        };
        (format!("Key slot {}", slot.index), format!("{}{remark}", slot.kdf))
    });
    let tokens =
        info.tokens.iter().map(|token| (format!("Token {}", token.index), token.kind.clone()));
    let present = fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let details = info.details.iter().map(|(name, value)| (label(name), value.clone()));
    let all: Vec<_> = present.chain(details).chain(slots).chain(tokens).collect();
    print_fields(&all.iter().map(|(name, value)| (&**name, escape(value))).collect::<Vec<_>>())
}

/// `key_derivation` as "Key derivation".
fn label(name: &str) -> String {
    let (initial, rest) = name.split_at_checked(1).unwrap_or_default();
    initial.to_uppercase() + &rest.replace('_', " ")
}

fn to_json(info: &volume::Info) -> Value {
    let tokens = info.tokens.iter().map(
        |token| json!({ "index": token.index, "type": token.kind, "key_slots": token.key_slots }),
    );
    let details = info.details.iter().map(|(name, value)| (*name, &**value));
    json!({
        "type": info.format.name(),
        "label": info.label,
        "uuid": info.uuid,
        "cipher": info.cipher,
        "cipher_name": info.cipher_name,
        "key_size": info.key_bits,
        "integrity": info.integrity,
        "overhead": info.overhead.map(|overhead| json!({
            "percent": 100.0 * overhead.share,
            "tag_size": overhead.tag_size,
            "journal_size": overhead.journal_size,
            "total_size": overhead.total_size,
        })),
        "sector_size": info.sector_size,
        "payload_offset": info.payload_offset,
        "payload_size": info.payload_size,
        "growth": info.abilities.auto_growth.map(|policy| json!({
            "max_size": policy.max_size,
            "allocation": policy.allocation,
        })),
        "key_slots": info.key_slots.iter().map(|slot| json::key_slot(info, slot)).collect::<Value>(),
        "tokens": tokens.collect::<Value>(),
        "details": details.collect::<Value>(),
        "requirements": info.requirements,
        "warnings": info.warnings.iter().map(ToString::to_string).collect::<Value>(),
    })
}
