use std::fmt;
use std::io::{Read, Write};

use zeroize::Zeroizing;

use crate::check::{self, Coverage};
use crate::layout::Layout;
use crate::text::COMMENT;
use crate::wrap::{WrappedKey, random};
use crate::{
    Error, KeyScope, Result, ScopedCipher, Transform, WrapAlgorithm, WrapKey, read, write,
};

/// The longest file that is read. A real backup is a few kilobytes at most.
const MAX_FILE_SIZE: usize = 1 << 20;

/// One key with its scope. The key is either in the clear or wrapped.
#[derive(Clone, Debug)]
pub struct KeyBackup {
    pub(crate) id: [u8; 16],
    pub(crate) comment: Option<String>,
    pub(crate) standard_number: String,
    pub(crate) standard_comment: Option<String>,
    pub(crate) payload_offset: Option<u64>,
    pub(crate) tweaks_are_32_bits: bool,
    pub(crate) scope: KeyScope,
    pub(crate) transform: Transform,
    pub(crate) material: Material,
    pub(crate) coverage: Coverage,
}

#[derive(Clone)]
pub(crate) enum Material {
    Clear(Zeroizing<Vec<u8>>),
    Wrapped(WrappedKey),
}

impl fmt::Debug for Material {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Clear(_) => "Clear(..)",
            Self::Wrapped(_) => "Wrapped(..)",
        })
    }
}

impl KeyBackup {
    /// A backup of `key`, which is the data key and then the tweak key, with a random ID.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the key is 32 or 64 bytes, or [`Error::Io`] if the system gives
    /// no random numbers.
    pub fn new(key: &[u8], scope: KeyScope) -> Result<Self> {
        Ok(Self {
            id: random()?,
            comment: None,
            standard_number: "IEEE STD 1619-2007".to_owned(),
            standard_comment: None,
            payload_offset: None,
            tweaks_are_32_bits: false,
            scope,
            transform: Transform::for_key(key)?,
            material: Material::Clear(key.to_vec().into()),
            coverage: Coverage::Everything,
        })
    }

    /// Reads a backup from the bytes of its file.
    ///
    /// # Errors
    /// [`Error::TooLarge`], or [`Error::Malformed`] with the element and the line. That includes a
    /// key or a scope that does not match its check value.
    pub fn parse(file: &[u8]) -> Result<Self> {
        if file.len() > MAX_FILE_SIZE {
            return Err(Error::TooLarge);
        }
        read::backup(file)
    }

