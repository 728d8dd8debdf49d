//! Argon2, with its memory and threads obtained in ways that can fail politely.

use std::io;
use std::time::Duration;

use argon2::{Algorithm, Argon2, Params, Version};
use rayon::ThreadPoolBuilder;

use super::{Kdf, KdfAlgorithm, clock, memory};
use crate::secret::{Pages, with_stack_wiped};
use crate::{Error, Result};

/// Left over for threads and small allocations, whose failure would abort the process.
const HEADROOM: u64 = 8 << 20;
const STACK_SIZE: usize = 256 << 10;

/// Gives the processor time that its threads took.
pub(super) fn derive(kdf: &Kdf, secret: &[u8], salt: &[u8], key: &mut [u8]) -> Result<Duration> {
    let refused = |error| Error::damaged(format!("Argon2 refuses its parameters: {error}"));
    let (kib, lanes) = (kdf.memory_kib.unwrap_or(0), kdf.parallel.unwrap_or(0));
    let params = Params::new(kib, kdf.iterations, lanes, Some(key.len())).map_err(refused)?;
    let algorithm = match kdf.algorithm {
        KdfAlgorithm::Argon2i => Algorithm::Argon2i,
        _ => Algorithm::Argon2id,
    };

    // Linux grants memory that it lacks, and kills the process that touches it. So ask first.
    let needed = u64::from(kib) << 10;
    let available = memory::available().map(|bytes| bytes.saturating_sub(HEADROOM));
    if available.is_some_and(|available| available < needed) {
        return Err(Error::NotEnoughMemory { needed, available });
    }
    let mut workspace = usize::try_from(needed)
        .ok()
        .and_then(Pages::workspace)
        .ok_or(Error::NotEnoughMemory { needed, available: None })?;

    // Not the global pool: that panics if it cannot start, and hangs after a `fork`.
    let pool = ThreadPoolBuilder::new().num_threads(lanes as usize).stack_size(STACK_SIZE).build();
    let pool = pool.map_err(|error| Error::System {
        action: "start threads for Argon2",
        cause: io::Error::other(error),
    })?;
    let argon2 = Argon2::new(algorithm, Version::V0x13, params);
    let blocks = workspace.as_argon2_blocks();
    let hash = || argon2.hash_password_into_with_memory(secret, salt, key, blocks);
    let spent = || pool.broadcast(|_| clock::thread_time()).into_iter().sum::<Duration>();
    let start = spent();
    pool.install(|| with_stack_wiped(hash)).map_err(refused)?;
    Ok(spent().saturating_sub(start))
}
