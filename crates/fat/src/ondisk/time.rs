//! DOS times: the date in the high half of a word, and the time of day in the low.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

const DAY: u64 = 86_400;
const FIRST_YEAR: u32 = 1980;
/// The start of 1980 and the last second of 2107.
const RANGE: (u64, u64) = (315_532_800, 4_354_819_199);

/// Days from 1970 to the start of a month.
fn days_before(year: u32, month: u32) -> u64 {
    // With years that start in March, the leap day comes last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    u64::from(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719_468)
}

pub(crate) fn decode(stamp: u32, hundredths: u8) -> SystemTime {
    let field = |shift: u32, bits: u32| stamp >> shift & ((1 << bits) - 1);
    let days = days_before(FIRST_YEAR + field(25, 7), field(21, 4).clamp(1, 12))
        + u64::from(field(16, 5).max(1) - 1);
    let seconds = field(11, 5) * 3600 + field(5, 6) * 60 + field(0, 5) * 2;
    UNIX_EPOCH
        + Duration::from_secs(days * DAY + u64::from(seconds))
        + Duration::from_millis(u64::from(hundredths) * 10)
}

/// Clamps to the years that fit, and rounds down to two seconds.
pub(crate) fn encode(time: SystemTime) -> u32 {
    let seconds = time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
    let seconds = seconds.clamp(RANGE.0, RANGE.1);
    let (days, rest) = (seconds / DAY, (seconds % DAY) as u32);
    let latest_year = 1970 + (days / 365) as u32;
    let year = latest_year - u32::from(days_before(latest_year, 1) > days);
    let month = (1..=12).rfind(|&month| days_before(year, month) <= days).unwrap_or(1);
    let day = (days - days_before(year, month)) as u32 + 1;
    let date = (year - FIRST_YEAR) << 9 | month << 5 | day;
    date << 16 | (rest / 3600) << 11 | (rest / 60 % 60) << 5 | (rest % 60 / 2)
}

#[test]
fn every_day_survives_and_the_rest_is_clamped() {
    let at = |seconds| UNIX_EPOCH + Duration::from_secs(seconds);
    for seconds in (RANGE.0..RANGE.1).step_by(DAY as usize - 2) {
        assert_eq!(decode(encode(at(seconds)), 0), at(seconds));
    }
    assert_eq!(encode(UNIX_EPOCH), 0x0021_0000);
    assert_eq!(encode(at(1 << 40)), 0xff9f_bf7d);
}
