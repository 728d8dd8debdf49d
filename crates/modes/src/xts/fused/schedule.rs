use crate::round_keys::RoundKeys;

/// All that a kernel needs of an XTS key.
#[derive(Clone)]
pub(super) struct Schedule {
    pub(super) encrypt: RoundKeys,
    pub(super) decrypt: RoundKeys,
    pub(super) tweak: RoundKeys,
}

impl Schedule {
    pub(super) fn new(data_key: &[u8], tweak_key: &[u8]) -> Self {
        let encrypt = RoundKeys::for_encryption(data_key);
        Self { decrypt: encrypt.inverted(), encrypt, tweak: RoundKeys::for_encryption(tweak_key) }
    }
}
