//! What a payload that no header beside it vouches for would be written over.

use std::ops::Range;

use sectorlock_block::{BlockDevice, Slice, Unaligned};

use crate::{LuksHeader, Signature, SignatureKind};

/// No partition begins earlier: a GPT with the usual 128 entries ends here.
const TABLE_END: u64 = 34 * 512;

/// The name of a format that begins at the start of `device` or of a partition, and has bytes in
/// `payload`.
pub(crate) fn overlapped(device: &dyn BlockDevice, payload: &Range<u64>) -> Option<&'static str> {
    Signature::all_at(device, 0).into_iter().find_map(|found| match found.kind {
        SignatureKind::PartitionTable if payload.start >= TABLE_END => {
            in_partitions(device, payload).unwrap_or(Some(found.name))
        }
        _ => reaches(found, device, payload.start).then_some(found.name),
    })
}

/// Fails if the table cannot be read, so that anything may be there.
fn in_partitions(
    device: &dyn BlockDevice,
    payload: &Range<u64>,
) -> sectorlock_partitions::Result<Option<&'static str>> {
    let tables =
        [512, 4096].map(|bytes| sectorlock_partitions::read_with_sector_size(device, bytes));
    // An image of an MBR disk does not tell the size of its sectors.
    let tables = match tables {
        [Err(error), Err(_)] => return Err(error),
        tables => tables.into_iter().flatten().flatten(),
    };
    let mut ranges = tables.flat_map(|table| {
        let with_data = table.partitions().iter().filter(|it| !it.kind().is_extended());
        Vec::from_iter(with_data.map(|it| it.range().start..it.range().end.min(device.size())))
    });
    Ok(ranges.find_map(|range| {
        let offset = payload.start.saturating_sub(range.start);
        (range.start < payload.end && payload.start < range.end).then_some(())?;
        let partition = Slice::new(Unaligned::new(device), range).ok()?;
        let mut signatures = Signature::all_at(&partition, 0).into_iter();
        signatures.find(|&found| reaches(found, &partition, offset)).map(|found| found.name)
    }))
}

/// Whether what was `found` at the start of `device` goes on as far as `offset`.
fn reaches(found: Signature, device: &dyn BlockDevice, offset: u64) -> bool {
    match found.kind {
        SignatureKind::Luks if offset > 0 => {
            LuksHeader::read(device).is_ok_and(|header| offset < header.info().payload_offset)
        }
        _ => found.size.is_none_or(|size| offset < size),
    }
}
