use std::collections::HashSet;
use std::sync::{Arc, Barrier, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sectorlock_batch::Parallel;
use sectorlock_modes::xts::{Kernel, XtsAes};
use sectorlock_modes::{Direction, Error, Result, Run, SectorCipher, Tweaks, UnitSizes};

use crate::{assert_equals_xts_mode, key, seeded};

fn pool(threads: usize) -> Arc<ThreadPool> {
    Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

/// XTS that is slow enough to be worth sharing, and notes the threads that call it.
struct Slow {
    xts: XtsAes,
    threads: Mutex<HashSet<ThreadId>>,
    refused_tweak: Option<u128>,
}

impl Slow {
    fn new(kernel: Kernel) -> Self {
        let xts = XtsAes::builder().with_kernel(kernel).build(&key()).unwrap();
        Self { xts, threads: Mutex::default(), refused_tweak: None }
    }

    fn threads(&self) -> usize {
        self.threads.lock().unwrap().len()
    }
}

impl SectorCipher for Slow {
    fn unit_sizes(&self) -> UnitSizes {
        self.xts.unit_sizes()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        self.threads.lock().unwrap().insert(thread::current().id());
        thread::sleep(Duration::from_micros(200));
        match self.refused_tweak {
            Some(tweak) if run.tweaks().any(|each| each == tweak.to_le_bytes()) => {
                Err(Error::OutOfScope { tweak })
            }
            _ => self.xts.process(direction, run),
        }
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_kernel_equals_xts_mode_around_the_thresholds(
        size in select(&[16, 17, 512, 520, 4096, 4160, 40_000, 200_000][..]),
        length in select(&[128usize << 10, 160 << 10, 512 << 10][..]),
        offset in 0..3usize,
        start: u64,
    ) {
        let pool = pool(3);
        for kernel in Kernel::available() {
            let parallel = Parallel::new(Slow::new(kernel)).with_pool(Arc::clone(&pool));
            assert_equals_xts_mode(&parallel, size, length.div_ceil(size) + offset - 1, start);
        }
    }
}

#[test]
fn an_idle_pool_helps() {
    let parallel = Parallel::new(Slow::new(Kernel::Portable)).with_pool(pool(2));
    // A loaded machine may be slow to wake the pool, so there are many chances.
    let helped = (0..2000).any(|start| {
        assert_equals_xts_mode(&parallel, 520, 1000, start);
        parallel.get_ref().threads() > 1
    });
    assert!(helped);
}

#[test]
fn a_busy_pool_is_not_waited_for() {
    let (pool, gate) = (pool(2), Arc::new(Barrier::new(3)));
    let theirs = Arc::clone(&gate);
    pool.spawn_broadcast(move |_| {
        theirs.wait();
        theirs.wait();
    });
    gate.wait();
    let parallel = Parallel::new(Slow::new(Kernel::Portable)).with_pool(pool);
    assert_equals_xts_mode(&parallel, 4096, 256, 0);
    assert_eq!(parallel.get_ref().threads(), 1);
    gate.wait();
}

#[test]
fn many_callers_inside_and_outside_the_pool() {
    let nested = Parallel::new(Parallel::new(Slow::new(Kernel::Portable)));
    let call = |start| assert_equals_xts_mode(&nested, 200_000, 5, start);
    thread::scope(|scope| {
        for start in 0..3 {
            scope.spawn(move || call(start));
        }
        pool(3).install(|| rayon::join(|| call(3), || call(4)));
    });
}

#[test]
fn the_tuned_cipher_in_the_global_pool() {
    assert_equals_xts_mode(&Parallel::new(XtsAes::new(&key()).unwrap()), 4096, 2049, 1);
    // This fails if anything has started the global pool.
    rayon::ThreadPoolBuilder::new().build_global().unwrap();
}

#[test]
fn an_error_in_any_piece_is_reported() {
    for tweak in [0, 100, 255] {
        let slow = Slow { refused_tweak: Some(tweak), ..Slow::new(Kernel::Portable) };
        let parallel = Parallel::new(slow).with_pool(pool(3));
        let result = parallel.encrypt(&mut vec![0; 1 << 20], 4096, Tweaks::counter(0));
        assert_eq!(result, Err(Error::OutOfScope { tweak }));
    }
}
