//! The unused parts of a header's key slot area.

use std::ops::Range;

use crate::luks::wrapping::AREA_ALIGNMENT;

pub(super) struct FreeSpace(pub(super) Vec<Range<u64>>);

impl FreeSpace {
    /// What `taken` leaves of `room`. The areas lie within it and do not overlap.
    pub(super) fn new(room: Range<u64>, taken: impl Iterator<Item = Range<u64>>) -> Self {
        let mut taken = Vec::from_iter(taken.filter(|area| !area.is_empty()));
        taken.sort_by_key(|area| area.start);
        let starts = [room.start].into_iter().chain(taken.iter().map(|area| area.end));
        let ends = taken.iter().map(|area| area.start).chain([room.end]);
        Self(starts.zip(ends).map(|(start, end)| start..end).collect())
    }

    /// Takes the first place that has `size` bytes.
    pub(super) fn take(&mut self, size: u64) -> Option<Range<u64>> {
        let gap = self.0.iter_mut().find(|gap| usable(gap) >= size)?;
        let start = gap.start.next_multiple_of(AREA_ALIGNMENT);
        gap.start = start + size;
        Some(start..gap.start)
    }

    pub(super) fn largest(&self) -> u64 {
        self.0.iter().map(usable).max().unwrap_or(0)
    }
}

fn usable(gap: &Range<u64>) -> u64 {
    let size = gap.end.saturating_sub(gap.start.next_multiple_of(AREA_ALIGNMENT));
    size - size % AREA_ALIGNMENT
}
