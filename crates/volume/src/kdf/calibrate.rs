//! Finding the costs that take a given time on this machine.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{MAX_ARGON2_WORK_KIB, MAX_PBKDF2_ITERATIONS};
use crate::Result;

/// NIST SP 800-132's minimum, and cryptsetup's.
pub(super) const MIN_PBKDF2_ITERATIONS: u32 = 1000;
/// cryptsetup's minimum.
pub(super) const MIN_ARGON2_PASSES: u32 = 4;

/// Shorter runs say little about the speed.
const SAMPLE: Duration = Duration::from_millis(250);

/// The iterations that take `target`, given a way to `time` any number of them.
pub(super) fn pbkdf2(
    target: Duration,
    mut time: impl FnMut(u32) -> Result<Duration>,
) -> Result<u32> {
    let bounded =
        |count: u64| count.clamp(MIN_PBKDF2_ITERATIONS.into(), MAX_PBKDF2_ITERATIONS.into());
    // Whatever else runs can only slow a sample, which would weaken the key. So the fastest counts.
    let (mut iterations, mut best, mut spent) = (MIN_PBKDF2_ITERATIONS, 0, Duration::ZERO);
    for _ in 0..64 {
        let taken = time(iterations)?;
        // A clock that moves in coarse ticks can miss a short run.
        if taken.is_zero() {
            iterations = bounded(2 * u64::from(iterations)) as u32;
            continue;
        }
        best = best.max(scale(iterations.into(), taken, target));
        iterations = bounded(scale(iterations.into(), taken, SAMPLE / 16)) as u32;
        spent += taken;
        if spent >= SAMPLE.min(target / 2) {
            break;
        }
    }
    Ok(bounded(best) as u32)
}

/// The passes and memory that take `target`. Memory grows first, and passes only once it is at
/// its maximum. A result within 95% to 110% of the target stands.
pub(super) fn argon2(
    target: Duration,
    memory_kib: RangeInclusive<u32>,
    mut time: impl FnMut(u32, u32) -> Result<Duration>,
) -> Result<(u32, u32)> {
    let costs_for = |work: u64| {
        let (least, most) = (u64::from(*memory_kib.start()), u64::from(*memory_kib.end()));
        let kib = (work / u64::from(MIN_ARGON2_PASSES)).clamp(least, most);
        let passes = (work.min(MAX_ARGON2_WORK_KIB) / kib).max(MIN_ARGON2_PASSES.into());
        (passes as u32, kib as u32)
    };
    let mut costs = costs_for(0);
    // The times may never settle, so the rounds are few.
    for _ in 0..4 {
        let taken = time(costs.0, costs.1)?;
        if (target - target / 20..=target.saturating_add(target / 10)).contains(&taken) {
            break;
        }
        let next = costs_for(scale(u64::from(costs.0) * u64::from(costs.1), taken, target));
        // An estimate from a run of about the right size needs no run of its own.
        let trusted = next == costs || (target / 2..=target.saturating_mul(2)).contains(&taken);
        costs = next;
        if trusted {
            break;
        }
    }
    Ok(costs)
}

/// The work that takes `target`, if `work` took `taken`.
fn scale(work: u64, taken: Duration, target: Duration) -> u64 {
    (work as f64 * target.as_secs_f64() / taken.as_secs_f64().max(1e-6)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGET: Duration = Duration::from_secs(2);

    /// The costs chosen on a machine that fills `kib_per_second`.
    fn argon2_at(kib_per_second: f64) -> (u32, u32) {
        let time = |passes, kib| {
            Ok(Duration::from_secs_f64(f64::from(passes) * f64::from(kib) / kib_per_second))
        };
        argon2(TARGET, 65536..=1048576, time).unwrap()
    }

    #[test]
    fn argon2_spends_time_on_memory_before_passes() {
        assert_eq!(argon2_at(1024.0), (4, 65536));
        assert_eq!(argon2_at(1048576.0), (4, 524288));
        assert_eq!(argon2_at(8.0 * 1048576.0), (16, 1048576));
    }

    #[test]
    fn pbkdf2_is_not_weakened_by_slow_samples() {
        let mut calls = 0;
        let iterations = pbkdf2(TARGET, |iterations| {
            calls += 1;
            Ok(Duration::from_micros(iterations.into()) * if calls == 3 { 1 } else { 5 })
        });
        assert!(iterations.unwrap().abs_diff(2_000_000) <= 1);
    }

    #[test]
    fn a_coarse_clock_does_not_make_pbkdf2_endless() {
        let in_ticks = |iterations| Ok(Duration::from_millis(u64::from(iterations) / 10_000 * 10));
        assert!((2_000_000..4_000_000).contains(&pbkdf2(TARGET, in_ticks).unwrap()));
    }

    #[test]
    fn pbkdf2_never_goes_below_the_minimum() {
        assert_eq!(pbkdf2(TARGET, |_| Ok(Duration::from_secs(60))).unwrap(), 1000);
    }
}
