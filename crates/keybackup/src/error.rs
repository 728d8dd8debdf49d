use std::io;

/// The result of reading, writing or using a key backup.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a key backup was refused. No message repeats key material.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is not a valid key backup.
    #[error("line {line}{}: {problem}", place(element.as_deref()))]
    #[non_exhaustive]
    Malformed {
        /// The element at fault, unless the fault lies outside them all.
        element: Option<String>,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The file is longer than 1 MiB.
    #[error("the file is over the limit of 1 MiB for a key backup")]
    TooLarge,
    /// The format cannot hold a value, or no cipher can be made from it.
    #[error("{element}: {problem}")]
    #[non_exhaustive]
    Invalid {
        /// The element that holds the value.
        element: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The key is wrapped, and must be [unwrapped](crate::KeyBackup::unwrapped) first.
    #[error("the key in this backup is wrapped, and needs its wrap key")]
    Wrapped,
    /// The wrap key is not the one that was used, or the wrapped key has been changed.
    #[error("the wrap key is wrong, or the wrapped key is damaged")]
    WrongWrapKey,
    /// A wrap key did not have 32 bytes.
    #[error("a wrap key is exactly 32 bytes, not {length}")]
    #[non_exhaustive]
    WrapKeyLength {
        /// How many it had.
        length: usize,
    },
    /// The scopes of two backups in a set overlap.
    #[error("the scopes of backups {earlier} and {later} (counted from 0) overlap")]
    #[non_exhaustive]
    OverlappingScopes {
        /// The position of one.
        earlier: usize,
        /// The position of the other.
        later: usize,
    },
    /// Two backups in a set hold the same key.
    #[error("backups {earlier} and {later} (counted from 0) use one key in two scopes")]
    #[non_exhaustive]
    KeyReused {
        /// The position of one.
        earlier: usize,
        /// The position of the other.
        later: usize,
    },
    /// A set was made from no backups.
    #[error("a set needs at least one key backup")]
    EmptySet,
    /// XTS refused the key or the size of a data unit.
    #[error(transparent)]
    Cipher(#[from] sectorlock_modes::Error),
    /// Reading, writing or the system's random number generator failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn invalid(element: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { element, problem: problem.into() }
    }

    pub(crate) fn malformed(element: Option<&str>, line: usize, problem: impl AsRef<str>) -> Self {
        let element = element.map(|name| printable(name, 64));
        Self::Malformed { element, line, problem: printable(problem.as_ref(), 300) }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Io(error) => return error,
            Error::Malformed { .. } => io::ErrorKind::InvalidData,
            Error::TooLarge => io::ErrorKind::FileTooLarge,
            Error::Wrapped | Error::WrongWrapKey => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

fn place(element: Option<&str>) -> String {
    element.map(|name| format!(", in <{name}>")).unwrap_or_default()
}

/// Names and values come from the file, so they may be huge or hold terminal escapes.
fn printable(text: &str, limit: usize) -> String {
    let mut shown = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == limit => return shown + "...",
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}
