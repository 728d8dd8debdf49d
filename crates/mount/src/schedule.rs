//! When a mount commits without being asked.

use std::time::{Duration, Instant};

/// How old a change may get on a busy mount. Linux's ext4 uses the same.
const INTERVAL: Duration = Duration::from_secs(5);

/// A pause of this length ends in a commit. A file manager's eject is `fusermount3 -u`, which waits
/// for nothing, so the data must be there before a person can click.
const QUIET: Duration = Duration::from_millis(100);

/// How often a mount with uncommitted changes is looked at.
const BUSY_TICK: Duration = Duration::from_millis(50);

/// How often any mount looks at its container and its idle time.
pub(crate) const TICK: Duration = Duration::from_millis(500);

pub(crate) struct Schedule {
    last_commit: Instant,
    /// When a change was last seen, if it is not committed.
    last_change: Option<Instant>,
}

impl Schedule {
    pub(crate) fn new(now: Instant) -> Self {
        Self { last_commit: now, last_change: None }
    }

    /// How long to sleep before the next look.
    pub(crate) fn pause(&self) -> Duration {
        if self.last_change.is_some() { BUSY_TICK } else { TICK }
    }

    /// Whether to commit now. `changed` says whether anything has since the last call.
    pub(crate) fn is_due(&mut self, now: Instant, changed: bool) -> bool {
        if changed {
            self.last_change = Some(now);
        }
        now - self.last_commit >= INTERVAL || self.last_change.is_some_and(|at| now - at >= QUIET)
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.last_change.is_some()
    }

    pub(crate) fn committed(&mut self, now: Instant) {
        *self = Self::new(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of the commits and the number of looks, in 12 s with changes until `busy_until`.
    fn simulate(busy_until: u128) -> (Vec<u128>, u32) {
        let start = Instant::now();
        let (mut schedule, mut now, mut before) = (Schedule::new(start), start, 0);
        let (mut commits, mut looks) = (Vec::new(), 0);
        while now - start < Duration::from_secs(12) {
            let time = (now - start).as_millis();
            if schedule.is_due(now, before < busy_until) {
                schedule.committed(now);
                commits.push(time);
            }
            // The first change after a commit ends the pause.
            now += if time < busy_until { BUSY_TICK } else { schedule.pause() };
            (before, looks) = (time, looks + 1);
        }
        (commits, looks)
    }

    #[test]
    fn a_busy_mount_commits_at_the_interval_and_soon_after_it_falls_quiet() {
        assert_eq!(simulate(11_001).0, [5_000, 10_000, 11_150]);
    }

    #[test]
    fn an_idle_mount_wakes_twice_a_second() {
        assert_eq!(simulate(0).1, 24);
    }
}
