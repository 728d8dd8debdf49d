use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use sectorlock_modes::{Direction, Result, Run, SectorCipher, UnitSizes};

use crate::idle_workers::IdleWorkers;

/// A shorter run is not even timed, since reading the clock would show in its speed.
const SHORTEST_RUN: usize = 128 << 10;

/// How much of a run is timed, to learn how long the rest would take.
const SAMPLE: usize = 32 << 10;

/// Waking a thread costs the caller up to 10 µs, and help comes some 50 µs later.
const WORTH_SHARING: Duration = Duration::from_micros(250);

/// What a thread takes at a time, and so about the longest that the caller waits at the end.
const CHUNK_TIME: Duration = Duration::from_micros(20);

/// The long runs done alone after one that sharing slowed down, as it can on overloaded cores.
const RUNS_OF_REST: u32 = 16;

/// A sector cipher that shares long runs with the idle threads of a rayon pool.
///
/// The caller starts on the run at once, and gives work only to threads that have turned up with
/// nothing else to do. So it is cheap to call from many threads, with any length of run.
/// Sharing begins at about a quarter of a millisecond of work, whatever the cipher.
///
/// The cipher inside [checks](SectorCipher::check) a long run whole, and then sees it in pieces.
#[derive(Debug)]
pub struct Parallel<C> {
    cipher: C,
    workers: IdleWorkers,
    resting: AtomicU32,
}

impl<C: SectorCipher> Parallel<C> {
    /// Uses the pool that the caller is in, or else one that the first long run starts for all
    /// of this crate. If the system gives no threads, the caller works alone.
    pub fn new(cipher: C) -> Self {
        Self { cipher, workers: IdleWorkers::new(None), resting: AtomicU32::new(0) }
    }

    /// Uses `pool` instead. With the caller, as many threads work as the pool has.
    #[must_use]
    pub fn with_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { workers: IdleWorkers::new(Some(pool)), ..self }
    }

    /// The cipher inside.
    pub fn get_ref(&self) -> &C {
        &self.cipher
    }

    fn process_long(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        self.cipher.check(&run)?;
        let _working = self.workers.join();
        let sampled = SAMPLE.div_ceil(run.unit_size());
        let (sample, rest) = run.split_at(sampled);
        let start = Instant::now();
        self.cipher.process(direction, sample)?;
        let seconds_per_unit = start.elapsed().as_secs_f64() / sampled as f64;
        let seconds_alone = seconds_per_unit * rest.units() as f64;

        let take_rest = || self.resting.fetch_update(Relaxed, Relaxed, |runs| runs.checked_sub(1));
        if seconds_alone < WORTH_SHARING.as_secs_f64() || take_rest().is_ok() {
            return self.cipher.process(direction, rest);
        }
        let chunk = (CHUNK_TIME.as_secs_f64() / seconds_per_unit) as usize;
        let result = self.share(direction, rest, chunk.max(sampled));
        if start.elapsed().as_secs_f64() > 2.0 * seconds_alone {
            self.resting.store(RUNS_OF_REST, Relaxed);
        }
        result
    }

    fn share(&self, direction: Direction, run: Run<'_>, chunk: usize) -> Result<()> {
        let Some(scouts) = self.workers.send_scouts(run.units().div_ceil(chunk) - 1) else {
            return self.cipher.process(direction, run);
        };
        let (chunks, failure) = (Mutex::new(run.chunks(chunk)), OnceLock::new());
        scouts.work_through(&|| {
            let Some(chunk) = chunks.lock().ok().and_then(|mut chunks| chunks.next()) else {
                return false;
            };
            if let Err(error) = self.cipher.process(direction, chunk) {
                failure.get_or_init(|| error);
            }
            failure.get().is_none()
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

impl<C: SectorCipher> SectorCipher for Parallel<C> {
    fn unit_sizes(&self) -> UnitSizes {
        self.cipher.unit_sizes()
    }

    fn tweak_size(&self) -> usize {
        self.cipher.tweak_size()
    }

    fn check(&self, run: &Run<'_>) -> Result<()> {
        self.cipher.check(run)
    }

    #[inline]
    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        if run.units() * run.unit_size() < SHORTEST_RUN {
            self.cipher.process(direction, run)
        } else {
            self.process_long(direction, run)
        }
    }
}

impl<C: Clone> Clone for Parallel<C> {
    fn clone(&self) -> Self {
        Self {
            cipher: self.cipher.clone(),
            workers: self.workers.clone(),
            resting: AtomicU32::new(0),
        }
    }
}
