//! Sizes, durations, owners and dates, as people write and read them.

use std::time::Duration;

const PREFIXES: [&str; 7] = ["", "K", "M", "G", "T", "P", "E"];

/// Reads `4096`, `64K`, `1.5G` or `2GiB`. Every prefix is a power of 1024.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    const EXPECTED: &str = "expected a size such as 500M, 1.5G or 2T";

    let (number, suffix) = split_number(text.trim());
    let suffix = suffix.trim_start().to_ascii_uppercase();
    let is_suffix = |prefix: &&str| match suffix.strip_prefix(prefix) {
        Some("" | "B") => true,
        Some("IB") => !prefix.is_empty(),
        _ => false,
    };
    let power = PREFIXES.iter().position(is_suffix).ok_or(EXPECTED)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.len() > 9 || (power == 0 && !fraction.is_empty()) {
        return Err(EXPECTED.into());
    }
    let digits: u128 = format!("{whole}{fraction}").parse().map_err(|_| EXPECTED)?;
    let bytes = digits.checked_mul(1 << (10 * power)).map(|scaled| {
        let bytes = scaled / 10u128.pow(fraction.len() as u32);
        // Nobody who writes 0.1G means a size that ends in the middle of a sector.
        if fraction.is_empty() { bytes } else { bytes.next_multiple_of(4096) }
    });
    let bytes = bytes.and_then(|bytes| i64::try_from(bytes).ok());
    Ok(bytes.ok_or("a file must be smaller than 8E")?.unsigned_abs())
}

/// Reads `90` (seconds), `10m`, `2h`, `1h30m` or `1d`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    const EXPECTED: &str = "expected a time such as 90s, 10m, 1h30m or 2d";

    let mut rest = text.trim();
    let mut total = 0u32;
    loop {
        let (number, tail) = split_number(rest);
        let (unit, tail) = tail.split_at(tail.find(char::is_numeric).unwrap_or(tail.len()));
        let seconds = match unit.trim() {
            "" if total == 0 => 1,
            "s" | "sec" => 1,
            "m" | "min" => 60,
            "h" => 3600,
            "d" => 86_400,
            _ => return Err(EXPECTED.into()),
        };
        let count: u32 = number.parse().map_err(|_| EXPECTED)?;
        let sum = count.checked_mul(seconds).and_then(|part| part.checked_add(total));
        total = sum.ok_or("the time must be under 136 years")?;
        if tail.is_empty() {
            return Ok(Duration::from_secs(total.into()));
        }
        rest = tail;
    }
}

fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

/// Reads a key size in bits, as cryptsetup's `--key-size` has it.
pub(crate) fn parse_key_bits(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(bits @ 8..=8192) if bits % 8 == 0 => Ok(bits),
        _ => Err("expected a number of bits that makes whole bytes, such as 256 or 512".into()),
    }
}

/// Reads a sector size in bytes.
pub(crate) fn parse_sector_size(text: &str) -> Result<usize, String> {
    match parse_size(text) {
        Ok(bytes @ (512 | 1024 | 2048 | 4096)) => Ok(bytes as usize),
        _ => Err("expected 512, 1024, 2048 or 4096".into()),
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Owner {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
}

pub(crate) fn parse_owner(text: &str) -> Result<Owner, &'static str> {
    let parse =
        |(uid, gid): (&str, &str)| Some(Owner { uid: uid.parse().ok()?, gid: gid.parse().ok()? });
    text.split_once(':').and_then(parse).ok_or("expected two numbers, such as 1000:1000")
}

/// `bytes` to three digits or so, such as `1.5 GiB`.
pub(crate) fn format_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10) as usize;
    if power == 0 {
        return format!("{bytes} B");
    }
    let number = format!("{:.1}", bytes as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}iB", number.trim_end_matches(".0"), PREFIXES[power])
}

/// A value for `--size` that is at least `bytes`.
pub(crate) fn size_argument(bytes: u64) -> String {
    format!("{}M", bytes.div_ceil(1 << 20))
}

/// `1 file` or `2 files`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Seconds since 1970 as an RFC 3339 time in UTC.
pub(crate) fn format_time(seconds: i64) -> String {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let is_leap = |year: i64| year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

    let (days, time) = (seconds.div_euclid(86_400), seconds.rem_euclid(86_400));
    let mut year = 1970 + 400 * days.div_euclid(DAYS_IN_400_YEARS);
    let mut day = days.rem_euclid(DAYS_IN_400_YEARS);
    while day >= 365 + i64::from(is_leap(year)) {
        day -= 365 + i64::from(is_leap(year));
        year += 1;
    }
    let mut month = 1;
    for length in [31, 28 + i64::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30] {
        if day < length {
            break;
        }
        day -= length;
        month += 1;
    }
    let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
    format!("{year:04}-{month:02}-{:02}T{hour:02}:{minute:02}:{second:02}Z", day + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_powers_of_1024() {
        for (text, bytes) in [
            ("4097", 4097),
            ("64k", 64 << 10),
            ("1.5G", 3 << 29),
            ("0.001M", 4096),
            ("2 GiB", 2 << 30),
            ("3MB", 3 << 20),
            ("1T", 1 << 40),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        let long = "9".repeat(38) + "T";
        for text in ["", "G", "-1", "1.5", "1.2.3M", "1X", "1iB", "1,5G", "8E", "１G", &long] {
            assert!(parse_size(text).is_err(), "{text}");
        }
        assert_eq!([0, 1024, 3 << 29].map(format_size), ["0 B", "1 KiB", "1.5 GiB"]);
    }

    #[test]
    fn durations_add_up() {
        for (text, seconds) in [("90", 90), ("10m", 600), ("1h30m", 5400), ("2d", 172_800)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["", "m", "1h30", "1.5h", "-1", "5 weeks", "99999d", "1m²"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn dates_reach_before_1970_and_past_2038() {
        assert_eq!(format_time(-2_147_483_648), "1901-12-13T20:45:52Z");
        assert_eq!(format_time(951_782_400), "2000-02-29T00:00:00Z");
        assert_eq!(format_time(4_107_542_400), "2100-03-01T00:00:00Z");
    }
}
