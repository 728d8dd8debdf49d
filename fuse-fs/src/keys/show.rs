//! `key show`: what a key backup says.

use std::path::PathBuf;

use sectorlock_container::keys::backup::{KeyBackup, WrapAlgorithm};
use serde_json::{Value, json};

use crate::failure::{About, Result};
use crate::json;
use crate::open::backup::{read_backup, unwrap};
use crate::terminal::{escape, print_fields, warn};
use crate::units::format_size;

/// Describe an IEEE 1619 key backup, and test its wrap key if one is given
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  sectorlock key show vault.xml --wrap-key-file wrap.key")]
pub(crate) struct Show {
    /// The backup; - is standard input
    xml: PathBuf,

    /// The 32 bytes that wrap the key in the backup
    #[arg(long, value_name = "FILE")]
    wrap_key_file: Option<PathBuf>,

    /// Print the key itself as well, in hexadecimal
    #[arg(long)]
    show_key: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Show {
    pub(crate) fn run(self) -> Result<()> {
        let backup = read_backup(&self.xml)?;
        let (mut key, mut is_key_checked) = (None, backup.is_key_checked());
        if self.show_key || self.wrap_key_file.is_some() {
            let clear = unwrap(&backup, self.wrap_key_file.as_deref()).about(&self.xml)?;
            // GCM's own tag serves as a check value.
            is_key_checked =
                clear.is_key_checked() || backup.wrap_algorithm() == Some(WrapAlgorithm::Aes256Gcm);
            if self.show_key {
                key = Some(hex::encode(clear.key()?));
            }
        }
        if !is_key_checked || !backup.is_scope_checked() {
            warn(
                "damage to this backup may not show here; `sectorlock key test --key-backup` tries \
                 it on its container, and `sectorlock key export` makes one with check values",
            );
        }
        if self.json {
            json::print(&to_json(&backup, key, is_key_checked))
        } else {
            self.print_text(&backup, key, is_key_checked)
        }
    }

    fn print_text(
        &self,
        backup: &KeyBackup,
        key: Option<String>,
        is_key_checked: bool,
    ) -> Result<()> {
        let scope = backup.scope();
        let unit = match scope.unit_size() {
            Some(bytes) => format!("{} bits ({bytes} bytes)", scope.unit_bits()),
            None => format!("{} bits", scope.unit_bits()),
        };
        let bytes = u64::try_from(scope.units().saturating_mul(scope.unit_bits()) / 8).ok();
        let size = bytes.map(|bytes| format!(" ({})", format_size(bytes))).unwrap_or_default();
        let excess =
            if scope.exceeds_recommended_size() { "; over the advised 2^40 blocks" } else { "" };
        let bound = format!("attacker's advantage at most 2^{:.2}{excess}", scope.advantage_log2());
        let transform = backup.transform();
        let wrapping = match (backup.wrap_algorithm(), &self.wrap_key_file) {
            (None, _) => "none: the key is in the clear".to_owned(),
            (Some(algorithm), Some(_)) if is_key_checked => {
                format!("{algorithm}; the wrap key fits")
            }
            (Some(algorithm), _) => algorithm.to_string(),
        };
        let checked = match (is_key_checked, backup.is_scope_checked()) {
            (true, true) => "the key and the scope are undamaged",
            (true, false) => "the key is undamaged; the scope cannot be checked",
            (false, true) => "the scope is undamaged; the key cannot be checked",
            (false, false) => "none: the backup has no check values",
        };
        let fields = [
            ("ID", Some(hex::encode(backup.id()))),
            ("Comment", backup.comment().map(str::to_owned)),
            ("Standard", Some(backup.standard_number().to_owned())),
            ("Standard comment", backup.standard_comment().map(str::to_owned)),
            ("Transform", Some(format!("{transform} ({}-bit key)", transform.key_bits()))),
            ("Data unit", Some(unit)),
            ("Data units", Some(format!("{}{size}", scope.units()))),
            ("First tweak", Some(scope.start().to_string())),
            ("Tweak step", Some(scope.tweak_step().to_string())),
            ("Tweak width", backup.has_32_bit_tweaks().then(|| "32 bits".to_owned())),
            ("Payload offset", backup.payload_offset().map(|bytes| format!("{bytes} bytes"))),
            ("Security bound", Some(bound)),
            ("Wrapping", Some(wrapping)),
            ("Wrap key name", backup.wrap_key_name().map(str::to_owned)),
            ("Check", Some(checked.to_owned())),
            ("Key", key),
        ];
        let present = fields.into_iter().filter_map(|(name, value)| Some((name, escape(value?))));
        print_fields(&present.collect::<Vec<_>>())
    }
}

/// The scope's start and length are strings, because few JSON readers keep 128 bits.
fn to_json(backup: &KeyBackup, key: Option<String>, is_key_checked: bool) -> Value {
    let scope = backup.scope();
    let unit_bits = u64::try_from(scope.unit_bits());
    json!({
        "id": hex::encode(backup.id()),
        "comment": backup.comment(),
        "standard_number": backup.standard_number(),
        "standard_comment": backup.standard_comment(),
        "key_scope_start": scope.start().to_string(),
        "data_unit_size_bits": unit_bits.map_or(scope.unit_bits().to_string().into(), Value::from),
        "key_scope_length": scope.units().to_string(),
        "tweak_step": scope.tweak_step(),
        "tweak_bits": if backup.has_32_bit_tweaks() { 32 } else { 128 },
        "payload_offset": backup.payload_offset(),
        "advantage_log2": scope.advantage_log2(),
        "transform": backup.transform().name(),
        "key_length_bits": backup.transform().key_bits(),
        "wrap_algorithm": backup.wrap_algorithm().map(|algorithm| algorithm.name()),
        "wrap_key_name": backup.wrap_key_name(),
        "key_checked": is_key_checked,
        "scope_checked": backup.is_scope_checked(),
        "key": key,
    })
}
