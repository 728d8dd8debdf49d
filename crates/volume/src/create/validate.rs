//! Options that a format has no place for. Dropping one in silence could cost a volume or a factor.

use super::CreateOptions;
use crate::{CipherSpec, Error, Format, Result};

impl CreateOptions {
    pub(super) fn validate_for_format(&self) -> Result<()> {
        let format = self.chosen_format();
        let (is_bare, is_veracrypt) = (format == Format::Integrity, format == Format::VeraCrypt);
        let lacks_luks = is_bare || is_veracrypt;
        let has_cipher = self.cipher() != CipherSpec::default() || self.key_bits.is_some();
        let is_detached = self.detached || self.header.is_some();
        let needless = [
            (is_bare && has_cipher, "cipher"),
            (is_bare && (is_detached || self.header_size.is_some()), "header"),
            (is_veracrypt && is_detached, "detached header"),
            (is_veracrypt && self.header_size.is_some(), "choice of header size"),
            (
                is_veracrypt && self.sector_size.is_some_and(|size| size != 512),
                "sectors but of 512 bytes",
            ),
            (is_veracrypt && self.integrity.is_some(), "integrity"),
            (lacks_luks && self.key_slot != 0, "key slots"),
            (lacks_luks && self.label.is_some(), "label"),
            (lacks_luks && self.uuid.is_some(), "UUID"),
            #[cfg(feature = "truecrypt")]
            (!is_veracrypt && self.hidden_size.is_some(), "hidden volume"),
            #[cfg(feature = "truecrypt")]
            (!is_veracrypt && self.veracrypt.is_some(), "PIM, keyfiles or other VeraCrypt options"),
        ];
        needless.into_iter().find(|&(given, _)| given).map_or(Ok(()), |(_, name)| {
            Err(Error::invalid(format!("a {format} volume has no {name}")))
        })
    }
}