    /// Reads a backup from `reader`, stopping one byte past the limit.
    ///
    /// # Errors
    /// As [`parse`](Self::parse), or [`Error::Io`].
    pub fn read_from(reader: impl Read) -> Result<Self> {
        // A buffer that grew would leave copies of the key behind.
        let mut file = Zeroizing::new(Vec::with_capacity(MAX_FILE_SIZE + 64));
        reader.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut file)?;
        Self::parse(&file)
    }

    /// Writes the backup as UTF-8. Unless it is [wrapped](Self::wrapped), anyone who reads the
    /// output has the key.
    ///
    /// # Errors
    /// [`Error::Io`], or [`Error::Invalid`] if the standard comment and the notes of the layout
    /// and the check values together are over 256 bytes.
    pub fn write_to(&self, mut writer: impl Write) -> Result<()> {
        Ok(writer.write_all(&write::backup(self)?)?)
    }

    /// Replaces the ID.
    #[must_use]
    pub fn with_id(self, id: [u8; 16]) -> Self {
        Self { id, ..self }
    }

    /// Sets the description.
    ///
    /// # Errors
    /// [`Error::Invalid`] beyond 1024 bytes, or for a control character that XML cannot hold.
    pub fn with_comment(self, text: &str) -> Result<Self> {
        Ok(Self { comment: Some(COMMENT.accept(text)?), ..self })
    }

    /// Sets the remark on the standard, such as "Disk".
    ///
    /// # Errors
    /// [`Error::Invalid`] beyond 256 bytes, our own notes included, or for a control
    /// character that XML cannot hold.
    pub fn with_standard_comment(self, text: &str) -> Result<Self> {
        check::join(self.layout().join(Some(text))?, &self)?;
        Ok(Self { standard_comment: Some(text.to_owned()), ..self })
    }

    /// Records, in `StandardComment`, the byte of the device at which the first unit begins.
    #[must_use]
    pub fn with_payload_offset(self, bytes: u64) -> Self {
        Self { payload_offset: Some(bytes), ..self }
    }

    /// Records, in `StandardComment`, that a device which outgrows the scope counts its tweaks
    /// modulo 2^32, as dm-crypt's `plain` does.
    #[must_use]
    pub fn with_32_bit_tweaks(self, yes: bool) -> Self {
        Self { tweaks_are_32_bits: yes, ..self }
    }

    /// The same backup with its key encrypted under `wrap_key`.
    ///
    /// # Errors
    /// [`Error::Wrapped`] if it is wrapped already, or [`Error::Io`] if the system gives no
    /// random numbers.
    pub fn wrapped(&self, wrap_key: &WrapKey, algorithm: WrapAlgorithm) -> Result<Self> {
        let material = Material::Wrapped(WrappedKey::seal(self.key()?, wrap_key, algorithm)?);
        Ok(Self { material, ..self.clone() })
    }

    /// The same backup with its key in the clear. One that was not wrapped is only copied.
    ///
    /// The wrap key's name is not compared.
    ///
    /// # Errors
    /// [`Error::WrongWrapKey`].
    pub fn unwrapped(&self, wrap_key: &WrapKey) -> Result<Self> {
        let Some(wrapped) = self.wrapped_key() else { return Ok(self.clone()) };
        let key = wrapped.open(wrap_key, self.transform)?;
        let coverage = self.coverage.after_unwrapping(&key)?;
        Ok(Self { material: Material::Clear(key), coverage, ..self.clone() })
    }

    /// XTS-AES under this key, for the units of the scope and no others.
    ///
    /// # Errors
    /// [`Error::Wrapped`]; [`Error::Invalid`] if a unit is not whole bytes, or the scope outruns
    /// 32-bit tweaks; [`Error::Cipher`] for a unit over 2^20 blocks or a key with equal halves.
    pub fn cipher(&self) -> Result<ScopedCipher> {
        if self.tweaks_are_32_bits && self.scope.last() > u32::MAX.into() {
            return Err(Error::invalid(
                "KeyScope",
                "its tweaks would repeat, as they have 32 bits",
            ));
        }
        ScopedCipher::new(self.key()?, self.scope)
    }

    /// The data key, and then the tweak key.
    ///
    /// # Errors
    /// [`Error::Wrapped`].
    pub fn key(&self) -> Result<&[u8]> {
        match &self.material {
            Material::Clear(key) => Ok(key),
            Material::Wrapped(_) => Err(Error::Wrapped),
        }
    }

    /// Whether a check value shows that the scope, the transform and the layout are undamaged.
    /// The standard has none, so other programs' backups lack it.
    pub fn is_scope_checked(&self) -> bool {
        !matches!(self.coverage, Coverage::Nothing)
    }

    /// The same for the key, wrapped or not. Another program that unwraps the key leaves it
    /// unchecked, and one that wraps it leaves it so until it is [unwrapped](Self::unwrapped).
    pub fn is_key_checked(&self) -> bool {
        matches!(self.coverage, Coverage::Everything)
    }

    /// What tells this backup from others.
    pub fn id(&self) -> [u8; 16] {
        self.id
    }

    /// The description, exactly as written.
    pub fn comment(&self) -> Option<&str> {
        self.comment.as_deref()
    }

    /// The standard that the backup follows.
    pub fn standard_number(&self) -> &str {
        &self.standard_number
    }

    /// The remark on the standard, without the notes of the layout and the check values.
    pub fn standard_comment(&self) -> Option<&str> {
        self.standard_comment.as_deref()
    }

    /// The byte of the device at which the first unit begins, if the backup records it.
    pub fn payload_offset(&self) -> Option<u64> {
        self.payload_offset
    }

    /// Whether tweaks beyond the scope count modulo 2^32.
    pub fn has_32_bit_tweaks(&self) -> bool {
        self.tweaks_are_32_bits
    }

    /// The units that the key covers.
    pub fn scope(&self) -> KeyScope {
        self.scope
    }

    /// The cipher that the key is for.
    pub fn transform(&self) -> Transform {
        self.transform
    }

    /// How the wrap key is applied, or `None` if the key is in the clear.
    pub fn wrap_algorithm(&self) -> Option<WrapAlgorithm> {
        self.wrapped_key().map(WrappedKey::algorithm)
    }

    /// The name of the wrap key, if the key is wrapped and the backup gives one.
    pub fn wrap_key_name(&self) -> Option<&str> {
        self.wrapped_key()?.key_name.as_deref()
    }

    fn wrapped_key(&self) -> Option<&WrappedKey> {
        match &self.material {
            Material::Wrapped(wrapped) => Some(wrapped),
            Material::Clear(_) => None,
        }
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout {
            tweak_step: self.scope.tweak_step(),
            payload_offset: self.payload_offset,
            tweaks_are_32_bits: self.tweaks_are_32_bits,
        }
    }
}
