//! Where the bytes of one attribute lie, gathered from all the records that describe it.

use std::ops::Range;

use ntfs::attribute_value::NtfsAttributeValue;
use ntfs::{Ntfs, NtfsAttribute};

use crate::Result;
use crate::block::BlockDevice;
use crate::reader::{Fault, Reader};
use crate::record::{LOW_BITS, header_field, small_value};

/// Fields of a non-resident attribute's header.
const LOWEST_CLUSTER: u64 = 16;
const INITIALIZED_SIZE: u64 = 56;

struct Run {
    start: u64,
    end: u64,
    /// `None` for a hole.
    offset: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Stream {
    pub(crate) size: u64,
    /// Bytes from here on read as zeros, whatever their clusters hold.
    valid: u64,
    /// How many parts claim to be the first.
    heads: usize,
    resident: Vec<u8>,
    runs: Vec<Run>,
}

impl Stream {
    pub(crate) fn contiguous(offset: u64, size: u64) -> Self {
        let runs = vec![Run { start: 0, end: size, offset: Some(offset) }];
        Self { size, valid: size, heads: 1, resident: Vec::new(), runs }
    }

    pub(crate) fn add(
        &mut self,
        ntfs: &Ntfs,
        attribute: &NtfsAttribute<'_, '_>,
        reader: &mut Reader<'_>,
    ) -> Result<(), Fault> {
        let NtfsAttributeValue::NonResident(value) = attribute.value(reader)? else {
            self.resident = small_value(attribute, reader, u16::MAX.into())?;
            (self.size, self.heads) = (self.resident.len() as u64, self.heads + 1);
            return Ok(());
        };
        let lowest = header_field(attribute, reader, LOWEST_CLUSTER)?;
        if lowest == 0 {
            (self.size, self.heads) = (attribute.value_length(), self.heads + 1);
            self.valid = header_field(attribute, reader, INITIALIZED_SIZE)?.min(self.size);
        }
        let mut start = lowest.saturating_mul(ntfs.cluster_size().into());
        for run in value.data_runs() {
            let run = run?;
            let end = start.saturating_add(run.allocated_size());
            self.runs.push(Run { start, end, offset: run.data_position().value().map(u64::from) });
            start = end;
        }
        Ok(())
    }

    /// Puts the parts in order, and gives whether every byte has exactly one place in the volume.
    pub(crate) fn finish(&mut self, ntfs: &Ntfs) -> bool {
        self.runs.sort_unstable_by_key(|run| run.start);
        let (count, mut end) = (self.runs.len(), 0);
        self.runs.retain(|run| {
            let reach = run.offset.map(|offset| offset.saturating_add(run.end - run.start));
            let fits = run.start == end && reach.is_none_or(|reach| reach <= ntfs.size());
            end = if fits { run.end } else { end };
            fits
        });
        let covered = if count == 0 { self.resident.len() as u64 } else { end };
        self.heads == 1 && self.runs.len() == count && self.size <= covered.min(LOW_BITS)
    }

    /// Whether its bytes lie in its record.
    pub(crate) fn is_resident(&self) -> bool {
        self.resident.len() as u64 == self.size
    }

    fn runs_from(&self, offset: u64) -> &[Run] {
        &self.runs[self.runs.partition_point(|run| run.end <= offset)..]
    }

    /// The bytes from `offset` on that are read from clusters, run by run. A part may be empty.
    pub(crate) fn stored_from(&self, offset: u64) -> impl Iterator<Item = Range<u64>> {
        let stored = self.runs_from(offset).iter().filter(|run| run.offset.is_some());
        stored.map(move |run| run.start.max(offset)..run.end.min(self.valid))
    }

    pub(crate) fn read(
        &self,
        device: &dyn BlockDevice,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize> {
        let count = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if count > 0 && self.is_resident() {
            buffer[..count].copy_from_slice(&self.resident[offset as usize..][..count]);
            return Ok(count);
        }
        buffer[..count].fill(0);
        let end = self.valid.min(offset + count as u64);
        for run in self.runs_from(offset).iter().take_while(|run| offset.max(run.start) < end) {
            let (from, to) = (offset.max(run.start), end.min(run.end));
            if let Some(at) = run.offset {
                let piece = &mut buffer[(from - offset) as usize..(to - offset) as usize];
                device.read_at(at.saturating_add(from - run.start), piece)?;
            }
        }
        Ok(count)
    }

    /// The offset and length of each part of the device that it occupies.
    pub(crate) fn extents(&self) -> impl Iterator<Item = (u64, u64)> {
        self.runs.iter().filter_map(|run| Some((run.offset?, run.end - run.start)))
    }

    /// The bytes of storage that it takes.
    pub(crate) fn allocated(&self) -> u64 {
        let lengths = self.extents().map(|(_, length)| length);
        lengths.fold(self.resident.len() as u64, u64::saturating_add)
    }

    /// Roughly how much memory it takes, in runs.
    pub(crate) fn weight(&self) -> usize {
        self.runs.len() + self.resident.len() / size_of::<Run>()
    }
}
