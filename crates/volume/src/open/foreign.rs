//! The formats of other systems, each behind its feature.

use sectorlock_block::BlockDevice;

use super::{Locked, OpenOptions};
use crate::{Error, Format, Result};

impl OpenOptions {
    /// Looks for TrueCrypt and then VeraCrypt, or for the [format](Self::with_format) named.
    #[cfg(feature = "truecrypt")]
    #[must_use]
    pub fn with_truecrypt(self, options: crate::TrueCryptOptions) -> Self {
        Self { truecrypt: Some(options), ..self }
    }

    /// What [`with_truecrypt`](Self::with_truecrypt) was given.
    #[cfg(feature = "truecrypt")]
    pub fn truecrypt_options(&self) -> Option<&crate::TrueCryptOptions> {
        self.truecrypt.as_ref()
    }

    /// Looks for FreeOTFE.
    #[cfg(feature = "freeotfe")]
    #[must_use]
    pub fn with_freeotfe(self, options: crate::FreeOtfeOptions) -> Self {
        Self { freeotfe: options, ..self.with_format(Format::FreeOtfe) }
    }

    /// Tells `observer`, from any thread, of each key derivation that is tried on an encrypted header.
    #[cfg(any(feature = "freeotfe", feature = "truecrypt"))]
    #[must_use]
    pub fn with_trial_observer(
        self,
        observer: impl Fn(crate::Trial) + Send + Sync + 'static,
    ) -> Self {
        Self { observer: crate::kdf_search::Observer(Some(std::sync::Arc::new(observer))), ..self }
    }

    /// `None` leaves the device to the formats of Linux.
    #[cfg_attr(not(feature = "bitlocker"), allow(unused_variables))]
    pub(super) fn find_foreign<'a>(
        &'a self,
        device: &'a dyn BlockDevice,
    ) -> Result<Option<Box<dyn Locked + 'a>>> {
        let detached = self.header.as_ref().map(|header| &*header.0);
        let format = self.format;
        #[cfg(feature = "truecrypt")]
        let format = format.or(self.truecrypt.as_ref().map(|_| Format::VeraCrypt));
        let found: Option<Box<dyn Locked + 'a>> = match format {
            Some(Format::Luks1 | Format::Luks2 | Format::Plain | Format::Integrity) => None,
            None if self.only_luks => None,
            #[cfg(feature = "truecrypt")]
            Some(Format::TrueCrypt | Format::VeraCrypt) => {
                Some(Box::new(crate::truecrypt::TrueCrypt {
                    options: self.truecrypt.clone().unwrap_or_default(),
                    format: self.format,
                    headers: detached.unwrap_or(device),
                    is_detached: detached.is_some(),
                    device_size: device.size(),
                    observer: &self.observer,
                }))
            }
            #[cfg(feature = "freeotfe")]
            Some(Format::FreeOtfe) => {
                let (options, observer) = (self.freeotfe.clone(), &self.observer);
                Some(Box::new(crate::freeotfe::FreeOtfe { options, device, detached, observer }))
            }
            #[cfg(feature = "bitlocker")]
            Some(Format::BitLocker) if detached.is_some() => {
                return Err(Error::invalid("BitLocker has no detached header"));
            }
            // LUKS2 can do without its first sector.
            #[cfg(feature = "bitlocker")]
            None if detached.is_none() && !has_first_sector(device) => None,
            #[cfg(feature = "bitlocker")]
            Some(Format::BitLocker) | None if detached.is_none() => {
                match (crate::bitlocker::BitLocker::read(device, format.is_some())?, format) {
                    (None, Some(format)) => return Err(Error::NoSignature(format)),
                    (found, _) => found.map(|found| Box::new(found) as _),
                }
            }
            Some(other) => return Err(Error::Unsupported(format!("{other}, in this build,"))),
            None => None,
        };
        if found.is_some() && self.key_slot.is_some() {
            return Err(Error::invalid("only in LUKS can a key slot be chosen"));
        }
        Ok(found)
    }
}

#[cfg(feature = "bitlocker")]
fn has_first_sector(device: &dyn BlockDevice) -> bool {
    sectorlock_block::Unaligned::new(device).read_at(0, &mut [0; 512]).is_ok()
}
