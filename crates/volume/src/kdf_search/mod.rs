//! For headers that name neither their key derivation nor their cipher, so that all must be tried.

mod algorithm;
mod chain;
mod prf;
mod search;

use std::fmt;
use std::sync::Arc;

pub(crate) use algorithm::Algorithm;
pub(crate) use chain::{Blocks, Chain};
pub(crate) use prf::Prf;
#[cfg(any(feature = "truecrypt", sectorlock_fuzzing))]
pub(crate) use search::derive;
pub(crate) use search::{Attempt, Stretch, search};
use sectorlock_block::{BlockDevice, Unaligned};

use crate::Result;
use crate::secret::SecretBytes;

/// The size of a header, and of the unit in which data is encrypted.
pub(crate) const UNIT: usize = 512;

/// How far the search for a header's key derivation has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The hash or function that is being tried now.
    pub name: &'static str,
    /// How many steps have been started on this copy of the header.
    pub step: usize,
    /// How many there are, if none fits.
    pub steps: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Observer(pub(crate) Option<Arc<dyn Fn(Trial) + Send + Sync>>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}

pub(crate) fn read_header(device: &dyn BlockDevice, offset: u64) -> Result<[u8; UNIT]> {
    let mut header = [0; UNIT];
    Unaligned::new(device).read_at(offset, &mut header)?;
    Ok(header)
}

/// `passphrase` as a Western Windows program would have stored it, if that differs from UTF-8.
pub(crate) fn windows_1252(passphrase: &[u8]) -> Option<SecretBytes> {
    let text = str::from_utf8(passphrase).ok().filter(|text| !text.is_ascii())?;
    let mut bytes = SecretBytes::zeroed(text.chars().count());
    let mut encoder = encoding_rs::WINDOWS_1252.new_encoder();
    let (outcome, ..) = encoder.encode_from_utf8_without_replacement(text, &mut bytes, true);
    (outcome == encoding_rs::EncoderResult::InputEmpty).then_some(bytes)
}
