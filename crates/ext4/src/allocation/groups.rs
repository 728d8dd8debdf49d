//! Group descriptors and their bitmaps, verified when read and checksummed when written.

use crate::ondisk::bitmap;
use crate::ondisk::checksum::crc32c;
use crate::ondisk::descriptor::{BLOCKS_UNINITIALISED, Group, INODES_UNINITIALISED};
use crate::ondisk::layout::Layout;
use crate::store::cache::{Block, Role};
use crate::store::state::State;
use crate::{Defect, Result, Structure};

/// One of a group's two bitmaps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bitmap {
    Blocks,
    Inodes,
}

/// What a descriptor says about one bitmap.
struct BitmapFields {
    name: &'static str,
    structure: Structure,
    block: u64,
    role: Role,
    uninitialised: u16,
    /// The bits that stand for something. The rest are set.
    bits: u64,
    checksummed_bytes: usize,
    checksum: u32,
    free: u32,
}

impl Bitmap {
    fn fields(self, group: &Group, layout: &Layout) -> BitmapFields {
        let blocks = layout.group_blocks(group.number);
        match self {
            Self::Blocks => BitmapFields {
                name: "block",
                structure: Structure::BlockBitmap,
                block: group.block_bitmap,
                role: Role::BlockBitmap(group.number),
                uninitialised: BLOCKS_UNINITIALISED,
                bits: (blocks.end - blocks.start).div_ceil(layout.blocks_per_cluster),
                checksummed_bytes: (layout.blocks_per_group / layout.blocks_per_cluster / 8)
                    as usize,
                checksum: group.block_bitmap_checksum,
                free: group.free_blocks,
            },
            Self::Inodes => BitmapFields {
                name: "inode",
                structure: Structure::InodeBitmap,
                block: group.inode_bitmap,
                role: Role::InodeBitmap(group.number),
                uninitialised: INODES_UNINITIALISED,
                bits: layout.inodes_per_group.into(),
                checksummed_bytes: layout.inodes_per_group as usize / 8,
                checksum: group.inode_bitmap_checksum,
                free: group.free_inodes,
            },
        }
    }

    /// The bitmap of a group in which nothing was ever allocated.
    fn fresh(self, group: &Group, layout: &Layout) -> Vec<u8> {
        let mut bytes = vec![0; layout.block_size as usize];
        bitmap::fill(&mut bytes, self.fields(group, layout).bits..layout.block_size * 8, true);
        if self == Self::Blocks {
            let own = layout.group_blocks(group.number);
            let offset = |block: u64| block.clamp(own.start, own.end) - own.start;
            for used in group.tables(layout).into_iter().chain([layout.group_header(group.number)])
            {
                let cluster = layout.blocks_per_cluster;
                let bits = offset(used.start) / cluster..offset(used.end).div_ceil(cluster);
                bitmap::fill(&mut bytes, bits, true);
            }
        }
        bytes
    }
}

impl BitmapFields {
    fn checksum_of(&self, bytes: &[u8], layout: &Layout) -> Option<u32> {
        let stored_bits = if layout.descriptor_size >= 64 { !0 } else { 0xFFFF };
        layout
            .checksum_seed
            .map(|seed| crc32c(seed, &bytes[..self.checksummed_bytes]) & stored_bits)
    }
}

/// Descriptors that were decoded lately, with their bytes. Every use of an inode needs one.
#[derive(Default)]
pub(crate) struct RecentGroups([(Vec<u8>, Group); 16]);

impl RecentGroups {
    fn decode(&mut self, bytes: &[u8], number: u32, layout: &Layout) -> Result<Group> {
        let (known_bytes, known) = &mut self.0[number as usize % 16];
        if known.number != number || known_bytes != bytes {
            *known = Group::decode(bytes, number, layout)?;
            bytes.clone_into(known_bytes);
        }
        Ok(known.clone())
    }
}

impl State {
    pub(crate) fn group(&mut self, number: u32) -> Result<Group> {
        let (block, offset) = self.layout.descriptor_place(number);
        let block = self.cache.read(block)?;
        self.recent_groups.decode(
            &block[offset..][..self.layout.descriptor_size],
            number,
            &self.layout,
        )
    }

    pub(crate) fn store_group(&mut self, group: &Group) -> Result<()> {
        let (block, offset) = self.layout.descriptor_place(group.number);
        let record = self.cache.edit_record(block, offset..offset + self.layout.descriptor_size)?;
        group.encode(record, &self.layout);
        Ok(())
    }

    /// Adds up what is free, and notes the system's blocks. A damaged group counts as full.
    pub(crate) fn count_all_groups(&mut self) {
        for number in 0..self.layout.groups() {
            match self.readable_group(number) {
                Ok(group) => self.count_group(&group),
                Err(_) => self.system_blocks.insert(self.layout.group_header(number)),
            }
        }
    }

    pub(crate) fn count_group(&mut self, group: &Group) {
        self.totals.free_blocks += u64::from(group.free_blocks) * self.layout.blocks_per_cluster;
        self.totals.free_inodes += group.free_inodes;
        self.system_blocks.insert(self.layout.group_header(group.number));
        group.tables(&self.layout).into_iter().for_each(|table| self.system_blocks.insert(table));
    }

    pub(crate) fn bitmap(&mut self, group: &Group, which: Bitmap) -> Result<Block> {
        let layout = &self.layout;
        let fields = which.fields(group, layout);
        let damaged = |defect, how: &str| {
            let how = format!("the {} bitmap of group {} {how}", fields.name, group.number);
            Err(group.damaged(fields.structure, defect, how))
        };
        let check_count = |bytes: &[u8]| match bitmap::count_clear(bytes, fields.bits) {
            free if free == u64::from(fields.free) => Ok(()),
            _ => damaged(Defect::Inconsistent, "disagrees with the group's count"),
        };
        if group.flags & fields.uninitialised != 0 {
            let bytes = which.fresh(group, layout);
            return check_count(&bytes).map(|()| bytes.into());
        }
        self.cache.read_as(fields.block, fields.role, |bytes| {
            match fields.checksum_of(bytes, layout) {
                Some(checksum) if checksum != fields.checksum => {
                    damaged(Defect::Checksum, "fails its checksum")
                }
                _ => check_count(bytes),
            }
        })
    }

    /// Changes a bitmap that [`bitmap`](Self::bitmap) has accepted, and stores `group`, whose
    /// counts the caller has brought into line with the change.
    pub(crate) fn edit_bitmap(
        &mut self,
        group: &mut Group,
        which: Bitmap,
        edit: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        let fields = which.fields(group, &self.layout);
        let bytes = if group.flags & fields.uninitialised == 0 {
            self.cache.edit(fields.block, fields.role)?
        } else {
            self.provisioning.reserve_table(fields.block..fields.block + 1)?;
            group.flags &= !fields.uninitialised;
            let bytes = self.cache.replace(fields.block, fields.role);
            bytes.copy_from_slice(&which.fresh(group, &self.layout));
            bytes
        };
        edit(bytes);
        let checksum = fields.checksum_of(bytes, &self.layout).unwrap_or(0);
        match which {
            Bitmap::Blocks => group.block_bitmap_checksum = checksum,
            Bitmap::Inodes => group.inode_bitmap_checksum = checksum,
        }
        self.store_group(group)
    }
}
