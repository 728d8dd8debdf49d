//! The flags that set the cost of a new passphrase.

use std::time::Duration;

use sectorlock_container::volume::{KdfAlgorithm, KdfOptions};

use super::{Flags, take};

pub(super) const DERIVING: &str = "Deriving the key from the new passphrase";

#[derive(Clone, clap::Args)]
pub(crate) struct KdfArgs {
    /// argon2id, argon2i or pbkdf2 [default: argon2id; for LUKS1, pbkdf2]
    #[arg(long, value_name = "FUNCTION", help_heading = DERIVING)]
    pub(super) pbkdf: Option<KdfAlgorithm>,

    /// The most memory that Argon2 may take, in KiB [default: 1048576]
    #[arg(long, value_name = "KIB", help_heading = DERIVING)]
    pbkdf_memory: Option<u32>,

    /// The threads that Argon2 uses [default: up to 4]
    #[arg(long, value_name = "THREADS", help_heading = DERIVING)]
    pbkdf_parallel: Option<u32>,

    /// Use this many iterations, and do not measure the machine
    #[arg(long, value_name = "NUMBER", help_heading = DERIVING)]
    pbkdf_force_iterations: Option<u32>,

    /// How long unlocking should take here, in milliseconds [default: 2000]
    #[arg(long, short = 'i', value_name = "MS", help_heading = DERIVING)]
    #[arg(conflicts_with = "pbkdf_force_iterations")]
    iter_time: Option<u32>,
}

impl KdfArgs {
    pub(crate) fn parse(
        &self,
        flags: &mut Flags,
        base: KdfOptions,
        hash: Option<String>,
    ) -> KdfOptions {
        let mut options = base;
        if let Some(algorithm) = take!(flags, self.pbkdf) {
            options = options.with_algorithm(algorithm);
        }
        if let Some(hash) = hash {
            options = options.with_hash(&hash);
        }
        if let Some(kib) = take!(flags, self.pbkdf_memory) {
            options = options.with_memory_kib(kib);
        }
        if let Some(lanes) = take!(flags, self.pbkdf_parallel) {
            options = options.with_parallel(lanes);
        }
        match (take!(flags, self.pbkdf_force_iterations), take!(flags, self.iter_time)) {
            (Some(iterations), _) => options.with_iterations(iterations),
            (None, Some(ms)) => options.with_time(Duration::from_millis(ms.into())),
            (None, None) => options,
        }
    }

    pub(crate) fn is_given(&self) -> bool {
        let numbers =
            [self.pbkdf_memory, self.pbkdf_parallel, self.pbkdf_force_iterations, self.iter_time];
        self.pbkdf.is_some() || numbers.iter().any(Option::is_some)
    }
}
