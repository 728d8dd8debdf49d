//! DOS times: the date in the high half of a word, and the time of day in the low.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use time::{Date, Month, UtcDateTime};

const DAY: u64 = 86_400;
const FIRST_YEAR: i32 = 1980;
/// The start of 1980 and the last second of 2107.
const RANGE: (u64, u64) = (315_532_800, 4_354_819_199);

/// A day or a time that is out of range runs on into the next.
pub(crate) fn decode(stamp: u32, hundredths: u8) -> SystemTime {
    let field = |shift: u32, bits: u32| stamp >> shift & ((1 << bits) - 1);
    let month = Month::January.nth_next(field(21, 4).clamp(1, 12) as u8 - 1);
    let start = Date::from_calendar_date(FIRST_YEAR + field(25, 7) as i32, month, 1)
        .map_or(RANGE.0, |first| first.midnight().as_utc().unix_timestamp() as u64);
    let days = u64::from(field(16, 5).max(1) - 1);
    let seconds = field(11, 5) * 3600 + field(5, 6) * 60 + field(0, 5) * 2;
    UNIX_EPOCH
        + Duration::from_secs(start + days * DAY + u64::from(seconds))
        + Duration::from_millis(u64::from(hundredths) * 10)
}

/// Clamps to the years that fit, and rounds down to two seconds.
pub(crate) fn encode(time: SystemTime) -> u32 {
    let seconds = time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
    let time = UtcDateTime::from_unix_timestamp(seconds.clamp(RANGE.0, RANGE.1) as i64)
        .expect("the calendar holds every year that FAT does");
    let (year, month, day) = time.to_calendar_date();
    let [hour, minute, second] = <[u8; 3]>::from(time.as_hms()).map(u32::from);
    let date = ((year - FIRST_YEAR) as u32) << 9 | (month as u32) << 5 | u32::from(day);
    date << 16 | hour << 11 | minute << 5 | (second / 2)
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
