//! The first sector. It has no checksum and names no algorithm.

use sectorlock_block::{self as block, BlockDevice};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::geometry::{GRAIN, Geometry, MAX_JOURNAL, SECTOR, SUPERBLOCK};
use crate::{Error, Layout, Result};

const MAGIC: [u8; 8] = *b"integrt\0";

const JOURNAL_MAC: u32 = 0x1;
const RECALCULATING: u32 = 0x2;
const DIRTY_BITMAP: u32 = 0x4;
const FIXED_PADDING: u32 = 0x8;
const SALTED: u32 = 0x10;
const INLINE_TAGS: u32 = 0x20;

pub(crate) const PADDING: u64 = 4096;
const LEGACY_PADDING: u64 = 128 << 10;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Superblock {
    magic: [u8; 8],
    version: u8,
    log2_interleave_sectors: u8,
    tag_size: U16,
    journal_sections: U32,
    provided_data_sectors: U64,
    flags: U32,
    log2_sectors_per_block: u8,
    log2_blocks_per_bitmap_bit: u8,
    padding: [u8; 2],
    recalc_sector: U64,
    more_padding: [u8; 8],
    salt: [u8; 16],
    rest: [u8; SECTOR - 64],
}

impl Superblock {
    fn read(device: &dyn BlockDevice, offset: u64) -> block::Result<Self> {
        let mut superblock = Self::new_zeroed();
        device.read_at(offset, superblock.as_mut_bytes())?;
        Ok(superblock)
    }

    fn has(&self, flag: u32) -> bool {
        self.flags.get() & flag != 0
    }

    fn missing_feature(&self) -> Option<&'static str> {
        // The flag stays set after the last tag has been made.
        let unfinished = self.has(RECALCULATING) && self.recalc_sector < self.provided_data_sectors;
        [
            (self.has(INLINE_TAGS), "dm-integrity with its tags in the hardware's own fields"),
            (self.has(JOURNAL_MAC), "dm-integrity with a MAC on its journal"),
            (self.has(DIRTY_BITMAP), "dm-integrity that Linux left open in bitmap mode"),
            (unfinished, "dm-integrity whose tags Linux has not finished calculating"),
            (self.has(!(2 * INLINE_TAGS - 1)), "dm-integrity with an unknown flag"),
            (!(1..=5).contains(&self.version), "this version of dm-integrity"),
            (self.log2_interleave_sectors == 0, "dm-integrity with its data on a second device"),
        ]
        .into_iter()
        .find_map(|(found, name)| found.then_some(name))
    }
}

/// `device` must take requests at any offset.
pub(crate) fn read(device: &dyn BlockDevice, start: u64) -> Result<Layout> {
    if device.size().saturating_sub(start) < SUPERBLOCK {
        return Err(Error::NoSuperblock);
    }
    let superblock = Superblock::read(device, start)?;
    if superblock.magic != MAGIC {
        return Err(Error::NoSuperblock);
    }
    if let Some(feature) = superblock.missing_feature() {
        return Err(Error::Unsupported(feature.to_owned()));
    }
    let require = |holds: bool, fault: &str| {
        holds.then_some(()).ok_or_else(|| Error::DamagedSuperblock(fault.to_owned()))
    };
    require(superblock.log2_sectors_per_block <= 3, "its sectors are longer than 4096 bytes")?;
    let interleave = superblock.log2_interleave_sectors;
    require((3..=31).contains(&interleave), "its runs of data have an impossible length")?;
    let geometry = Geometry {
        start,
        block_size: SECTOR << superblock.log2_sectors_per_block,
        tag_size: superblock.tag_size.get().into(),
        data_run: (SECTOR as u64) << interleave,
        padding: if superblock.has(FIXED_PADDING) { PADDING } else { LEGACY_PADDING },
        sections: superblock.journal_sections.get() as usize,
    };
    let tags_fit = geometry.tag_size > 0 && geometry.section_entries() > 0;
    require(tags_fit, "its tags have an impossible length")?;
    require(geometry.sections > 0, "it has no journal")?;
    if geometry.journal_size() > MAX_JOURNAL {
        return Err(Error::Unsupported("a dm-integrity journal of more than 2 GiB".to_owned()));
    }
    let size = superblock.provided_data_sectors.get().saturating_mul(SECTOR as u64);
    let possible = size > 0 && size.is_multiple_of(GRAIN) && geometry.device_size(size).is_some();
    require(possible, "its size is impossible")?;
    Ok(Layout { geometry, size, salt: superblock.has(SALTED).then_some(superblock.salt) })
}

/// The whole first page of a new volume.
pub(crate) fn encode(Layout { geometry, size, salt }: &Layout) -> Vec<u8> {
    let log2_sectors_per_block = geometry.sectors_per_block().ilog2() as u8;
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    let superblock = Superblock {
        magic: MAGIC,
        version: if salt.is_some() { 5 } else { 4 },
        log2_interleave_sectors: (geometry.data_run / SECTOR as u64).ilog2() as u8,
        tag_size: (geometry.tag_size as u16).into(),
        journal_sections: (geometry.sections as u32).into(),
        provided_data_sectors: (size / SECTOR as u64).into(),
        flags: (flag(FIXED_PADDING, geometry.padding == PADDING) | flag(SALTED, salt.is_some()))
            .into(),
        log2_sectors_per_block,
        log2_blocks_per_bitmap_bit: 15 - log2_sectors_per_block,
        salt: salt.unwrap_or_default(),
        ..Superblock::new_zeroed()
    };
    let mut page = superblock.as_bytes().to_vec();
    page.resize(SUPERBLOCK as usize, 0);
    page
}

/// Records a new size in one sector, which cannot tear.
pub(crate) fn set_size(device: &dyn BlockDevice, start: u64, size: u64) -> block::Result<()> {
    let mut superblock = Superblock::read(device, start)?;
    superblock.provided_data_sectors.set(size / SECTOR as u64);
    if superblock.has(RECALCULATING) {
        superblock.recalc_sector = superblock.provided_data_sectors;
    }
    device.write_at(start, superblock.as_bytes())
}
