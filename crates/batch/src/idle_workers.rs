//! Borrowing a pool's idle threads without ever queueing behind its busy ones.
//!
//! A rayon scope cannot end until each of its jobs has run, even one with nothing left to do. So a
//! scout goes first: a job that borrows nothing, which nobody need wait for. Only when a scout
//! reports from an idle thread does the caller spawn a real job, which that thread takes at once.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder, Yield};

/// How long a thread stays awake for something that is due within one step of work.
const PATIENCE: Duration = Duration::from_micros(100);

/// A pool, and the number of callers, scouts and helpers that are using its cores.
#[derive(Clone, Debug)]
pub(crate) struct IdleWorkers {
    pool: Option<Arc<ThreadPool>>,
    working: Arc<AtomicUsize>,
}

/// Counts as one of the working threads until dropped.
pub(crate) struct Member(Arc<AtomicUsize>);

impl Drop for Member {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl IdleWorkers {
    pub(crate) fn new(pool: Option<Arc<ThreadPool>>) -> Self {
        Self { pool, working: Arc::default() }
    }

    pub(crate) fn join(&self) -> Member {
        self.working.fetch_add(1, Relaxed);
        Member(Arc::clone(&self.working))
    }

    /// Sends a scout for each spare core, up to `wanted`. Gives `None` if there is none.
    ///
    /// A scout that is stuck in the queue still counts as working, so they never pile up.
    pub(crate) fn send_scouts(&self, wanted: usize) -> Option<Scouts<'_>> {
        // `None` stands for the pool that this thread is in.
        let pool = match self.pool.as_deref() {
            None if rayon::current_thread_index().is_none() => Some(default_pool()?),
            pool => pool,
        };
        let threads = pool.map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads);
        let count = threads.saturating_sub(self.working.load(Relaxed)).min(wanted);
        if count == 0 {
            return None;
        }
        let board = Arc::new(Board::default());
        for _ in 0..count {
            let (member, board) = (self.join(), Arc::clone(&board));
            let scout = move || {
                board.report_when_idle();
                drop(member);
            };
            match pool {
                Some(pool) => pool.spawn(scout),
                None => rayon::spawn(scout),
            }
        }
        Some(Scouts { workers: self, pool, board })
    }
}

/// Not rayon's global pool, which is the program's to set up, and panics if it cannot start.
fn default_pool() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    POOL.get_or_init(|| ThreadPoolBuilder::new().build().ok()).as_ref()
}

/// Where one call and its scouts meet.
#[derive(Default)]
struct Board {
    reported: AtomicUsize,
    /// How many scouts may go: those that have a job waiting, or all once the work is done.
    dismissed: AtomicUsize,
}

impl Board {
    fn report_when_idle(&self) {
        let over = || self.dismissed.load(Acquire) == usize::MAX;
        // Whatever is queued now would come before the real job.
        while !over() && rayon::yield_now() == Some(Yield::Executed) {}
        let place = self.reported.fetch_add(1, Relaxed);
        wait_briefly(|| self.dismissed.load(Acquire) > place);
    }
}

pub(crate) struct Scouts<'a> {
    workers: &'a IdleWorkers,
    pool: Option<&'a ThreadPool>,
    board: Arc<Board>,
}

type Step<'a> = &'a (dyn Fn() -> bool + Sync);

impl Scouts<'_> {
    /// Repeats `step` until it gives `false`, here and on each thread that turns up.
    pub(crate) fn work_through(&self, step: Step<'_>) {
        let finished = AtomicUsize::new(0);
        match self.pool {
            Some(pool) => pool.in_place_scope(|scope| self.lead(scope, step, &finished)),
            None => rayon::in_place_scope(|scope| self.lead(scope, step, &finished)),
        }
    }

    fn lead<'s>(&'s self, scope: &Scope<'s>, step: Step<'s>, finished: &'s AtomicUsize) {
        let mut helpers = 0;
        while step() {
            while helpers < self.board.reported.load(Relaxed) {
                scope.spawn(move |_| {
                    let _working = self.workers.join();
                    while step() {}
                    finished.fetch_add(1, Relaxed);
                });
                helpers += 1;
                self.board.dismissed.store(helpers, Release);
            }
        }
        self.board.dismissed.store(usize::MAX, Release);
        // The scope would wait by sleeping, and waking takes longer than a helper's last step.
        wait_briefly(|| finished.load(Relaxed) == helpers);
    }
}

fn wait_briefly(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < PATIENCE {
        std::hint::spin_loop();
    }
}
