//! The headline comparisons under criterion, and then one table of them all.
#![forbid(unsafe_code)]

use std::time::Duration;

use sectorlock_batch::Parallel;
use sectorlock_benches::{
    Buffer, Entrant, Job, Race, ThreadEngine, aes_limit, asked_for, cpu_name, heading, peers,
    widest_aes_bits,
};
use sectorlock_modes::xts::Kernel;

#[path = "../benches/common/compare.rs"]
mod compare;

const IN_CACHE: usize = 256 << 10;

/// The time given to each row of the table.
const ROW_TIME: Duration = Duration::from_millis(1500);

struct Comparison {
    name: String,
    job: Job,
    /// Ours, and then what it is compared with.
    entrants: Vec<Entrant>,
    length: usize,
    /// Whether one core's AES units are what bounds it.
    has_limit: bool,
}

fn comparisons() -> Vec<Comparison> {
    let with_peers = |job: Job, call: String, ours: Entrant, length| Comparison {
        name: format!("XTS-{}, {call}", job.name()),
        job,
        entrants: [ours, job.xts_mode()].into_iter().chain(job.c_peers()).collect(),
        length,
        has_limit: length == IN_CACHE,
    };
    let in_runs = |job: Job| job.in_runs("sectorlock", job.tuned());
    let jobs = [4096, 512, 520].into_iter().flat_map(Job::variants);
    let mut all =
        Vec::from_iter(jobs.map(|job| {
            with_peers(job, format!("runs of {}", job.unit_size), in_runs(job), IN_CACHE)
        }));
    let (large, small) = (Job::new(4096), Job::new(512));
    let lone = small.by_sector("sectorlock", small.tuned());
    let threads = [
        large.in_runs("sectorlock", Parallel::new(large.tuned())),
        large.in_runs("one thread", large.tuned()),
    ];
    all.extend([
        with_peers(small, "one sector of 512".into(), lone, IN_CACHE),
        with_peers(large, "64 MiB of 4096".into(), in_runs(large), 64 << 20),
        Comparison {
            name: "All cores, 16 MiB of 4096".into(),
            job: large,
            entrants: threads.into(),
            length: 16 << 20,
            has_limit: false,
        },
        Comparison {
            name: "Extended requests to an ECB engine".into(),
            job: small,
            entrants: ThreadEngine::entrants(small),
            length: IN_CACHE,
            has_limit: false,
        },
    ]);
    all
}

/// Criterion times one entrant after another, so a drift in the machine's speed would show in its
/// ratios. These come from alternating rounds.
fn print_summary(mut comparisons: Vec<Comparison>) {
    let bits = widest_aes_bits();
    let (mut races, mut real_entrants) = (Vec::new(), Vec::new());
    for comparison in &mut comparisons {
        let mut entrants = std::mem::take(&mut comparison.entrants);
        real_entrants.push(entrants.len());
        entrants.extend(aes_limit(bits, comparison.job).filter(|_| comparison.has_limit));
        races.push(Race::new(entrants, Buffer::new(comparison.length, comparison.job.unit_size)));
    }
    Race::run_all(&mut races, ROW_TIME);

    let kernel = Kernel::available().next().expect("a kernel that works");
    println!("\n{}; {kernel} kernel.\n{}", cpu_name(), peers::versions(bits));
    heading(
        &format!("Best of alternating rounds, in GB/s. The limit is bare {bits}-bit AES rounds."),
        &[&format!("{:38}", "Work"), "  Ours", "Fastest other    ", "  Ratio", "Of the limit"],
    );
    for ((comparison, race), real) in comparisons.iter().zip(races).zip(real_entrants) {
        let Race { entrants, rates, .. } = race;
        let best =
            (1..real).max_by(|&a, &b| rates[a].total_cmp(&rates[b])).expect("a second entrant");
        let of_limit = rates.get(real).map(|limit| format!("{:.0}%", 100.0 * rates[0] / limit));
        println!(
            "| {:38} | {:6.2} | {:5.2} {:11} | {:6.2}× | {:>12} |",
            comparison.name,
            rates[0],
            rates[best],
            peers::flagged(&entrants[best].name, bits),
            rates[0] / rates[best],
            of_limit.unwrap_or_default(),
        );
    }
}

fn main() {
    let mut criterion = compare::brief()
        .nresamples(10_000)
        .noise_threshold(0.05)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_millis(1500))
        .configure_from_args();
    let mut comparisons = comparisons();
    comparisons.retain_mut(|Comparison { name, job, entrants, length, .. }| {
        compare::group(&mut criterion, name, *job, entrants, Buffer::new(*length, job.unit_size))
    });
    // Otherwise criterion has only run each entrant once, as a test.
    if asked_for("--bench") && !asked_for("--test") && !comparisons.is_empty() {
        print_summary(comparisons);
    }
}
