//! Two threads, and an engine on another thread.

use std::io::{Read, Write, stdin, stdout};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use rayon::ThreadPoolBuilder;
use sectorlock_batch::Parallel;
use sectorlock_benches::{Buffer, Entrant, Job, Race, ThreadEngine, heading, size_name};
use sectorlock_modes::{SectorCipher, Tweaks};

use crate::{Tier, agreed, run_each};

/// The argument that makes this program one of the two separate processes.
pub(crate) const CHILD: &str = "child";
const SHARED_LENGTH: usize = 16 << 20;

/// The passes in a round at that length. The children's pipes then cost next to nothing, and every
/// entrant has the same chance to find its data in cache.
const PASSES: usize = 4;

pub(crate) fn threads(_: Tier) {
    let job = Job::new(4096);
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(2).build().expect("two threads"));
    let parallel = || Parallel::new(job.tuned()).with_pool(Arc::clone(&pool));
    let lengths = [12, 16, 17, 18, 20, 21, 22, 23, 24, 26].map(|power| 1 << power);
    heading("Two threads, AES-256, units of 4096", &["Run", "Serial", "Parallel", "Ratio"]);
    let mut of_processes = 0.0;
    for (length, Race { rates, .. }) in run_each(lengths, |length| {
        let both = [job.in_runs("serial", job.tuned()), job.in_runs("parallel", parallel())];
        let mut entrants = agreed(job, both);
        if length == SHARED_LENGTH {
            entrants = entrants.into_iter().map(repeated).chain([two_processes()]).collect();
        }
        Race::new(entrants, Buffer::new(length, job.unit_size))
    }) {
        let passes = if length == SHARED_LENGTH { PASSES as f64 } else { 1.0 };
        print_pair(length, passes * rates[0], passes * rates[1]);
        if let Some(processes) = rates.get(2) {
            of_processes = rates[1] / processes;
        }
    }
    let length = size_name(SHARED_LENGTH);
    println!("\nAt {length} that is {:.0}% of two separate processes.", 100.0 * of_processes);

    let (serial, parallel) = (job.tuned(), parallel());
    let mut seconds = [0.0; 2];
    for _ in 0..10 {
        seconds[0] += four_callers(&serial);
        seconds[1] += four_callers(&parallel);
    }
    println!(
        "With four callers at once, 4 MiB each, the mean ratio is {:.2}.",
        seconds[0] / seconds[1]
    );
}

/// The seconds that four threads take, each with runs of its own.
fn four_callers(cipher: &dyn SectorCipher) -> f64 {
    let mut buffers = [(); 4].map(|()| Buffer::new(4 << 20, 4096));
    let start = Instant::now();
    std::thread::scope(|scope| {
        for data in &mut buffers {
            scope.spawn(|| {
                (0..30)
                    .for_each(|_| cipher.encrypt(data, 4096, Tweaks::counter(0)).expect("a run"));
            });
        }
    });
    start.elapsed().as_secs_f64()
}

fn repeated(mut entrant: Entrant) -> Entrant {
    Entrant::new(entrant.name.clone(), move |data| (0..PASSES).for_each(|_| entrant.run(data)))
}

/// The children end when this process does, which closes their input.
fn two_processes() -> Entrant {
    let program = std::env::current_exe().expect("this program's path");
    let mut pipes = [(); 2].map(|()| {
        let mut command = Command::new(&program);
        let child = command.arg(CHILD).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        child.ok().and_then(|child| child.stdin.zip(child.stdout)).expect("a child with pipes")
    });
    Entrant::new("two processes", move |_| {
        pipes.iter_mut().for_each(|(input, _)| input.write_all(&[0]).expect("a live child"));
        pipes.iter_mut().for_each(|(_, output)| output.read_exact(&mut [0]).expect("a reply"));
    })
}

pub(crate) fn child() {
    let job = Job::new(4096);
    let mut work = job.in_runs(CHILD, job.tuned());
    let mut half = Buffer::new(SHARED_LENGTH / 2, job.unit_size);
    while stdin().read_exact(&mut [0]).is_ok() {
        (0..PASSES).for_each(|_| work.run(&mut half));
        stdout().write_all(b"\n").expect("a live parent");
    }
}

pub(crate) fn engine(_: Tier) {
    let job = Job::new(512);
    let columns = ["Run", "Per sector", "Extended", "Ratio"];
    heading("An ECB engine on another thread, AES-256, units of 512", &columns);
    for (length, Race { rates, .. }) in run_each(ThreadEngine::REQUEST_SIZES, |length| {
        Race::new(agreed(job, ThreadEngine::entrants(job)), Buffer::new(length, job.unit_size))
    }) {
        print_pair(length, rates[1], rates[0]);
    }
}

fn print_pair(length: usize, plain: f64, ours: f64) {
    println!("| {} | {plain:.2} | {ours:.2} | {:.2} |", size_name(length), ours / plain);
}
