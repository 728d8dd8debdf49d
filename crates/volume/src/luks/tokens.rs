//! The LUKS2 tokens that say what kind of secret opens a key slot.

use super::metadata::Metadata;
use crate::{Info, Token};

/// The type with which systemd-cryptenroll marks a recovery key.
pub(super) const RECOVERY: &str = "systemd-recovery";
pub(super) const FIDO2: &str = "systemd-fido2";
/// With these a device or a server supplies the passphrase, and no person knows it.
const MACHINE_HELD: [&str; 4] = ["systemd-tpm2", FIDO2, "systemd-pkcs11", "clevis"];

/// Whether a token of this type is false once its slot has another passphrase, or none.
pub(super) fn describes_passphrase(kind: &str) -> bool {
    kind == RECOVERY || MACHINE_HELD.contains(&kind)
}

fn has_token(tokens: &[Token], index: u32, kinds: &[&str]) -> bool {
    tokens.iter().any(|token| kinds.contains(&&*token.kind) && token.key_slots.contains(&index))
}

impl Metadata {
    pub(super) fn is_recovery_slot(&self, index: u32) -> bool {
        has_token(&self.tokens, index, &[RECOVERY])
    }

    pub(super) fn is_machine_held(&self, index: u32) -> bool {
        has_token(&self.tokens, index, &MACHINE_HELD)
    }
}

impl Info {
    /// Whether a token marks key slot `index` as that of a recovery key. LUKS1 has no tokens.
    pub fn is_recovery_slot(&self, index: u32) -> bool {
        has_token(&self.tokens, index, &[RECOVERY])
    }
}
