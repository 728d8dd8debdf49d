//! Reading the journal: which blocks a replay would write, chosen by the same rule as in Linux.

use std::collections::BTreeMap;
use std::ops::Range;

use sectorlock_block::{BlockDevice, Result};

use super::section::{Lap, Section};
use super::{Batch, JournalState, Ring};
use crate::geometry::Geometry;
use crate::home::Home;

/// What the journal held at opening. The blocks stay on the device: only their places are kept.
pub(crate) struct Recovery {
    geometry: Geometry,
    /// The section and entry with the newest copy of each block.
    places: BTreeMap<u64, (u32, u32)>,
    oldest: usize,
    newest_lap: Lap,
    torn: bool,
    damaged: bool,
    /// Whether any section has entries, even one that is not replayed.
    used: bool,
}

/// What one section holds.
#[derive(Default)]
struct Summary {
    laps: u8,
    /// A block's number and its entry.
    blocks: Vec<(u64, u32)>,
}

impl Recovery {
    /// Reads the whole journal of a volume with `blocks` blocks.
    pub(crate) fn scan(device: &dyn BlockDevice, geometry: Geometry, blocks: u64) -> Result<Self> {
        let mut recovery = Self {
            geometry,
            places: BTreeMap::new(),
            oldest: 0,
            newest_lap: Lap::default(),
            torn: false,
            damaged: false,
            used: false,
        };
        let mut buffer = Vec::new();
        let summaries = (0..geometry.sections)
            .map(|index| Ok(recovery.summarise(&read(device, &geometry, index, &mut buffer)?)))
            .collect::<Result<Vec<_>>>()?;
        recovery.choose(&summaries, blocks);
        Ok(recovery)
    }

    fn summarise(&mut self, section: &Section<'_>) -> Summary {
        let mut summary = Summary::default();
        for lap in section.laps() {
            summary.laps |= lap.map_or(0, Lap::bit);
            self.damaged |= lap.is_none();
        }
        let sectors = self.geometry.sectors_per_block() as u64;
        for entry in 0..self.geometry.section_entries() {
            let Some(sector) = section.target(entry) else { continue };
            self.used = true;
            if sector.is_multiple_of(sectors) && section.copy_is_sound(entry) {
                summary.blocks.push((sector / sectors, entry as u32));
            } else {
                self.damaged = true;
            }
        }
        summary
    }

    fn choose(&mut self, summaries: &[Summary], blocks: u64) {
        let laps = summaries.iter().fold(0, |laps, summary| laps | summary.laps);
        let seen = |lap: Lap| laps & lap.bit() != 0;
        // Where two laps both lack a successor, Linux takes the higher.
        let newest = Lap::ALL.into_iter().rfind(|&lap| seen(lap) && !seen(lap.next()));
        let Some(newest) = newest else {
            self.damaged = true;
            return;
        };
        let end = summaries.iter().rposition(|summary| summary.laps & newest.bit() != 0);
        let end = end.map_or(0, |section| section + 1);
        (self.oldest, self.newest_lap) = (end % summaries.len(), newest);
        let erasing = seen(newest.opposite()) && !seen(newest.previous());

        for section in (end..summaries.len()).chain(0..end) {
            let expected = if section < end { newest } else { newest.previous() };
            self.torn = erasing || summaries[section].laps & !expected.bit() != 0;
            if self.torn {
                return;
            }
            let inside = summaries[section].blocks.iter().filter(|(block, _)| *block < blocks);
            self.places.extend(inside.map(|&(block, entry)| (block, (section as u32, entry))));
        }
    }

    pub(crate) fn state(&self) -> JournalState {
        match (self.damaged, self.places.is_empty()) {
            (true, _) => JournalState::Damaged,
            (false, true) => JournalState::Clean,
            (false, false) => JournalState::Dirty,
        }
    }

    /// A damaged journal may have lost the newest copy of a block and kept an older one.
    pub(crate) fn may_replay(&self) -> bool {
        !(self.damaged && self.used)
    }

    /// Adds the journal's copies of `blocks` to `batch`, reading each section once.
    pub(crate) fn fetch(
        &self,
        device: &dyn BlockDevice,
        blocks: Range<u64>,
        batch: &mut Batch,
    ) -> Result<()> {
        self.each_section(device, blocks, batch, |_| Ok(()))
    }

    /// Writes every block home.
    pub(crate) fn replay<D: BlockDevice>(&self, home: &Home<D>) -> Result<()> {
        // What we read may have been left in a cache by a program that was killed.
        home.device().flush()?;
        self.each_section(home.device(), 0..u64::MAX, &mut Batch::new(&self.geometry), |batch| {
            batch.write_home(home).map(|()| batch.clear())
        })
    }

    /// Empties the journal after a replay.
    pub(crate) fn into_empty_ring(self, device: &dyn BlockDevice) -> Result<Ring> {
        let Self { geometry, oldest, newest_lap, .. } = self;
        if self.torn || self.damaged {
            return Ring::erase(device, geometry, oldest, newest_lap);
        }
        let lap = if oldest == 0 { newest_lap.next() } else { newest_lap };
        let used = if self.used { geometry.sections } else { 0 };
        let mut ring = Ring::new(geometry, oldest, lap, used);
        ring.clear(device).map(|()| ring)
    }

    fn each_section(
        &self,
        device: &dyn BlockDevice,
        blocks: Range<u64>,
        batch: &mut Batch,
        mut after_section: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let mut wanted: Vec<_> = self.places.range(blocks).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        wanted.sort_by_key(|(_, (section, _))| *section);
        let mut buffer = Vec::new();
        let (mut data, mut tag) =
            (vec![0; self.geometry.block_size], vec![0; self.geometry.tag_size]);
        for together in wanted.chunk_by(|(_, left), (_, right)| left.0 == right.0) {
            let (_, &(index, _)) = together[0];
            let section = read(device, &self.geometry, index as usize, &mut buffer)?;
            for &(&block, &(_, entry)) in together {
                section.decode(entry as usize, &mut data, &mut tag);
                batch.insert(block, &data, &tag);
            }
            after_section(batch)?;
        }
        Ok(())
    }
}

fn read<'a>(
    device: &dyn BlockDevice,
    geometry: &'a Geometry,
    index: usize,
    bytes: &'a mut Vec<u8>,
) -> Result<Section<'a>> {
    bytes.resize(geometry.section_size(), 0);
    device.read_at(geometry.section_offset(index), bytes)?;
    Ok(Section { geometry, index, bytes })
}
