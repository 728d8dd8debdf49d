//! Entrants under criterion.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use sectorlock_benches::{Buffer, Entrant, Job};

/// Half a second for each entrant, since there are many.
pub(crate) fn brief() -> Criterion {
    Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
}

/// Checks that `entrants` give the same bytes, and times each on `data`. Gives whether criterion's
/// filter chose any.
pub(crate) fn group(
    criterion: &mut Criterion,
    name: &str,
    job: Job,
    entrants: &mut [Entrant],
    mut data: Buffer,
) -> bool {
    job.assert_agreement(entrants);
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::BytesDecimal(data.len() as u64));
    let mut chosen = false;
    for entrant in entrants {
        group.bench_function(entrant.name.clone(), |timer| {
            chosen = true;
            timer.iter(|| entrant.run(&mut data));
        });
    }
    chosen
}
