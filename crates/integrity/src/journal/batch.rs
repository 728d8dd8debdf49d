//! Sealed blocks in memory, on their way through the journal.

use std::collections::BTreeMap;
use std::ops::Range;

use sectorlock_block::{BlockDevice, Result};

use crate::geometry::Geometry;
use crate::home::Home;

/// Holds the newest copy of each block, in order of arrival.
pub(crate) struct Batch {
    block_size: usize,
    tag_size: usize,
    slots: BTreeMap<u64, usize>,
    data: Vec<u8>,
    tags: Vec<u8>,
}

impl Batch {
    pub(crate) fn new(&Geometry { block_size, tag_size, .. }: &Geometry) -> Self {
        Self { block_size, tag_size, slots: BTreeMap::new(), data: Vec::new(), tags: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn clear(&mut self) {
        self.slots.clear();
        self.data.clear();
        self.tags.clear();
    }

    pub(crate) fn insert(&mut self, block: u64, data: &[u8], tag: &[u8]) {
        let free = self.len();
        let slot = *self.slots.entry(block).or_insert(free);
        if slot == free {
            self.data.extend_from_slice(data);
            self.tags.extend_from_slice(tag);
        } else {
            self.data[slot * self.block_size..][..self.block_size].copy_from_slice(data);
            self.tags[slot * self.tag_size..][..self.tag_size].copy_from_slice(tag);
        }
    }

    /// The number, data and tag of each block that it holds among `blocks`, in rising order.
    pub(crate) fn range(&self, blocks: Range<u64>) -> impl Iterator<Item = (u64, &[u8], &[u8])> {
        self.slots.range(blocks).map(|(&block, &slot)| {
            let (data, tag) = self.contents(slot, 1);
            (block, data, tag)
        })
    }

    /// Copies every block into buffers that begin with block `first`.
    pub(crate) fn overlay(&self, first: u64, data: &mut [u8], tags: &mut [u8]) {
        for (block, held, tag) in self.range(first..u64::MAX) {
            let index = (block - first) as usize;
            data[index * self.block_size..][..self.block_size].copy_from_slice(held);
            tags[index * self.tag_size..][..self.tag_size].copy_from_slice(tag);
        }
    }

    /// Writes every block to its place. Neighbours that arrived together go together.
    pub(crate) fn write_home<D: BlockDevice>(&self, home: &Home<D>) -> Result<()> {
        let mut slots = self.slots.iter().map(|(&block, &slot)| (block, slot)).peekable();
        while let Some((block, slot)) = slots.next() {
            let mut count = 1;
            while slots.next_if_eq(&(block + count as u64, slot + count)).is_some() {
                count += 1;
            }
            let (data, tags) = self.contents(slot, count);
            home.write(block, data, tags)?;
        }
        Ok(())
    }

    fn contents(&self, slot: usize, count: usize) -> (&[u8], &[u8]) {
        (
            &self.data[slot * self.block_size..][..count * self.block_size],
            &self.tags[slot * self.tag_size..][..count * self.tag_size],
        )
    }
}
