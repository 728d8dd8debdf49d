use std::time::{Duration, SystemTime, UNIX_EPOCH};

const NANOSECONDS_PER_SECOND: u32 = 1_000_000_000;

/// A moment, to the nanosecond. ext4 stores 1901 to 2446, and clamps the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Timestamp {
    /// Seconds since 1970, negative before it.
    pub seconds: i64,
    /// Nanoseconds after `seconds`, below one billion.
    pub nanoseconds: u32,
}

impl Timestamp {
    /// A moment from its parts. Nanoseconds beyond a second are clamped.
    pub fn new(seconds: i64, nanoseconds: u32) -> Self {
        Self { seconds, nanoseconds: nanoseconds.min(NANOSECONDS_PER_SECOND - 1) }
    }

    /// The system clock's time.
    pub fn now() -> Self {
        SystemTime::now().into()
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let nanoseconds = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        };
        let second = i128::from(NANOSECONDS_PER_SECOND);
        Self::new(nanoseconds.div_euclid(second) as i64, nanoseconds.rem_euclid(second) as u32)
    }
}

impl From<Timestamp> for SystemTime {
    /// Gives 1970 for a moment that the system cannot express.
    fn from(time: Timestamp) -> Self {
        let whole = Duration::from_secs(time.seconds.unsigned_abs());
        let second = match time.seconds {
            0.. => UNIX_EPOCH.checked_add(whole),
            _ => UNIX_EPOCH.checked_sub(whole),
        };
        let fraction = Duration::from_nanos(time.nanoseconds.into());
        second.and_then(|second| second.checked_add(fraction)).unwrap_or(UNIX_EPOCH)
    }
}
