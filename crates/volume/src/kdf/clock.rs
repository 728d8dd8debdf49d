//! Timing work by the processor time that it takes, which other programs do not lengthen.

use std::time::Duration;

/// The processor time that this thread has had.
#[cfg(unix)]
pub(super) fn thread_time() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Outside Unix there is only the time that has passed.
#[cfg(not(unix))]
pub(super) fn thread_time() -> Duration {
    static START: std::sync::LazyLock<std::time::Instant> =
        std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn time_off_the_processor_does_not_count() {
        let (pause, start) = (Duration::from_millis(200), thread_time());
        std::thread::sleep(pause);
        assert!(thread_time() - start < pause / 2);
    }
}
