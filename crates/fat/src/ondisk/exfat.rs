//! exFAT's sets of directory entries: a file, its stream, and then its name.

use std::time::Duration;

use super::{Entry, Slot, le16, le32, le64, time};

pub(crate) const BITMAP: u8 = 0x81;
pub(crate) const UPCASE: u8 = 0x82;
pub(crate) const LABEL: u8 = 0x83;
pub(crate) const FILE: u8 = 0x85;
const STREAM: u8 = 0xc0;
const NAME: u8 = 0xc1;
const UNITS_PER_ENTRY: usize = 15;

pub(crate) fn entry(file: &Slot, stream: &Slot) -> Entry {
    let moment = |at, hundredths, zone: u8| {
        let local = time::decode(le32(file, at), hundredths);
        // Seven signed bits of quarter hours, if the top bit is set.
        let quarters = if zone & 0x80 == 0 { 0 } else { (zone << 1) as i8 >> 1 };
        let shift = Duration::from_secs(u64::from(quarters.unsigned_abs()) * 900);
        if quarters < 0 { local + shift } else { local - shift }
    };
    Entry {
        attributes: file[4],
        first: le32(stream, 20),
        size: le64(stream, 24),
        valid: le64(stream, 8),
        contiguous: stream[1] & 2 != 0,
        created: moment(8, file[20], file[22]),
        modified: moment(12, file[21], file[23]),
        accessed: moment(16, 0, file[24]),
    }
}

/// The name and entry of a set, unless it is damaged.
pub(crate) fn parse_set(set: &[Slot]) -> Option<(String, Entry)> {
    let [file, stream, rest @ ..] = set else { return None };
    let summed = set.as_flattened().iter().enumerate().filter(|(at, _)| !(2..4).contains(at));
    let sum = summed.fold(0, |sum: u16, (_, &byte)| sum.rotate_right(1).wrapping_add(byte.into()));
    let length = usize::from(stream[3]);
    let parts = rest.get(..length.div_ceil(UNITS_PER_ENTRY))?;
    if sum != le16(file, 2) || stream[0] != STREAM || parts.iter().any(|part| part[0] != NAME) {
        return None;
    }
    let units: Vec<u16> = parts.iter().flat_map(units).take(length).collect();
    Some((String::from_utf16_lossy(&units), entry(file, stream)))
}

pub(crate) fn label(slot: &Slot) -> String {
    String::from_utf16_lossy(&units(slot).take(slot[1].into()).collect::<Vec<_>>())
}

fn units(slot: &Slot) -> impl Iterator<Item = u16> {
    (1..=UNITS_PER_ENTRY).map(|unit| le16(slot, unit * 2))
}

/// Whether the twelve sectors of a boot region agree with the checksum in the last.
pub(crate) fn is_sound_boot_region(region: &[u8]) -> bool {
    let (summed, sums) = region.split_at(region.len() / 12 * 11);
    // The flags and the percentage in use change without it.
    let summed = summed.iter().enumerate().filter(|(at, _)| ![106, 107, 112].contains(at));
    summed.fold(0, |sum: u32, (_, &byte)| sum.rotate_right(1).wrapping_add(byte.into()))
        == le32(sums, 0)
}
