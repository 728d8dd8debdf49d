//! The options of a new VeraCrypt volume.

use sectorlock_block::BlockDevice;

use super::{CreateOptions, Plan};
use crate::truecrypt::NewVolume;
use crate::{Error, Format, OpenOptions, Passphrase, Result, TrueCryptOptions, Volume, VolumeKey};

impl CreateOptions {
    /// Makes a VeraCrypt volume, with the PIM, keyfiles, hash and cipher of `options`.
    ///
    /// Fill the device with random bytes first, or it shows how much is used, and where.
    #[must_use]
    pub fn with_veracrypt(self, options: TrueCryptOptions) -> Self {
        Self { veracrypt: Some(options), ..self.with_format(Format::VeraCrypt) }
    }

    /// Adds a hidden volume of `size` bytes to the VeraCrypt volume that the device holds already.
    ///
    /// It takes the end of the outer volume, whatever is there, and replaces any other hidden one.
    #[must_use]
    pub fn with_hidden_size(self, size: u64) -> Self {
        Self { hidden_size: Some(size), ..self.with_format(Format::VeraCrypt) }
    }

    /// The options that find an outer or a `hidden` volume which has the same PIM and keyfiles,
    /// whatever its hash.
    pub fn search_options(&self, hidden: bool) -> OpenOptions {
        let factors = self.veracrypt.clone().unwrap_or_default().without_hash().with_hidden(hidden);
        OpenOptions::new().with_format(Format::VeraCrypt).with_truecrypt(factors)
    }

    /// What opens the new volume. Naming its hash saves trying the others.
    pub(super) fn veracrypt_factors(&self) -> TrueCryptOptions {
        self.new_veracrypt().map(NewVolume::factors).unwrap_or_default()
    }

    fn new_veracrypt(&self) -> Result<NewVolume> {
        let (cipher, hash) = (self.cipher().to_string(), self.kdf.name_for_veracrypt()?);
        NewVolume::new(self.veracrypt.clone().unwrap_or_default(), &cipher, hash, self.hidden_size)
    }

    pub(super) fn plan_veracrypt(&self, device_size: u64) -> Result<Plan> {
        let plan = self.new_veracrypt()?.plan(device_size)?;
        let given = [self.key_bits, self.volume_key.as_ref().map(|key| 8 * key.len())];
        match given.into_iter().flatten().find(|&bits| bits != plan.key_bits) {
            Some(bits) => Err(Error::invalid(format!(
                "in VeraCrypt this cipher takes a key of {} bits, not {bits}",
                plan.key_bits
            ))),
            None => self.cipher().check_fit_for_new_data(self.volume_key.as_ref()).map(|()| plan),
        }
    }

    pub(super) fn veracrypt_size_for(&self, payload_size: u64) -> u64 {
        let outer = if self.hidden_size.is_some() { NewVolume::LEAST_OUTER } else { 0 };
        payload_size.min(u64::MAX / 2).next_multiple_of(512) + outer + NewVolume::OVERHEAD
    }

    pub(super) fn create_veracrypt(
        &self,
        device: Box<dyn BlockDevice>,
        passphrase: &Passphrase,
        key: &VolumeKey,
    ) -> Result<Volume> {
        self.new_veracrypt()?.create(device, passphrase, key)
    }
}
