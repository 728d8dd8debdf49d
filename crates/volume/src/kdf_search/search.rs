//! Derives candidate keys on every core, the likeliest first, until one fits.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use super::Prf;
use crate::open::Observer;
use crate::secret::{SecretBytes, with_stack_wiped};
use crate::{Kdf, KdfAlgorithm, KdfAttempt, Result};

/// The key of a single cipher. Few volumes need more, so the rest is derived last.
const COMMON_KEY: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Stretch {
    Pbkdf2 { prf: Prf, iterations: u32 },
    Argon2id { passes: u32, kib: u32 },
}

impl Stretch {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pbkdf2 { prf, .. } => prf.name,
            Self::Argon2id { .. } => "argon2id",
        }
    }

    pub(crate) fn kdf(self) -> Kdf {
        match self {
            Self::Pbkdf2 { prf, iterations } => Kdf::pbkdf2(prf.name, iterations),
            Self::Argon2id { passes, kib } => Kdf::argon2(KdfAlgorithm::Argon2id, passes, kib, 1),
        }
    }

    /// How much of a key of `length` bytes one step gives.
    fn step_size(self, length: usize) -> usize {
        match self {
            Self::Pbkdf2 { prf, .. } => prf.size,
            Self::Argon2id { .. } => length,
        }
    }
}

pub(crate) struct Attempt<'a> {
    pub(crate) stretch: Stretch,
    pub(crate) secret: &'a [u8],
    pub(crate) salt: &'a [u8],
}

/// Is given an attempt, the start of its key, and how much of that it has been given before.
type Test<'a, T> = &'a (dyn Fn(&Attempt<'_>, &[u8], usize) -> Option<T> + Sync);

/// One block of one attempt's key.
#[derive(Clone, Copy)]
struct Step {
    attempt: usize,
    block: usize,
}

struct Search<'a, T> {
    attempts: &'a [Attempt<'a>],
    length: usize,
    test: Test<'a, T>,
    /// For each attempt: its key, and which blocks of that are there.
    keys: Vec<Mutex<(SecretBytes, Vec<bool>)>>,
    found: OnceLock<T>,
    stop: AtomicBool,
    failure: OnceLock<crate::Error>,
}

/// Gives what `test` first accepts, of keys that have at least `length` bytes when whole.
///
/// An attempt that cannot be made, for want of memory say, is an error only if no other fits.
pub(crate) fn search<T: Send + Sync>(
    attempts: &[Attempt<'_>],
    length: usize,
    observer: &Observer,
    test: Test<'_, T>,
) -> Result<Option<T>> {
    let size = |attempt: usize| attempts[attempt].stretch.step_size(length);
    let blocks = |attempt| length.div_ceil(size(attempt));
    let steps = |attempt| (0..blocks(attempt)).map(move |block| Step { attempt, block });
    let mut steps = Vec::from_iter((0..attempts.len()).flat_map(steps));
    steps.sort_by_key(|step| step.attempt > 0 && step.block * size(step.attempt) >= COMMON_KEY);

    let empty = |at| (SecretBytes::zeroed(blocks(at) * size(at)), vec![false; blocks(at)]);
    let keys = (0..attempts.len()).map(empty).map(Mutex::new).collect();
    let (found, stop, failure) = (OnceLock::new(), AtomicBool::new(false), OnceLock::new());
    let search = Search { attempts, length, test, keys, found, stop, failure };

    // Argon2 cannot be stopped, so it never runs beside a step that might make it needless.
    let stoppable = |step: &Step| matches!(attempts[step.attempt].stretch, Stretch::Pbkdf2 { .. });
    let started = AtomicUsize::new(0);
    for round in steps.chunk_by(|a, b| stoppable(a) && stoppable(b)) {
        let next = AtomicUsize::new(0);
        on_every_core(round.len(), &|| {
            while !search.stop.load(Ordering::Relaxed)
                && let Some(&step) = round.get(next.fetch_add(1, Ordering::Relaxed))
            {
                if let Some(observer) = &observer.0 {
                    let name = attempts[step.attempt].stretch.name();
                    let step = started.fetch_add(1, Ordering::Relaxed) + 1;
                    observer(KdfAttempt { name, step, steps: steps.len() });
                }
                with_stack_wiped(|| search.take(step));
            }
        });
        if search.stop.load(Ordering::Relaxed) {
            break;
        }
    }
    match (search.found.into_inner(), search.failure.into_inner()) {
        (None, Some(failure)) => Err(failure),
        (found, _) => Ok(found),
    }
}

/// At least the first `needed` bytes of the key that a [`search`] for `length` bytes would try.
pub(crate) fn derive(attempt: Attempt<'_>, needed: usize, length: usize) -> Result<SecretBytes> {
    let enough =
        |_: &Attempt<'_>, key: &[u8], _| (key.len() >= needed).then(|| SecretBytes::copy_of(key));
    let key = search(&[attempt], length, &Observer::default(), &enough)?;
    Ok(key.expect("no suite's key is longer than the longest"))
}

/// Not on rayon's pool, which would not survive a `fork`. A thread that cannot start is not missed.
fn on_every_core(most: usize, work: &(dyn Fn() + Sync)) {
    if most == 1 || cfg!(sectorlock_fuzzing) {
        return work();
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(most);
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
}

impl<T> Search<'_, T> {
    fn take(&self, step: Step) {
        let attempt = &self.attempts[step.attempt];
        let block = match self.derive(attempt, step.block) {
            Ok(block) => block,
            Err(error) => return drop(self.failure.set(error)),
        };
        if self.stop.load(Ordering::Relaxed) {
            return;
        }
        let mut state = self.keys[step.attempt].lock().unwrap_or_else(PoisonError::into_inner);
        let (key, present) = &mut *state;
        let whole = |present: &[bool]| block.len() * present.iter().take_while(|&&is| is).count();
        let before = whole(present);
        key[step.block * block.len()..][..block.len()].copy_from_slice(&block);
        present[step.block] = true;
        if let Some(found) = (self.test)(attempt, &key[..whole(present)], before) {
            drop(self.found.set(found));
            self.stop.store(true, Ordering::Relaxed);
        }
    }

    fn derive(&self, attempt: &Attempt<'_>, block: usize) -> Result<SecretBytes> {
        let Stretch::Pbkdf2 { prf, iterations } = attempt.stretch else {
            return attempt.stretch.kdf().derive(attempt.secret, attempt.salt, self.length);
        };
        let iterations = if cfg!(sectorlock_fuzzing) { iterations.min(2) } else { iterations };
        let mut output = SecretBytes::zeroed(prf.size);
        (prf.pbkdf2_block)(attempt, iterations, block as u32, &self.stop, &mut output);
        Ok(output)
    }
}
