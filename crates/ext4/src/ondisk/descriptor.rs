//! A block group's descriptor. The 32-byte form lacks the high halves of its fields.

use std::ops::Range;

use super::checksum::{crc16, crc32c};
use super::layout::Layout;
use super::{read_u16, read_u32, write_u16, write_u32};
use crate::{Defect, Error, Result, Structure};

pub(crate) const INODES_UNINITIALISED: u16 = 1;
pub(crate) const BLOCKS_UNINITIALISED: u16 = 2;
pub(crate) const TABLE_ZEROED: u16 = 4;

/// The offsets of a field's low and high halves.
type Halves = (usize, usize);

const BLOCK_BITMAP: Halves = (0x0, 0x20);
const INODE_BITMAP: Halves = (0x4, 0x24);
const INODE_TABLE: Halves = (0x8, 0x28);
const FREE_BLOCKS: Halves = (0xC, 0x2C);
const FREE_INODES: Halves = (0xE, 0x2E);
const DIRECTORIES: Halves = (0x10, 0x30);
const BLOCK_BITMAP_CHECKSUM: Halves = (0x18, 0x38);
const INODE_BITMAP_CHECKSUM: Halves = (0x1A, 0x3A);
const UNUSED_INODES: Halves = (0x1C, 0x32);
const FLAGS: usize = 0x12;
const CHECKSUM: usize = 0x1E;

#[derive(Clone, Default)]
pub(crate) struct Group {
    pub(crate) number: u32,
    pub(crate) block_bitmap: u64,
    pub(crate) inode_bitmap: u64,
    pub(crate) inode_table: u64,
    pub(crate) free_blocks: u32,
    pub(crate) free_inodes: u32,
    pub(crate) directories: u32,
    pub(crate) flags: u16,
    /// The end of the inode table that was never used, and so may hold anything.
    pub(crate) unused_inodes: u32,
    pub(crate) block_bitmap_checksum: u32,
    pub(crate) inode_bitmap_checksum: u32,
}

impl Group {
    pub(crate) fn decode(bytes: &[u8], number: u32, layout: &Layout) -> Result<Self> {
        let group = Self::decode_any_counts(bytes, number, layout)?;
        if u64::from(group.free_blocks) * layout.blocks_per_cluster > layout.blocks_per_group
            || group.free_inodes.max(group.unused_inodes) > layout.inodes_per_group
        {
            return Err(bad_descriptor(number, Defect::OutOfRange, "counts more than it can hold"));
        }
        Ok(group)
    }

    /// Checks only where its tables are.
    pub(crate) fn decode_any_counts(bytes: &[u8], number: u32, layout: &Layout) -> Result<Self> {
        if checksum(bytes, number, layout).is_some_and(|sum| sum != read_u16(bytes, CHECKSUM)) {
            return Err(bad_descriptor(
                number,
                Defect::Checksum,
                "fails its descriptor's checksum",
            ));
        }
        let wide = bytes.len() >= 64;
        let block = |(low, high): Halves| {
            let high = if wide { read_u32(bytes, high) } else { 0 };
            u64::from(high) << 32 | u64::from(read_u32(bytes, low))
        };
        let count = |(low, high): Halves| {
            let high = if wide { read_u16(bytes, high) } else { 0 };
            u32::from(high) << 16 | u32::from(read_u16(bytes, low))
        };
        let lazy = layout.has_group_checksums();
        let group = Self {
            number,
            block_bitmap: block(BLOCK_BITMAP),
            inode_bitmap: block(INODE_BITMAP),
            inode_table: block(INODE_TABLE),
            free_blocks: count(FREE_BLOCKS),
            free_inodes: count(FREE_INODES),
            directories: count(DIRECTORIES),
            flags: if lazy { read_u16(bytes, FLAGS) } else { 0 },
            unused_inodes: if lazy { count(UNUSED_INODES) } else { 0 },
            block_bitmap_checksum: count(BLOCK_BITMAP_CHECKSUM),
            inode_bitmap_checksum: count(INODE_BITMAP_CHECKSUM),
        };
        let lowest = layout.group_header(0).end;
        if group.tables(layout).iter().any(|at| at.start < lowest || at.end > layout.blocks) {
            return Err(bad_descriptor(
                number,
                Defect::OutOfRange,
                "has a table outside the filesystem",
            ));
        }
        Ok(group)
    }

    pub(crate) fn damaged(&self, part: Structure, defect: Defect, message: String) -> Error {
        part.damaged_at(self.number.into(), defect, message)
    }

    /// Updates `bytes`, and leaves the fields that we do not know.
    pub(crate) fn encode(&self, bytes: &mut [u8], layout: &Layout) {
        let wide = bytes.len() >= 64;
        for ((low, high), block) in [
            (BLOCK_BITMAP, self.block_bitmap),
            (INODE_BITMAP, self.inode_bitmap),
            (INODE_TABLE, self.inode_table),
        ] {
            write_u32(bytes, low, block as u32);
            if wide {
                write_u32(bytes, high, (block >> 32) as u32);
            }
        }
        for ((low, high), count) in [
            (FREE_BLOCKS, self.free_blocks),
            (FREE_INODES, self.free_inodes),
            (DIRECTORIES, self.directories),
            (UNUSED_INODES, self.unused_inodes),
            (BLOCK_BITMAP_CHECKSUM, self.block_bitmap_checksum),
            (INODE_BITMAP_CHECKSUM, self.inode_bitmap_checksum),
        ] {
            write_u16(bytes, low, count as u16);
            if wide {
                write_u16(bytes, high, (count >> 16) as u16);
            }
        }
        if layout.has_group_checksums() {
            write_u16(bytes, FLAGS, self.flags);
        }
        if let Some(sum) = checksum(bytes, self.number, layout) {
            write_u16(bytes, CHECKSUM, sum);
        }
    }

    /// How many inodes at the start of its table have ever been used.
    pub(crate) fn used_inodes(&self, layout: &Layout) -> u32 {
        match self.flags & INODES_UNINITIALISED {
            0 => layout.inodes_per_group.saturating_sub(self.unused_inodes),
            _ => 0,
        }
    }

    /// The blocks of its table that hold those.
    pub(crate) fn used_table(&self, layout: &Layout) -> Range<u64> {
        let bytes = u64::from(self.used_inodes(layout)) * layout.inode_size as u64;
        self.inode_table..self.inode_table + bytes.div_ceil(layout.block_size)
    }

    /// The blocks of its two bitmaps and its inode table.
    pub(crate) fn tables(&self, layout: &Layout) -> [Range<u64>; 3] {
        let table = (self.inode_table, layout.inode_table_blocks());
        [(self.block_bitmap, 1), (self.inode_bitmap, 1), table]
            .map(|(start, length)| start..start.saturating_add(length))
    }
}

fn checksum(bytes: &[u8], number: u32, layout: &Layout) -> Option<u16> {
    let (number, before, after) =
        (number.to_le_bytes(), &bytes[..CHECKSUM], &bytes[CHECKSUM + 2..]);
    match layout.checksum_seed {
        Some(seed) => Some([&number, before, &[0; 2], after].into_iter().fold(seed, crc32c) as u16),
        None => layout
            .has_group_checksums()
            .then(|| [&layout.uuid[..], &number, before, after].into_iter().fold(!0, crc16)),
    }
}

fn bad_descriptor(number: u32, defect: Defect, how: &str) -> Error {
    let message = format!("block group {number} {how}");
    Structure::GroupDescriptor.damaged_at(number.into(), defect, message)
}
