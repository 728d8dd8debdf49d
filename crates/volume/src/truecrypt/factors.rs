//! What goes into the key of a header, besides its passphrase.

use std::fmt;
use std::io::{self, Read};

use crate::crc32;
use crate::secret::SecretBytes;

/// Only this much of a keyfile counts.
const KEYFILE_LIMIT: usize = 1 << 20;
/// The longest passphrase of TrueCrypt, and the size of the pool that goes with one.
pub(super) const SHORT_POOL: usize = 64;
/// The same for VeraCrypt's longer passphrases.
pub(super) const LONG_POOL: usize = 128;

/// The keyfiles of a TrueCrypt or VeraCrypt volume, mixed together.
#[derive(Clone, Default)]
pub struct Keyfiles {
    pool: Option<SecretBytes>,
}

impl Keyfiles {
    /// None.
    pub fn new() -> Self {
        Self::default()
    }

    /// Mixes in one more keyfile, of which the first MiB counts. Their order does not matter.
    ///
    /// # Errors
    /// What `keyfile` reports, or [`io::ErrorKind::InvalidData`] if it is empty.
    pub fn with_keyfile(mut self, keyfile: impl Read) -> io::Result<Self> {
        let bytes = SecretBytes::read_from(keyfile.take(KEYFILE_LIMIT as u64), KEYFILE_LIMIT)?;
        if bytes.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the keyfile is empty"));
        }
        let pool = self.pool.get_or_insert_with(|| SecretBytes::zeroed(LONG_POOL));
        let mut register = crc32::START;
        for (position, &byte) in bytes.iter().enumerate() {
            register = crc32::step(register, byte);
            add(&mut pool[4 * position % LONG_POOL..], &register.to_be_bytes());
        }
        Ok(self)
    }

    pub(super) fn has_keyfile(&self) -> bool {
        self.pool.is_some()
    }

    /// What the key derivation is given, for a passphrase of [`LONG_POOL`] bytes at most.
    pub(super) fn secret(&self, passphrase: &[u8]) -> SecretBytes {
        let Some(pool) = &self.pool else { return SecretBytes::copy_of(passphrase) };
        let size = if passphrase.len() > SHORT_POOL { LONG_POOL } else { SHORT_POOL };
        let mut secret = SecretBytes::zeroed(size);
        pool.chunks(size).chain([passphrase]).for_each(|part| add(&mut secret, part));
        secret
    }
}

impl fmt::Debug for Keyfiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyfiles").finish_non_exhaustive()
    }
}

#[derive(Clone, Default)]
pub(super) struct Factors {
    pub(super) pim: u32,
    pub(super) hash: Option<String>,
    pub(super) keyfiles: Keyfiles,
}

fn add(sum: &mut [u8], bytes: &[u8]) {
    sum.iter_mut().zip(bytes).for_each(|(sum, &byte)| *sum = sum.wrapping_add(byte));
}
