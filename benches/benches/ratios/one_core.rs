//! One core against the peers.

use sectorlock_benches::peers::flagged;
use sectorlock_benches::{BarChart, Buffer, Entrant, Job, Race, aes_limit, cpu_name, heading};
use sectorlock_modes::{SectorCipher, Tweaks};

use crate::{Tier, agreed, run_each};

const IN_CACHE: usize = 256 << 10;

fn every_job() -> impl Iterator<Item = Job> {
    [4096, 512, 520].into_iter().flat_map(Job::variants)
}

/// Runs of sectors in cache, against each peer and the hardware's limit.
pub(crate) fn peers(Tier { kernel, bits }: Tier) {
    let results = run_each(every_job(), |job| {
        let ours = job.in_runs("sectorlock", job.on(kernel));
        let mut entrants = agreed(job, [ours, job.xts_mode()].into_iter().chain(job.c_peers()));
        entrants.extend(aes_limit(bits, job));
        Race::new(entrants, Buffer::new(IN_CACHE, job.unit_size))
    });
    heading(
        "Runs of sectors, 256 KiB",
        &["Unit", "Cipher", "sectorlock", "Fastest C peer", "Ratio", "× xts-mode", "Of the limit"],
    );
    let mut chart =
        BarChart::new(format!("XTS-AES-256 encryption, GB/s, one core: {}", cpu_name()));
    for (job, Race { entrants, rates, .. }) in results {
        let ours = rates[0];
        let real = rates.len() - usize::from(aes_limit(bits, job).is_some());
        let of_limit = rates.get(real).map(|limit| format!("{:.0}%", 100.0 * ours / limit));
        println!(
            "| {} | {} | {} | {:.0} | {} |",
            job.unit_size,
            job.name(),
            against_fastest(bits, ours, &entrants[2..real], &rates[2..real]),
            ours / rates[1],
            of_limit.unwrap_or_default(),
        );
        if job == Job::new(job.unit_size) {
            let names = entrants.into_iter().map(|entrant| entrant.name);
            chart.group(&format!("{}-byte sectors", job.unit_size), names.zip(rates));
        }
    }
    chart.redraw("xts");
}

/// Data that is not in cache, the smallest calls, and a second buffer.
pub(crate) fn other_calls(Tier { kernel, bits }: Tier) {
    heading("Other calls", &["Call", "Cipher", "sectorlock", "Fastest C peer", "Ratio"]);
    let rows = |call: &str, unit_size, length, ours: &dyn Fn(Job) -> Entrant| {
        let results = run_each(Job::variants(unit_size), |job| {
            let entrants = agreed(job, [ours(job)].into_iter().chain(job.c_peers()));
            Race::new(entrants, Buffer::new(length, unit_size))
        });
        for (job, Race { entrants, rates, .. }) in results {
            let comparison = against_fastest(bits, rates[0], &entrants[1..], &rates[1..]);
            println!("| {call} | {} | {comparison} |", job.name());
        }
    };
    rows("64 MiB of 4096", 4096, 64 << 20, &|job| job.in_runs("ours", job.on(kernel)));
    rows("One sector of 512", 512, IN_CACHE, &|job| job.by_sector("ours", job.on(kernel)));

    for (_, Race { rates, .. }) in run_each([Job::new(4096)], |job| {
        let (xts, mut output) = (job.on(kernel), Buffer::new(IN_CACHE, job.unit_size));
        let copying = Entrant::new("second buffer", move |data| {
            xts.encrypt_to(data, &mut output, job.unit_size, Tweaks::counter(0)).expect("a run");
        });
        let in_place = job.in_runs("in place", job.on(kernel));
        Race::new(vec![copying, in_place], Buffer::new(IN_CACHE, job.unit_size))
    }) {
        println!("\nInto a second buffer: {:.2} of the speed in place.", rates[0] / rates[1]);
    }
}

/// Safe, generic code against the crate that does the same job.
pub(crate) fn generic(_: Tier) {
    heading("Generic XTS over `aes`, 256 KiB", &["Unit", "Cipher", "Generic", "xts-mode", "Ratio"]);
    for (job, Race { rates, .. }) in run_each(every_job(), |job| {
        let entrants = agreed(job, [job.generic(), job.xts_mode()]);
        Race::new(entrants, Buffer::new(IN_CACHE, job.unit_size))
    }) {
        let (unit, ours, theirs) = (job.unit_size, rates[0], rates[1]);
        println!("| {unit} | {} | {ours:.2} | {theirs:.2} | {:.1} |", job.name(), ours / theirs);
    }
}

/// Three cells: our speed, the fastest peer with its speed, and the ratio.
fn against_fastest(bits: usize, ours: f64, peers: &[Entrant], rates: &[f64]) -> String {
    match peers.iter().zip(rates).max_by(|a, b| a.1.total_cmp(b.1)) {
        Some((peer, rate)) => {
            format!("{ours:.2} | {rate:.2} {} | {:.2}", flagged(&peer.name, bits), ours / rate)
        }
        None => format!("{ours:.2} | none installed | "),
    }
}
