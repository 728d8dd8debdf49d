//! A block of a directory's index. To a reader that knows no index it looks like free space.

use super::leaf::{self, Entry};
use crate::Defect;
use crate::ondisk::checksum::crc32c;
use crate::ondisk::{Finding, read_u16, read_u32, write_u16, write_u32};

const SLOT: usize = 8;
const TAIL: usize = 8;
const DOT_DOT: usize = 12;
const HASH_VERSION: usize = 28;
const INFO_LENGTH: usize = 29;
const LEVELS: usize = 30;

/// Sends the hashes from `hash` on to a block of the directory.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) hash: u32,
    pub(super) logical: u64,
}

/// Which kind of index block. Its value is the offset of its slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tier {
    Root = 32,
    Interior = 8,
}

impl Tier {
    pub(super) fn capacity(self, block_size: usize, seed: Option<u32>) -> usize {
        (block_size - self as usize - if seed.is_some() { TAIL } else { 0 }) / SLOT
    }

    /// The first slot's hash is implied. Its place holds the capacity and then the count.
    pub(super) fn count(self, block: &[u8]) -> usize {
        read_u16(block, self as usize + 2).into()
    }

    pub(super) fn slot(self, block: &[u8], index: usize) -> Slot {
        let at = self as usize + index * SLOT;
        let hash = if index == 0 { 0 } else { read_u32(block, at) };
        Slot { hash, logical: (read_u32(block, at + 4) & 0x0FFF_FFFF).into() }
    }

    pub(super) fn slots(self, block: &[u8]) -> Vec<Slot> {
        (0..self.count(block)).map(|index| self.slot(block, index)).collect()
    }

    /// The last slot whose hash is not above `hash`.
    pub(super) fn search(self, block: &[u8], hash: u32) -> usize {
        let (slots, _) = block[self as usize..][..self.count(block) * SLOT].as_chunks::<SLOT>();
        slots[1..].partition_point(|slot| read_u32(slot, 0) <= hash)
    }

    pub(super) fn check(self, block: &[u8], seed: Option<u32>) -> Result<(), Finding> {
        let capacity = self.capacity(block.len(), seed);
        let has_dots = || {
            let mut names = leaf::live(block).map(|record| (record.offset, record.entry.name));
            names.next() == Some((0, b".")) && names.next() == Some((DOT_DOT, b".."))
        };
        if usize::from(read_u16(block, self as usize)) != capacity
            || !(1..=capacity).contains(&self.count(block))
            || self == Self::Root && !(has_dots() && block[INFO_LENGTH] == 8)
        {
            return Err((Defect::Malformed, "has a bad index header"));
        }
        if self.checksum(block, seed).is_some_and(|(at, sum)| read_u32(block, at) != sum) {
            return Err((Defect::Checksum, "fails its checksum"));
        }
        let ordered = (0..self.count(block)).is_sorted_by_key(|index| self.slot(block, index).hash);
        if ordered { Ok(()) } else { Err((Defect::Malformed, "has an index that is out of order")) }
    }

    /// Sets the slots, and seals the block. A root keeps its header.
    pub(super) fn write(self, block: &mut [u8], slots: &[Slot], seed: Option<u32>) {
        if self == Self::Interior {
            leaf::UNUSED.write(block);
        }
        block[self as usize..].fill(0);
        for (bytes, slot) in block[self as usize..].chunks_exact_mut(SLOT).zip(slots) {
            write_u32(bytes, 0, slot.hash);
            write_u32(bytes, 4, slot.logical as u32);
        }
        write_u16(block, self as usize, self.capacity(block.len(), seed) as u16);
        write_u16(block, self as usize + 2, slots.len() as u16);
        self.seal(block, seed);
    }

    pub(super) fn seal(self, block: &mut [u8], seed: Option<u32>) {
        if let Some((at, sum)) = self.checksum(block, seed) {
            write_u32(block, at, sum);
        }
    }

    /// Where the checksum goes, and what it should be. It leaves out the unused slots.
    fn checksum(self, block: &[u8], seed: Option<u32>) -> Option<(usize, u32)> {
        let used = self as usize + self.count(block) * SLOT;
        let tail = self as usize + self.capacity(block.len(), seed) * SLOT;
        seed.map(|seed| {
            (
                tail + 4,
                [&block[..used], &block[tail..tail + 4], &[0; 4]].into_iter().fold(seed, crc32c),
            )
        })
    }
}

pub(super) fn write_root_header(block: &mut [u8], dots: &[Entry<'_>; 2], hash_version: u8) {
    leaf::pack(block, dots);
    (block[HASH_VERSION], block[INFO_LENGTH]) = (hash_version, 8);
}

pub(super) fn hash_version(root: &[u8]) -> u8 {
    root[HASH_VERSION]
}

/// How many tiers of interior blocks lie between the root and the leaves.
pub(super) fn levels(root: &[u8]) -> usize {
    root[LEVELS].into()
}

pub(super) fn add_level(root: &mut [u8]) {
    root[LEVELS] += 1;
}
