//! How long a mount has gone unused, with the time that the machine has slept.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The time since boot, by two clocks.
#[derive(Clone, Copy)]
pub(crate) struct Uptime {
    /// It includes suspension and hibernation.
    total: Duration,
    awake: Duration,
}

impl Uptime {
    pub(crate) fn now() -> Self {
        let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
        Self { total: read(ClockId::Boottime), awake: read(ClockId::Monotonic) }
    }
}

pub(crate) struct IdleTimer {
    last_look: Uptime,
    idle: Duration,
}

impl IdleTimer {
    pub(crate) fn new(now: Uptime) -> Self {
        Self { last_look: now, idle: Duration::ZERO }
    }

    /// Gives the time since the last use. `was_used` covers the time since the last call.
    pub(crate) fn look(&mut self, now: Uptime, was_used: bool) -> Duration {
        let before = std::mem::replace(&mut self.last_look, now);
        let passed = now.total.saturating_sub(before.total);
        let asleep = passed.saturating_sub(now.awake.saturating_sub(before.awake));
        // The use may have come just before the machine fell asleep, so it does not undo the sleep.
        self.idle = if was_used { asleep } else { self.idle + passed };
        self.idle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleep_counts_even_if_the_last_use_is_noticed_after_it() {
        let at = |total, awake| Uptime {
            total: Duration::from_secs(total),
            awake: Duration::from_secs(awake),
        };
        let mut timer = IdleTimer::new(at(10, 10));
        let looks = [(11, 11, false), (112, 12, false), (142, 42, true), (243, 43, true)];
        let idle = looks.map(|(total, awake, used)| timer.look(at(total, awake), used).as_secs());
        assert_eq!(idle, [1, 102, 0, 100]);
    }
}
