//! Argon2, with its memory and threads obtained in ways that can fail politely.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use argon2::{Algorithm, Argon2, Params, Version};
use rayon::ThreadPoolBuilder;

use super::{Kdf, KdfAlgorithm, clock, memory};
use crate::secret::{Pages, SecretBytes, with_stack_wiped};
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
    let argon2 = Argon2::new(algorithm, Version::V0x13, params);
    let (secret, salt) = (SecretBytes::copy_of(secret), salt.to_vec());
    let mut derived = SecretBytes::zeroed(key.len());
    let hash = move || {
        let blocks = workspace.as_argon2_blocks();
        let hash = || argon2.hash_password_into_with_memory(&secret, &salt, &mut derived, blocks);
        let spent = || rayon::broadcast(|_| clock::thread_time()).into_iter().sum::<Duration>();
        let start = spent();
        with_stack_wiped(hash).map(|()| (derived, spent().saturating_sub(start)))
    };
    let outcome = match pool {
        Ok(pool) => pool.install(hash),
        Err(_) => on_this_thread(hash)
            .map_err(|cause| Error::System { action: "run Argon2 on one thread", cause })?,
    };
    let (derived, spent) = outcome.map_err(refused)?;
    key.copy_from_slice(&derived);
    Ok(spent)
}

/// Runs `work`, which uses rayon, in a pool whose only thread is this one. rayon's own
/// `use_current_thread` would keep the thread in that pool for good.
fn on_this_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    if rayon::current_thread_index().is_some() {
        return Ok(work());
    }
    let mut worker = None;
    let builder = ThreadPoolBuilder::new().num_threads(1).spawn_handler(|thread| {
        worker = Some(thread);
        Ok(())
    });
    let (sender, receiver) = mpsc::channel();
    // The pool is dropped at once, so its thread returns when the job is done.
    builder.build().map_err(io::Error::other)?.spawn(move || drop(sender.send(work())));
    worker.into_iter().for_each(rayon::ThreadBuilder::run);
    receiver.try_recv().map_err(io::Error::other)
}

#[test]
fn one_thread_runs_parallel_work_and_leaves_its_pool() {
    let caller = std::thread::current().id();
    for _ in 0..2 {
        let here = || std::thread::current().id();
        assert_eq!(on_this_thread(move || rayon::join(here, here)).unwrap(), (caller, caller));
        assert_eq!(rayon::current_thread_index(), None);
    }
}
