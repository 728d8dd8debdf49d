//! A block of directory entries: a chain of records, and then a checksum that looks like one more.

use crate::Defect;
use crate::ondisk::checksum::crc32c;
use crate::ondisk::{Finding, read_u16, read_u32, write_u16, write_u32};

const HEADER: usize = 8;
const TAIL: usize = 12;
const TAIL_HEADER: [u8; HEADER] = [0, 0, 0, 0, TAIL as u8, 0, 0, 0xDE];

/// A name and what it stands for.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) name: &'a [u8],
    /// 0 in a record that is only free space.
    pub(super) inode: u32,
    pub(super) file_type: u8,
}

impl Entry<'_> {
    pub(super) fn size(&self) -> usize {
        if self.inode == 0 { 0 } else { (HEADER + self.name.len()).next_multiple_of(4) }
    }

    /// Writes it as a record that takes all of `record`.
    pub(super) fn write(&self, record: &mut [u8]) {
        record.fill(0);
        write_u32(record, 0, self.inode);
        write_u16(record, 4, record.len() as u16);
        (record[6], record[7]) = (self.name.len() as u8, self.file_type);
        record[HEADER..][..self.name.len()].copy_from_slice(self.name);
    }
}

pub(super) const UNUSED: Entry<'static> = Entry { name: &[], inode: 0, file_type: 0 };

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) entry: Entry<'a>,
    pub(super) offset: usize,
    length: usize,
}

/// The bytes of a block that hold records.
pub(super) fn capacity(block_size: usize, seed: Option<u32>) -> usize {
    block_size - if seed.is_some() { TAIL } else { 0 }
}

/// Every record of the chain, up to the first that is malformed.
fn records(area: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (offset, header) = (next, area.get(next..next + HEADER)?);
        let length = usize::from(read_u16(header, 4));
        let name =
            area.get(offset..offset + length)?.get(HEADER..HEADER + usize::from(header[6]))?;
        next += length;
        let entry = Entry { name, inode: read_u32(header, 0), file_type: header[7] };
        Some(Record { entry, offset, length })
    })
}

/// The records that are in use. A checksum's record never is, so `area` may be a whole block.
pub(super) fn live(area: &[u8]) -> impl Iterator<Item = Record<'_>> {
    records(area).filter(|record| record.entry.inode != 0)
}

pub(super) fn find<'a>(area: &'a [u8], name: &[u8]) -> Option<Record<'a>> {
    // Names in one directory often share a prefix, so the last byte rejects most without a call.
    let same =
        |other: &[u8]| other.len() == name.len() && other.last() == name.last() && other == name;
    live(area).find(|record| same(record.entry.name))
}

pub(super) fn check_chain(area: &[u8]) -> Result<(), Finding> {
    let mut end = 0;
    for Record { entry, offset, length } in records(area) {
        let forbidden = entry.name.is_empty() || entry.name.iter().any(|&b| b == b'/' || b == 0);
        if !length.is_multiple_of(4) || entry.inode != 0 && forbidden {
            return Err((Defect::Malformed, "has a malformed entry"));
        }
        end = offset + length;
    }
    if end == area.len() {
        Ok(())
    } else {
        Err((Defect::Malformed, "has a broken chain of entries"))
    }
}

pub(super) fn check(block: &[u8], seed: Option<u32>) -> Result<(), Finding> {
    let (area, tail) = block.split_at(capacity(block.len(), seed));
    let fails =
        |seed| tail[..HEADER] != TAIL_HEADER || crc32c(seed, area) != read_u32(tail, HEADER);
    if seed.is_some_and(fails) {
        return Err((Defect::Checksum, "fails its checksum"));
    }
    check_chain(area)
}

pub(super) fn seal(block: &mut [u8], seed: Option<u32>) {
    if let Some(seed) = seed {
        let (area, tail) = block.split_at_mut(block.len() - TAIL);
        tail[..HEADER].copy_from_slice(&TAIL_HEADER);
        write_u32(tail, HEADER, crc32c(seed, area));
    }
}

/// The first record with room for `entry` after its own.
pub(super) fn find_room(area: &[u8], entry: &Entry<'_>) -> Option<Room> {
    let record =
        records(area).find(|record| record.length - record.entry.size() >= entry.size())?;
    Some(Room { offset: record.offset, used: record.entry.size(), length: record.length })
}

/// The spare end of a record.
#[derive(Clone, Copy)]
pub(super) struct Room {
    offset: usize,
    used: usize,
    length: usize,
}

pub(super) fn insert(area: &mut [u8], room: Room, entry: &Entry<'_>) {
    write_u16(area, room.offset + 4, room.used as u16);
    entry.write(&mut area[room.offset..][room.used..room.length]);
}

/// Wipes the record at `offset`, and gives its space to the one before.
pub(super) fn remove(area: &mut [u8], offset: usize) {
    let length = usize::from(read_u16(area, offset + 4));
    let previous = records(area).find(|record| record.offset + record.length == offset);
    match previous.map(|record| (record.offset, record.length)) {
        Some((previous, previous_length)) => {
            area[offset..offset + length].fill(0);
            write_u16(area, previous + 4, (previous_length + length) as u16);
        }
        None => UNUSED.write(&mut area[offset..offset + length]),
    }
}

pub(super) fn retarget(area: &mut [u8], offset: usize, inode: u32, file_type: u8) {
    write_u32(area, offset, inode);
    area[offset + 7] = file_type;
}

/// Fills `area` with `entries`, which fit, leaving all its free space at the end.
pub(super) fn pack(mut area: &mut [u8], entries: &[Entry<'_>]) {
    let (last, others) = entries.split_last().unwrap_or((&UNUSED, &[]));
    for entry in others {
        let record;
        (record, area) = area.split_at_mut(entry.size());
        entry.write(record);
    }
    last.write(area);
}
