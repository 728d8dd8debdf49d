use super::State;
use super::zone::ALIGNMENT;
use crate::luks::metadata::Metadata;
use crate::{CipherSpec, Error, Result};

/// Each hotzone costs six flushes, and two are in memory at once.
pub(super) const DEFAULT_HOTZONE: u64 = 32 << 20;
/// cryptsetup's limit.
const MAX_HOTZONE: u64 = 1 << 30;

/// What a [`Reencryption`](super::Reencryption) changes besides the key, and how it goes about it.
#[derive(Clone, Debug, Default)]
pub struct ReencryptOptions {
    pub(super) cipher: Option<CipherSpec>,
    pub(super) key_bits: Option<usize>,
    hotzone_size: Option<u64>,
    pub(super) passes_damage: bool,
}

impl ReencryptOptions {
    /// A new key of the same size, for the same cipher.
    pub fn new() -> Self {
        Self::default()
    }

    /// Changes the cipher. For CBC or a wide-block cipher, the sectors become 512 bytes.
    #[must_use]
    pub fn with_cipher(self, cipher: CipherSpec) -> Self {
        Self { cipher: Some(cipher), ..self }
    }

    /// Sets the size of the new key. With another cipher, the default is that cipher's.
    #[must_use]
    pub fn with_key_bits(self, bits: usize) -> Self {
        Self { key_bits: Some(bits), ..self }
    }

    /// Sets the most that is rewritten in one step: a multiple of 4096 bytes, up to 1 GiB. The default
    /// is 32 MiB. Twice as much memory is used.
    #[must_use]
    pub fn with_hotzone_size(self, bytes: u64) -> Self {
        Self { hotzone_size: Some(bytes), ..self }
    }

    /// Chooses whether to go on past an [unmatched sector](Error::UnmatchedSector). It is then taken
    /// to have the new key, as cryptsetup takes it, and whatever it held is lost.
    #[must_use]
    pub fn with_damage_passed(self, passes_damage: bool) -> Self {
        Self { passes_damage, ..self }
    }

    pub(super) fn hotzone_size(&self) -> u64 {
        self.hotzone_size.unwrap_or(DEFAULT_HOTZONE)
    }

    pub(super) fn check(&self) -> Result<()> {
        let size = self.hotzone_size();
        if !size.is_multiple_of(ALIGNMENT) || !(1..=MAX_HOTZONE).contains(&size) {
            return Err(Error::invalid("a hotzone is a multiple of 4096 bytes, up to 1 GiB"));
        }
        Ok(())
    }

    /// Refuses a cipher or key size other than the one that `state` is changing to.
    pub(super) fn check_agrees(&self, metadata: &Metadata, state: &State) -> Result<()> {
        let (cipher, bits) = (state.new.segment.spec()?, 8 * metadata.key_length.unwrap_or(0));
        if self.cipher.as_ref().is_some_and(|wanted| *wanted != cipher)
            || self.key_bits.is_some_and(|wanted| wanted != bits)
        {
            return Err(Error::invalid(format!(
                "a reencryption to {cipher} with a key of {bits} bits has begun, and must be \
                 finished first"
            )));
        }
        Ok(())
    }
}
