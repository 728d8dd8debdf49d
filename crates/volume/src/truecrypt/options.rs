use std::io::{self, Read};
use std::ops::Range;

use crate::secret::SecretBytes;
use crate::{Info, crc32};

/// Only this much of a keyfile counts.
const KEYFILE_LIMIT: usize = 1 << 20;
/// The longest passphrase of TrueCrypt, and the size of the pool that goes with one.
pub(super) const SHORT_POOL: usize = 64;
/// The same for VeraCrypt's longer passphrases.
pub(super) const LONG_POOL: usize = 128;

/// What a TrueCrypt or VeraCrypt volume takes besides its passphrase.
///
/// ```
/// use std::sync::Arc;
///
/// use sectorlock_volume::{CreateOptions, Credential, OpenOptions, TrueCryptOptions};
/// # let disk = Arc::new(sectorlock_block::MemoryDevice::new(1 << 20));
///
/// let factors = TrueCryptOptions::new().with_pim(1).with_keyfile(&b"any file"[..])?;
/// let making = CreateOptions::new().with_veracrypt(factors.clone().with_cipher("aes-twofish"));
/// making.create(disk.clone(), &"correct horse".into())?;
///
/// let passphrase = Credential::Passphrase("correct horse".into());
/// let volume = OpenOptions::new().with_truecrypt(factors).open(disk, &passphrase)?;
/// assert_eq!(volume.info().cipher_name, "AES-Twofish");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct TrueCryptOptions {
    pub(super) pim: u32,
    pub(super) hash: Option<String>,
    pub(super) cipher: Option<String>,
    pub(super) hidden: bool,
    pub(super) backup: bool,
    pub(super) protected: Option<Range<u64>>,
    pool: Option<SecretBytes>,
}

impl TrueCryptOptions {
    /// The outer volume, with no PIM and no keyfile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets VeraCrypt's personal iterations multiplier. Zero is the default cost.
    #[must_use]
    pub fn with_pim(self, pim: u32) -> Self {
        Self { pim, ..self }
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

    /// Names the key derivation, which saves trying the others: `sha512`, `sha256`, `blake2s`,
    /// `whirlpool`, `streebog`, `ripemd160`, `sha1` or `argon2id`. A new volume's default is `sha512`.
    #[must_use]
    pub fn with_hash(self, name: &str) -> Self {
        Self { hash: Some(name.to_owned()), ..self }
    }

    /// Chooses a new volume's cipher, `aes` by default. Opening finds it out.
    ///
    /// A cascade is named as in VeraCrypt, `aes-twofish`, or as in cryptsetup, which has the reverse
    /// order and adds the mode: `twofish-aes-xts-plain64`.
    #[must_use]
    pub fn with_cipher(self, name: &str) -> Self {
        Self { cipher: Some(name.to_owned()), ..self }
    }

    /// Opens the hidden volume, and not the outer one. To make one, see
    /// [`CreateOptions::with_hidden_size`](crate::CreateOptions::with_hidden_size).
    #[must_use]
    pub fn with_hidden(self, hidden: bool) -> Self {
        Self { hidden, ..self }
    }

    /// Reads only the backup header, which is otherwise tried when the first one does not open.
    /// Making a volume refuses this option.
    #[must_use]
    pub fn with_backup_header(self, backup: bool) -> Self {
        Self { backup, ..self }
    }

    /// Fails any write that would reach the hidden volume that
    /// [`unlock`](crate::OpenOptions::unlock) described as `hidden`. Making a volume refuses this option.
    #[must_use]
    pub fn with_protection(self, hidden: &Info) -> Self {
        let end = hidden.payload_offset.saturating_add(hidden.payload_size);
        Self { protected: Some(hidden.payload_offset..end), ..self }
    }

    pub(crate) fn without_hash(self) -> Self {
        Self { hash: None, ..self }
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

impl std::fmt::Debug for TrueCryptOptions {
    /// The PIM is a secret too, and so is that there is a hidden volume.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TrueCryptOptions").finish_non_exhaustive()
    }
}

fn add(sum: &mut [u8], bytes: &[u8]) {
    sum.iter_mut().zip(bytes).for_each(|(sum, &byte)| *sum = sum.wrapping_add(byte));
}
