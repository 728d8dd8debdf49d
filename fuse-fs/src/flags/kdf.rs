//! The flags that set the cost of a new passphrase.

use std::time::Duration;

use sectorlock_container::volume::{KdfAlgorithm, KdfOptions};

use crate::given::Given;

pub(super) const DERIVING: &str = "Deriving the key from the new passphrase";

#[derive(Clone, clap::Args)]
pub(crate) struct KdfArgs {
    /// argon2id, argon2i or pbkdf2 [default: argon2id; for LUKS1, pbkdf2]
    #[arg(long, value_name = "FUNCTION", help_heading = DERIVING)]
    pbkdf: Option<KdfAlgorithm>,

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
    pub(crate) fn options(&self, hash: Option<&str>) -> KdfOptions {
        KdfOptions::new()
            .given(self.pbkdf, KdfOptions::with_algorithm)
            .given(hash, KdfOptions::with_hash)
            .given(self.pbkdf_memory, KdfOptions::with_memory_kib)
            .given(self.pbkdf_parallel, KdfOptions::with_parallel)
            .given(self.iter_time.map(|ms| Duration::from_millis(ms.into())), KdfOptions::with_time)
            .given(self.pbkdf_force_iterations, KdfOptions::with_iterations)
    }

    pub(crate) fn is_given(&self) -> bool {
        let numbers =
            [self.pbkdf_memory, self.pbkdf_parallel, self.pbkdf_force_iterations, self.iter_time];
        self.pbkdf.is_some() || numbers.iter().any(Option::is_some)
    }
}
