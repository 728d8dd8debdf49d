use std::ops::RangeInclusive;
use std::time::Duration;

use super::calibrate::{self, MIN_ARGON2_PASSES, MIN_PBKDF2_ITERATIONS};
use super::{
    Kdf, KdfAlgorithm, MAX_ARGON2_WORK_KIB, MAX_MEMORY_KIB, MAX_PBKDF2_ITERATIONS, memory,
};
use crate::hash::Hash;
use crate::{Error, Result};

// These are all cryptsetup's.
const DEFAULT_TIME: Duration = Duration::from_secs(2);
const DIGEST_TIME: Duration = Duration::from_millis(125);
const DEFAULT_MEMORY_KIB: u32 = 1 << 20;
const MIN_CALIBRATED_MEMORY_KIB: u32 = 64 << 10;
const MIN_MEMORY_KIB: u32 = 32;
const MAX_NEW_LANES: u32 = 4;

/// How a new passphrase is stretched.
///
/// The defaults are cryptsetup's: Argon2id (PBKDF2 for LUKS1), timed to take two seconds, with up
/// to four threads and up to 1 GiB, but no more than half of the memory that is there.
///
/// Other programs do not lower them. On Unix it is processor time that is measured, and if the
/// memory is in use, the new key is refused.
#[derive(Clone, Debug, Default)]
pub struct KdfOptions {
    algorithm: Option<KdfAlgorithm>,
    hash: Option<String>,
    memory_kib: Option<u32>,
    parallel: Option<u32>,
    iterations: Option<u32>,
    time: Option<Duration>,
}

impl KdfOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The cheapest that LUKS allows. It is enough for a random passphrase, and for no other.
    pub fn minimal() -> Self {
        Self::new().with_algorithm(KdfAlgorithm::Pbkdf2).with_iterations(MIN_PBKDF2_ITERATIONS)
    }

    /// Chooses the function.
    #[must_use]
    pub fn with_algorithm(self, algorithm: KdfAlgorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    /// Chooses the hash for PBKDF2 and for splitting the key; `sha256` by default. A LUKS1 volume
    /// keeps the one it was made with.
    #[must_use]
    pub fn with_hash(self, name: &str) -> Self {
        Self { hash: Some(name.to_owned()), ..self }
    }

    /// Sets Argon2's memory, from 32 KiB to 4 GiB. Timing may lower it, unless iterations are set.
    #[must_use]
    pub fn with_memory_kib(self, kib: u32) -> Self {
        Self { memory_kib: Some(kib), ..self }
    }

    /// Sets Argon2's lanes, from 1 to 4.
    #[must_use]
    pub fn with_parallel(self, lanes: u32) -> Self {
        Self { parallel: Some(lanes), ..self }
    }

    /// Sets the iterations, so that nothing is timed: at least 1,000 for PBKDF2, and 4 for Argon2.
    #[must_use]
    pub fn with_iterations(self, iterations: u32) -> Self {
        Self { iterations: Some(iterations), ..self }
    }

    /// Sets how long one try of the passphrase should take on this machine.
    #[must_use]
    pub fn with_time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    pub(crate) fn chosen_hash(&self) -> Result<Option<Hash>> {
        self.hash.as_deref().map(str::parse).transpose()
    }

    pub(crate) fn hash_or_default(&self) -> Result<Hash> {
        Ok(self.chosen_hash()?.unwrap_or(Hash::Sha256))
    }

    pub(crate) fn algorithm(&self) -> Option<KdfAlgorithm> {
        self.algorithm
    }

    /// Checks every option against `algorithm`, and gives that back.
    pub(crate) fn validate(&self, algorithm: KdfAlgorithm) -> Result<KdfAlgorithm> {
        self.chosen_hash()?;
        if self.time == Some(Duration::ZERO) {
            return Err(Error::invalid("the time for key derivation must be more than zero"));
        }
        if algorithm == KdfAlgorithm::Pbkdf2 {
            if self.memory_kib.or(self.parallel).is_some() {
                return Err(Error::invalid("pbkdf2 has no memory or thread setting"));
            }
            let iterations = MIN_PBKDF2_ITERATIONS..=MAX_PBKDF2_ITERATIONS;
            within(self.iterations, iterations, "PBKDF2 iterations")?;
        } else {
            within(self.memory_kib, MIN_MEMORY_KIB..=MAX_MEMORY_KIB, "Argon2 memory in KiB")?;
            within(self.parallel, 1..=MAX_NEW_LANES, "Argon2 threads")?;
            let kib = self.memory_kib.unwrap_or(DEFAULT_MEMORY_KIB);
            let most = (MAX_ARGON2_WORK_KIB / u64::from(kib)) as u32;
            within(self.iterations, MIN_ARGON2_PASSES..=most, "Argon2 iterations")?;
        }
        Ok(algorithm)
    }

    /// The costs for a key of `length` bytes, timed unless the iterations are set.
    pub(crate) fn calibrate(
        &self,
        algorithm: KdfAlgorithm,
        hash: Hash,
        length: usize,
    ) -> Result<Kdf> {
        self.validate(algorithm)?;
        let target = self.time.unwrap_or(DEFAULT_TIME);
        if algorithm == KdfAlgorithm::Pbkdf2 {
            return pbkdf2(hash, self.iterations, target, length);
        }
        let lanes = self.parallel.unwrap_or_else(|| cores().min(MAX_NEW_LANES));
        let argon2 = |passes, kib| Kdf::argon2(algorithm, passes, kib, lanes);
        let most = self.memory_kib.unwrap_or_else(default_memory_kib);
        let (passes, kib) = match self.iterations {
            Some(passes) => (passes, most),
            None => {
                let memory = most.min(MIN_CALIBRATED_MEMORY_KIB)..=most;
                calibrate::argon2(target, memory, |passes, kib| time(&argon2(passes, kib), length))?
            }
        };
        Ok(argon2(passes, kib))
    }

    /// The costs of the digest by which a header knows its volume key.
    pub(crate) fn calibrate_digest(&self, hash: Hash, length: usize) -> Result<Kdf> {
        pbkdf2(hash, self.iterations.map(|_| MIN_PBKDF2_ITERATIONS), DIGEST_TIME, length)
    }
}

fn pbkdf2(hash: Hash, iterations: Option<u32>, target: Duration, length: usize) -> Result<Kdf> {
    let kdf = |iterations| Kdf::pbkdf2(hash.name(), iterations);
    let timed = || calibrate::pbkdf2(target, |iterations| time(&kdf(iterations), length));
    iterations.map_or_else(timed, Ok).map(kdf)
}

/// How long `kdf` would take if the machine had nothing else to do.
fn time(kdf: &Kdf, length: usize) -> Result<Duration> {
    let (_, taken) = kdf.derive_timed(b"calibration", &[0; 32], length)?;
    Ok(taken / kdf.parallel.unwrap_or(1).min(cores()))
}

fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

fn default_memory_kib() -> u32 {
    let half = memory::capacity().map_or(u64::MAX, |bytes| bytes / 2 / 1024);
    let kib = half.min(DEFAULT_MEMORY_KIB.into());
    // Below this, a refusal is better than a weak key that nobody asked for.
    (kib as u32).max(MIN_CALIBRATED_MEMORY_KIB)
}

fn within(value: Option<u32>, range: RangeInclusive<u32>, what: &str) -> Result<()> {
    match value {
        Some(value) if !range.contains(&value) => {
            let (least, most) = range.into_inner();
            Err(Error::invalid(format!("{what} must be from {least} to {most}, not {value}")))
        }
        _ => Ok(()),
    }
}
