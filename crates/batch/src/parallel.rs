use std::sync::Arc;

use rayon::ThreadPool;
use rayon::iter::{ParallelBridge, ParallelIterator};
use sectorlock_modes::{Direction, Result, Run, SectorCipher, UnitSizes};

const CHUNK: usize = 1 << 20;

/// A sector cipher that shares long runs with a rayon pool.
#[derive(Clone, Debug)]
pub struct Parallel<C> {
    cipher: C,
    pool: Option<Arc<ThreadPool>>,
}

impl<C: SectorCipher> Parallel<C> {
    /// Uses the current pool, which is the global one outside any other.
    pub fn new(cipher: C) -> Self {
        Self { cipher, pool: None }
    }

    /// Uses `pool` instead.
    #[must_use]
    pub fn in_pool(self, pool: Arc<ThreadPool>) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// The cipher inside.
    pub fn get_ref(&self) -> &C {
        &self.cipher
    }
}

impl<C: SectorCipher> SectorCipher for Parallel<C> {
    fn unit_sizes(&self) -> UnitSizes {
        self.cipher.unit_sizes()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let units = CHUNK / run.unit_size();
        if run.units() <= 4 * units {
            return self.cipher.process(direction, run);
        }
        let chunks = run.chunks(units).par_bridge();
        let work = || chunks.try_for_each(|chunk| self.cipher.process(direction, chunk));
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}
