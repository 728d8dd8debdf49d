//! Writing the journal: the order of writes and flushes that makes every crash safe.
//!
//! Replay begins at the oldest section, so one that stopped before the newest would put old blocks
//! over new ones. Hence sections are only ever overwritten oldest first, and emptying the ring
//! begins by making its oldest section unreadable, which stops a replay before it has done anything.

use std::iter;
use std::ops::Range;

use sectorlock_block::{BlockDevice, Result};

use super::Batch;
use super::section::{Lap, Section};
use crate::geometry::{ENTRY_SECTORS, Geometry, SECTOR};

/// The most data in one commit. Two such batches are all the memory that writing takes.
const MAX_BATCH: usize = 4 << 20;
/// Sections go to the device in requests of about this size, while they are still in the cache.
const REQUEST: usize = 256 << 10;

pub(crate) struct Ring {
    geometry: Geometry,
    /// The oldest section, and the next to be written.
    head: usize,
    /// The lap of the sections before the head. The others are from the lap before.
    lap: Lap,
    /// How many sections before the head may hold entries.
    used: usize,
    /// How many sections before the head hold blocks that are not yet durable at home.
    needed: usize,
    buffer: Vec<u8>,
}

/// Writes the journal of a new volume.
pub(crate) fn format(device: &dyn BlockDevice, geometry: &Geometry) -> Result<()> {
    Ring::new(*geometry, 0, Lap::default(), 0).write_empty(device, 0..geometry.sections)
}

impl Ring {
    pub(super) fn new(geometry: Geometry, head: usize, lap: Lap, used: usize) -> Self {
        Self { geometry, head, lap, used, needed: 0, buffer: Vec::new() }
    }

    /// The most blocks in a batch. With half the ring or less, the flush that commits one batch also
    /// frees the sections of the one before.
    pub(crate) fn batch_limit(geometry: &Geometry) -> usize {
        let sections = (geometry.sections / 2).min(MAX_BATCH / geometry.section_size()).max(1);
        sections * geometry.section_entries()
    }

    /// Makes `batch` durable. The caller writes it home before it uses the ring again.
    pub(crate) fn commit(&mut self, device: &dyn BlockDevice, batch: &Batch) -> Result<()> {
        let count = batch.len().div_ceil(self.geometry.section_entries());
        if self.needed + count > self.geometry.sections {
            device.flush()?;
        }
        let mut blocks = batch.range(0..u64::MAX);
        let mut left = count;
        while left > 0 {
            let end = self.geometry.sections.min(self.head + left);
            self.write(device, self.head..end, &mut blocks)?;
            left -= end - self.head;
            self.head = end % self.geometry.sections;
            if self.head == 0 {
                self.lap = self.lap.next();
            }
        }
        self.used = self.geometry.sections.min(self.used + count);
        self.needed = count;
        device.flush()
    }

    /// Empties a ring that has no torn section, and whose blocks have all been written home.
    ///
    /// Only sectors of entries are rewritten, so closing costs little however large the journal is.
    pub(crate) fn clear(&mut self, device: &dyn BlockDevice) -> Result<()> {
        if self.used == 0 {
            return Ok(());
        }
        let (head, sections) = (self.head, self.geometry.sections);
        let lap_of = |section| if section < head { self.lap } else { self.lap.previous() };
        let newest = (head + sections - 1) % sections;
        device.flush()?;
        self.blank(device, head, lap_of(newest).opposite())?;
        device.flush()?;
        for age in 0..self.used.min(sections - 1) {
            let section = (newest + sections - age) % sections;
            self.blank(device, section, lap_of(section))?;
        }
        device.flush()?;
        self.blank(device, head, lap_of(head))?;
        (self.used, self.needed) = (0, 0);
        device.flush()
    }

    /// Rewrites a torn ring as empty, in the same three steps as Linux. `oldest` goes first, and the
    /// section before it last, because that one tells a replay where to begin.
    pub(super) fn erase(
        device: &dyn BlockDevice,
        geometry: Geometry,
        oldest: usize,
        newest_lap: Lap,
    ) -> Result<Self> {
        let sections = geometry.sections;
        let mut ring = Self::new(geometry, 0, newest_lap.opposite(), 0);
        let middle_end = sections.max(2) - 1;
        for ages in [0..1, 1..middle_end, middle_end..sections] {
            device.flush()?;
            let (start, end) = (oldest + ages.start, oldest + ages.end);
            ring.write_empty(device, start.min(sections)..end.min(sections))?;
            ring.write_empty(device, start.saturating_sub(sections)..end.saturating_sub(sections))?;
        }
        device.flush()?;
        ring.lap = ring.lap.next();
        Ok(ring)
    }

    fn write_empty(&mut self, device: &dyn BlockDevice, sections: Range<usize>) -> Result<()> {
        self.write(device, sections, &mut iter::empty())
    }

    fn write<'b>(
        &mut self,
        device: &dyn BlockDevice,
        sections: Range<usize>,
        blocks: &mut impl Iterator<Item = (u64, &'b [u8], &'b [u8])>,
    ) -> Result<()> {
        let Self { geometry, lap, buffer, .. } = self;
        let size = geometry.section_size();
        let together = REQUEST.div_ceil(size);
        buffer.resize(together * size, 0);
        for first in sections.clone().step_by(together) {
            let request = &mut buffer[..together.min(sections.end - first) * size];
            for (index, bytes) in (first..).zip(request.chunks_exact_mut(size)) {
                Section { geometry, index, bytes }.encode(*lap, &mut *blocks);
            }
            device.write_at(geometry.section_offset(first), request)?;
        }
        Ok(())
    }

    /// Marks every entry of a section as unused.
    fn blank(&self, device: &dyn BlockDevice, index: usize, lap: Lap) -> Result<()> {
        let bytes = &mut [0; ENTRY_SECTORS * SECTOR];
        Section { geometry: &self.geometry, index, bytes }.encode(lap, iter::empty());
        device.write_at(self.geometry.section_offset(index), bytes)
    }
}
