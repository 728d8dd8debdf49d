//! Stretching a passphrase into a key.

mod argon;
mod calibrate;
mod clock;
#[cfg(target_os = "linux")]
mod memory;
/// Other systems do not tell.
#[cfg(not(target_os = "linux"))]
mod memory {
    pub(super) use capacity as available;

    pub(super) fn capacity() -> Option<u64> {
        None
    }
}
mod options;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

pub use options::KdfOptions;

use crate::error::at_most;
use crate::hash::Hash;
use crate::secret::{SecretBytes, with_stack_wiped};
use crate::{Error, Result};

/// A few minutes of work.
const MAX_PBKDF2_ITERATIONS: u32 = 1_000_000_000;
/// The most that cryptsetup sets.
const MAX_MEMORY_KIB: u32 = 4 << 20;
/// Passes times memory: some ten minutes of work.
const MAX_ARGON2_WORK_KIB: u64 = 1 << 30;
/// cryptsetup sets at most four.
const MAX_LANES: u32 = 64;

/// A key derivation function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KdfAlgorithm {
    /// PBKDF2, which needs no memory, and so is cheap to attack in parallel.
    Pbkdf2,
    /// Argon2i.
    Argon2i,
    /// Argon2id, the default.
    Argon2id,
}

impl KdfAlgorithm {
    /// cryptsetup's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pbkdf2 => "pbkdf2",
            Self::Argon2i => "argon2i",
            Self::Argon2id => "argon2id",
        }
    }
}

impl fmt::Display for KdfAlgorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for KdfAlgorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Pbkdf2, Self::Argon2i, Self::Argon2id]
            .into_iter()
            .find(|algorithm| algorithm.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::unsupported("the key derivation function", name))
    }
}

/// A key derivation function with its costs, as a key slot records them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kdf {
    /// The function.
    pub algorithm: KdfAlgorithm,
    /// PBKDF2's hash.
    pub hash: Option<String>,
    /// PBKDF2's iterations, or Argon2's passes.
    pub iterations: u32,
    /// Argon2's memory.
    pub memory_kib: Option<u32>,
    /// Argon2's lanes.
    pub parallel: Option<u32>,
}

impl Kdf {
    pub(crate) fn pbkdf2(hash: &str, iterations: u32) -> Self {
        let (algorithm, hash) = (KdfAlgorithm::Pbkdf2, Some(hash.to_owned()));
        Self { algorithm, hash, iterations, memory_kib: None, parallel: None }
    }

    pub(crate) fn argon2(algorithm: KdfAlgorithm, passes: u32, kib: u32, lanes: u32) -> Self {
        let (memory_kib, parallel) = (Some(kib), Some(lanes));
        Self { algorithm, hash: None, iterations: passes, memory_kib, parallel }
    }

    /// Refuses costs that would look like a hang, or exhaust any machine.
    fn check_limits(&self) -> Result<()> {
        let iterations = u64::from(self.iterations);
        match self.memory_kib.map(u64::from) {
            None => at_most(iterations, MAX_PBKDF2_ITERATIONS.into(), "PBKDF2 iterations")?,
            Some(kib) => {
                at_most(kib, MAX_MEMORY_KIB.into(), "KiB of Argon2 memory")?;
                at_most(self.parallel.unwrap_or(1).into(), MAX_LANES.into(), "Argon2 lanes")?;
                at_most(iterations, MAX_ARGON2_WORK_KIB / kib.max(1), "passes over Argon2 memory")?
            }
        };
        Ok(())
    }

    /// Derives `length` bytes from `secret`.
    pub(crate) fn derive(&self, secret: &[u8], salt: &[u8], length: usize) -> Result<SecretBytes> {
        self.derive_timed(secret, salt, length).map(|(key, _)| key)
    }

    /// As [`derive`](Self::derive), with the processor time that all of its threads took.
    fn derive_timed(
        &self,
        secret: &[u8],
        salt: &[u8],
        length: usize,
    ) -> Result<(SecretBytes, Duration)> {
        self.check_limits()?;
        if self.iterations == 0 {
            return Err(Error::damaged("a key derivation has no iterations"));
        }
        #[cfg(sectorlock_fuzzing)]
        if let Some(cheaper) = crate::fuzzing::cheaper(self) {
            return cheaper.derive_timed(secret, salt, length);
        }
        let mut key = SecretBytes::zeroed(length);
        let taken = with_stack_wiped(|| match &self.hash {
            Some(hash) => {
                let (hash, start): (Hash, _) = (hash.parse()?, clock::thread_time());
                hash.pbkdf2(secret, salt, self.iterations, &mut key);
                Ok(clock::thread_time().saturating_sub(start))
            }
            None => argon::derive(self, secret, salt, &mut key),
        })?;
        Ok((key, taken))
    }
}

impl fmt::Display for Kdf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.algorithm)?;
        if let Some(hash) = &self.hash {
            write!(f, "-{}", hash.escape_debug())?;
        }
        write!(f, ", {} iterations", self.iterations)?;
        if let (Some(kib), Some(lanes)) = (self.memory_kib, self.parallel) {
            write!(f, ", {kib} KiB, {lanes} {}", if lanes == 1 { "thread" } else { "threads" })?;
        }
        Ok(())
    }
}
