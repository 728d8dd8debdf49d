//! The defaults that keep a slip from costing data or protection.

mod hidden;
mod inputs;
mod locks;
mod noise;
mod protection;
mod signatures;
mod tries;
mod write_limit;

use crate::mount::site::Site;
use crate::support::CHEAP_KDF;

impl Site {
    /// Runs `script`, in which `$NEW` gives a new container a quick key slot, and `exits N TEXT
    /// COMMAND...` demands that exit code and that message.
    #[track_caller]
    pub(crate) fn checked(&self, script: &str) -> String {
        const EXITS: &str = r#"exits() {
        local said code=0; said=$("${@:3}" 2>&1) || code=$?
        [[ $code == "$1" && $said == *"$2"* ]] || { echo "${*:3}: $code: $said" >&2; false; }
    }"#;
        self.sh(&format!("{EXITS}\nKDF='{CHEAP_KDF}'; NEW=\"--key-file key $KDF\"\n{script}"))
    }
}
