//! XTS-AES on each kernel, beside `xts-mode` and the C libraries.
#![forbid(unsafe_code)]

use criterion::{Criterion, criterion_group, criterion_main};
use sectorlock_benches::{Buffer, Job, cpu_name, peers, widest_aes_bits};
use sectorlock_modes::xts::Kernel;

#[path = "common/compare.rs"]
mod compare;

fn one_core(criterion: &mut Criterion) {
    println!("{}.\n{}", cpu_name(), peers::versions(widest_aes_bits()));
    for job in [512, 520, 4096].into_iter().flat_map(Job::variants) {
        let ours = |kernel| job.in_runs(&format!("sectorlock {kernel}"), job.on(kernel));
        let entrants = Kernel::available().map(ours).chain([job.xts_mode()]).chain(job.c_peers());
        let name = format!("XTS-{}/{}", job.name(), job.unit_size);
        let data = Buffer::new(256 << 10, job.unit_size);
        compare::group(criterion, &name, job, &mut Vec::from_iter(entrants), data);
    }
}

criterion_group! { name = benches; config = compare::brief(); targets = one_core }
criterion_main!(benches);
