use std::fmt;
use std::ops::Range;

use sectorlock_block::BlockDevice;

use super::factors::Factors;
use super::{Keyfiles, TrueCrypt};
use crate::open::{Locked, Observer};
use crate::origin::Origin;
use crate::source::DetachedHeader;
use crate::{Format, Source};

/// Which of a container's volumes to open.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The ordinary volume, whose free space may hold a hidden one. It also finds a system disk.
    Outer(Protection),
    /// The hidden volume.
    Hidden,
    /// A system disk, which is only read.
    System,
}

/// What keeps a write to an outer volume from destroying a hidden one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protection {
    /// It takes no writes.
    ReadOnly,
    /// A write fails if it would reach these bytes of the device: the hidden volume's
    /// [`payload_range`](crate::Info::payload_range).
    Protect(Range<u64>),
    /// Nothing: there is no hidden volume, or it may be destroyed.
    NoHidden,
}

/// What opening a TrueCrypt or VeraCrypt volume takes besides its passphrase. By default that is the
/// outer volume, for reading, with no keyfile.
///
/// ```
/// use std::sync::Arc;
///
/// use sectorlock_volume::{Keyfiles, NewVeraCrypt, NewVolume, OpenOptions, Passphrase, TrueCryptOptions};
/// # let disk = Arc::new(sectorlock_block::MemoryDevice::new(1 << 20));
///
/// let (passphrase, keyfiles) = (Passphrase::new("correct horse"), Keyfiles::new().with_keyfile(&b"any file"[..])?);
/// let new = NewVeraCrypt::new(1).with_keyfiles(keyfiles.clone()).with_cipher("aes-twofish")?;
/// NewVolume::from(new).create(disk.clone(), &passphrase)?;
///
/// let options = OpenOptions::of(TrueCryptOptions::veracrypt(1).with_keyfiles(keyfiles));
/// assert_eq!(options.open(disk, &passphrase.into())?.info().cipher_name, "AES-Twofish");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct TrueCryptOptions {
    pub(super) formats: &'static [Format],
    pub(super) factors: Factors,
    pub(super) role: Role,
    pub(super) backup: bool,
    pub(super) header: Option<DetachedHeader>,
}

impl TrueCryptOptions {
    /// TrueCrypt alone.
    pub fn truecrypt() -> Self {
        Self { formats: &[Format::TrueCrypt], ..Self::either(0) }
    }

    /// VeraCrypt alone, with its personal iterations multiplier. Zero is the default cost.
    pub fn veracrypt(pim: u32) -> Self {
        Self { formats: &[Format::VeraCrypt], ..Self::either(pim) }
    }

    /// TrueCrypt unless there is a `pim`, and then VeraCrypt.
    pub fn either(pim: u32) -> Self {
        Self {
            formats: &[Format::TrueCrypt, Format::VeraCrypt],
            factors: Factors { pim, ..Factors::default() },
            role: Role::Outer(Protection::ReadOnly),
            backup: false,
            header: None,
        }
    }

    /// Sets the keyfiles that go with the passphrase.
    #[must_use]
    pub fn with_keyfiles(self, keyfiles: Keyfiles) -> Self {
        Self { factors: Factors { keyfiles, ..self.factors }, ..self }
    }

    /// Names the key derivation, which saves trying the others: `sha512`, `sha256`, `blake2s`,
    /// `whirlpool`, `streebog`, `ripemd160`, `sha1` or `argon2id`.
    #[must_use]
    pub fn with_hash(self, name: &str) -> Self {
        Self { factors: Factors { hash: Some(name.to_owned()), ..self.factors }, ..self }
    }

    /// Chooses the volume.
    #[must_use]
    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Reads only the backup header, which is otherwise tried when the first one does not open.
    #[must_use]
    pub fn with_backup_header(self, backup: bool) -> Self {
        Self { backup, ..self }
    }

    /// Reads the headers from `device`.
    #[must_use]
    pub fn with_header(self, device: impl BlockDevice + 'static) -> Self {
        Self { header: Some(DetachedHeader::on(device)), ..self }
    }

    pub(crate) fn origin(&self) -> Origin {
        match &self.role {
            Role::Outer(protection) => {
                Origin::Outer { no_hidden: *protection == Protection::NoHidden }
            }
            Role::Hidden => Origin::Hidden,
            Role::System => Origin::System,
        }
    }

    pub(crate) fn find<'a>(
        &'a self,
        device: &'a dyn BlockDevice,
        observer: &'a Observer,
    ) -> impl Locked {
        let headers = self.header.as_ref().map_or(device, |header| &*header.0);
        TrueCrypt { options: self, headers, device_size: device.size(), observer }
    }
}

impl From<TrueCryptOptions> for Source {
    fn from(options: TrueCryptOptions) -> Self {
        Self::TrueCrypt(options)
    }
}

impl fmt::Debug for TrueCryptOptions {
    /// The PIM is a secret too, and so is that there is a hidden volume.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrueCryptOptions").finish_non_exhaustive()
    }
}
