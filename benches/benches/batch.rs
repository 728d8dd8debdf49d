//! Runs across threads, and extended requests to an engine that has a cost per call.
#![forbid(unsafe_code)]

use criterion::{Criterion, criterion_group, criterion_main};
use sectorlock_batch::Parallel;
use sectorlock_benches::{Buffer, Job, ThreadEngine, size_name};

#[path = "common/compare.rs"]
mod compare;

fn threads(criterion: &mut Criterion) {
    let job = Job::new(4096);
    for length in [64 << 10, 1 << 20, 16 << 20] {
        let mut entrants = [
            job.in_runs("serial", job.tuned()),
            job.in_runs("parallel", Parallel::new(job.tuned())),
        ];
        let name = format!("threads/{}", size_name(length));
        compare::group(criterion, &name, job, &mut entrants, Buffer::new(length, job.unit_size));
    }
}

fn extended_requests(criterion: &mut Criterion) {
    let job = Job::new(512);
    for length in ThreadEngine::REQUEST_SIZES {
        let name = format!("engine/{}", size_name(length));
        let data = Buffer::new(length, job.unit_size);
        compare::group(criterion, &name, job, &mut ThreadEngine::entrants(job), data);
    }
}

criterion_group! { name = benches; config = compare::brief(); targets = threads, extended_requests }
criterion_main!(benches);
