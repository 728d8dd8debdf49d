//! One section of the journal: eight sectors of entries, then each entry's block.
//!
//! An entry is the block's first sector number, the last eight bytes of each of its sectors (where
//! the journal's copy has a commit id), and its tag.

use std::ops::Range;

use crate::geometry::{ENTRY_SECTORS, Geometry, SECTOR, SECTOR_BODY};

/// An entry whose sector number has this upper half is unused.
const UNUSED: u64 = 0xffff_ffff << 32;

/// A lap of the ring, modulo four.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Lap(u8);

impl Lap {
    pub(super) const ALL: [Self; 4] = [Self(0), Self(1), Self(2), Self(3)];

    pub(super) fn next(self) -> Self {
        Self((self.0 + 1) % 4)
    }

    pub(super) fn previous(self) -> Self {
        Self((self.0 + 3) % 4)
    }

    /// The lap that can follow neither this one nor the one before, and so stops a replay.
    pub(super) fn opposite(self) -> Self {
        self.next().next()
    }

    /// Its bit in a set of laps.
    pub(super) fn bit(self) -> u8 {
        1 << self.0
    }

    fn commit_id(self, section: usize, sector: usize) -> [u8; 8] {
        let base = 0x1111_1111_1111_1111 * (u64::from(self.0) + 1);
        (base ^ ((section as u64) << 32) ^ sector as u64).to_le_bytes()
    }
}

/// The bytes of section `index`.
pub(super) struct Section<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) index: usize,
    pub(super) bytes: &'a mut [u8],
}

impl Section<'_> {
    /// Fills it with `blocks`, each a number, data and a tag. With none, `bytes` may be just the
    /// sectors of entries.
    pub(super) fn encode<'b>(
        &mut self,
        lap: Lap,
        mut blocks: impl Iterator<Item = (u64, &'b [u8], &'b [u8])>,
    ) {
        self.bytes[..ENTRY_SECTORS * SECTOR].fill(0);
        for entry in 0..self.geometry.section_entries() {
            let (fields, copy) = (self.fields(entry), self.copy(entry));
            let (number, rest) = self.bytes[fields].split_at_mut(8);
            let Some((block, data, tag)) = blocks.next() else {
                number.copy_from_slice(&UNUSED.to_le_bytes());
                self.bytes.get_mut(copy).unwrap_or_default().fill(0);
                continue;
            };
            let sectors = self.geometry.sectors_per_block();
            number.copy_from_slice(&(block * sectors as u64).to_le_bytes());
            let (ends, tag_field) = rest.split_at_mut(8 * sectors);
            for (end, sector) in ends.chunks_exact_mut(8).zip(data.chunks_exact(SECTOR)) {
                end.copy_from_slice(&sector[SECTOR_BODY..]);
            }
            tag_field.copy_from_slice(tag);
            self.bytes[copy].copy_from_slice(data);
        }
        for (number, sector) in self.bytes.chunks_exact_mut(SECTOR).enumerate() {
            sector[SECTOR_BODY..].copy_from_slice(&lap.commit_id(self.index, number));
        }
    }

    /// Copies out the block and the tag of `entry`.
    pub(super) fn decode(&self, entry: usize, data: &mut [u8], tag: &mut [u8]) {
        let rest = &self.bytes[self.fields(entry)][8..];
        let (ends, tag_field) = rest.split_at(8 * self.geometry.sectors_per_block());
        data.copy_from_slice(&self.bytes[self.copy(entry)]);
        for (end, sector) in ends.chunks_exact(8).zip(data.chunks_exact_mut(SECTOR)) {
            sector[SECTOR_BODY..].copy_from_slice(end);
        }
        tag.copy_from_slice(tag_field);
    }

    /// The lap of each sector, or `None` where the commit id is damaged.
    pub(super) fn laps(&self) -> impl Iterator<Item = Option<Lap>> {
        (0..self.bytes.len() / SECTOR).map(|sector| self.lap(sector))
    }

    /// The sector number in `entry`, unless it is unused or lies in a damaged sector.
    pub(super) fn target(&self, entry: usize) -> Option<u64> {
        let number = u64::from_le_bytes(*self.bytes[self.fields(entry)].first_chunk()?);
        (number < UNUSED && self.lap(entry % ENTRY_SECTORS).is_some()).then_some(number)
    }

    /// Whether no sector of the entry's block is damaged.
    pub(super) fn copy_is_sound(&self, entry: usize) -> bool {
        self.copy(entry).step_by(SECTOR).all(|offset| self.lap(offset / SECTOR).is_some())
    }

    fn lap(&self, sector: usize) -> Option<Lap> {
        let id = &self.bytes[sector * SECTOR..][SECTOR_BODY..SECTOR];
        Lap::ALL.into_iter().find(|lap| lap.commit_id(self.index, sector) == id)
    }

    /// Entries are dealt to the eight sectors in turn.
    fn fields(&self, entry: usize) -> Range<usize> {
        let geometry = self.geometry;
        let start = entry % ENTRY_SECTORS * SECTOR + entry / ENTRY_SECTORS * geometry.entry_size();
        start..start + 8 + 8 * geometry.sectors_per_block() + geometry.tag_size
    }

    fn copy(&self, entry: usize) -> Range<usize> {
        let start = ENTRY_SECTORS * SECTOR + entry * self.geometry.block_size;
        start..start + self.geometry.block_size
    }
}
