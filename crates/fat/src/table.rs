//! The allocation table: which cluster follows which, and which are free.

use std::ops::Range;

use crate::ondisk::layout::FIRST_CLUSTER;
use crate::ondisk::{exfat, le16, le32, le64, put};
use crate::state::State;
use crate::store::{BLOCK, Stage};
use crate::{Defect, Error, Result, Structure, Variant};

/// How many clusters share a count, so that full stretches are passed quickly.
const GROUP: u32 = 1024;

#[derive(Default)]
pub(crate) struct Space {
    /// How many clusters of each group can be taken. Empty until they are counted.
    groups: Vec<u16>,
    available: u32,
    /// No cluster below this one can be taken.
    lowest: u32,
    /// Clusters that the device may still show as part of a file.
    pub(crate) released: Vec<Range<u32>>,
}

impl State {
    fn entry_offset(&self, cluster: u32) -> u64 {
        self.layout.table + u64::from(cluster) * self.layout.variant.entry_bits() / 8
    }

    /// A FAT12 entry that lies across two blocks could be torn, so its cluster is never taken.
    fn straddles(&self, cluster: u32) -> bool {
        self.entry_offset(cluster) % BLOCK == BLOCK - 1
    }

    pub(crate) fn successor(&mut self, cluster: u32) -> Result<u32> {
        let (offset, variant) = (self.entry_offset(cluster), self.layout.variant);
        let bits = match variant {
            Variant::Fat12 => {
                let pair = [self.store.bytes(offset)?[0], self.store.bytes(offset + 1)?[0]];
                u32::from(u16::from_le_bytes(pair) >> (cluster % 2 * 4))
            }
            Variant::Fat16 => le16(self.store.bytes(offset)?, 0).into(),
            Variant::Fat32 | Variant::ExFat => le32(self.store.bytes(offset)?, 0),
        };
        Ok(bits & variant.end_of_chain())
    }

    pub(crate) fn set_successor(&mut self, stage: Stage, cluster: u32, next: u32) -> Result<()> {
        let (offset, variant) = (self.entry_offset(cluster), self.layout.variant);
        let shift = if variant == Variant::Fat12 { cluster % 2 * 4 } else { 0 };
        let (mask, value) = (variant.end_of_chain() << shift, next << shift);
        if variant == Variant::Fat32 {
            let merge = |old: &mut [u8]| put(old, 0, &(le32(old, 0) & !mask | value).to_le_bytes());
            return self.store.edit(stage, offset, merge);
        }
        for byte in 0..2 {
            let (mask, value) = (mask.to_le_bytes()[byte], value.to_le_bytes()[byte]);
            self.store.edit(stage, offset + byte as u64, |old| old[0] = old[0] & !mask | value)?;
        }
        Ok(())
    }

    /// Counts from the table, since FAT32's recorded count is only a hint.
    fn count_space(&mut self) -> Result<()> {
        if !self.space.groups.is_empty() {
            return Ok(());
        }
        let mut groups = vec![0; self.layout.cluster_numbers().end.div_ceil(GROUP) as usize];
        let mut available = 0;
        if self.layout.is_exfat() {
            available = self.scan_bitmap()?.0;
        } else {
            for cluster in self.layout.cluster_numbers() {
                if self.successor(cluster)? == 0 && !self.straddles(cluster) {
                    groups[(cluster / GROUP) as usize] += 1;
                    available += 1;
                }
            }
        }
        (self.space.groups, self.space.available) = (groups, available);
        Ok(())
    }

    /// How many of exFAT's clusters are free, and the number after the last that is not.
    fn scan_bitmap(&mut self) -> Result<(u32, u32)> {
        let bitmap = self.exfat_system_file(exfat::BITMAP)?;
        let mut left = self.layout.clusters;
        if bitmap.length() * 8 < left.into() {
            return Err(Structure::BlockBitmap
                .damaged(Defect::OutOfRange, "its bitmap of clusters is too short"));
        }
        let (mut free, mut end) = (0, FIRST_CLUSTER);
        for (offset, length) in bitmap.pieces(0, bitmap.length()) {
            for at in (offset..offset + length).step_by(8) {
                let counted = left.min(64);
                let used = le64(self.store.bytes(at)?, 0).checked_shl(64 - counted).unwrap_or(0);
                free += counted - used.count_ones();
                left -= counted;
                if used != 0 {
                    end = self.layout.cluster_numbers().end - left - used.leading_zeros();
                }
            }
        }
        Ok((free, end))
    }

    pub(crate) fn used_end(&mut self) -> Result<u64> {
        let mut end = self.layout.cluster_numbers().end;
        if self.layout.is_exfat() {
            end = self.scan_bitmap()?.1;
        } else {
            while end > FIRST_CLUSTER && self.successor(end - 1)? == 0 {
                end -= 1;
            }
        }
        Ok(self.layout.offset_of(end))
    }

    /// How many clusters new data can have.
    pub(crate) fn free_clusters(&mut self) -> Result<u32> {
        self.count_space()?;
        let released = self.space.released.iter().map(|run| run.end - run.start);
        Ok(released.fold(self.space.available, u32::saturating_add).min(self.layout.clusters))
    }

    /// How many of `wanted` clusters can be taken now. It may commit, to free released ones.
    pub(crate) fn make_room(&mut self, wanted: u64) -> Result<u64> {
        self.count_space()?;
        if wanted > self.space.available.into() && !self.space.released.is_empty() {
            self.commit()?;
        }
        Ok(wanted.min(self.space.available.into()))
    }

    /// Chains the lowest free clusters together. That keeps a filesystem's end untouched for as
    /// long as possible, where a hidden volume may lie.
    pub(crate) fn allocate(&mut self, count: u64) -> Result<Vec<u32>> {
        if self.make_room(count)? < count {
            return Err(Error::NoSpace);
        }
        let mut taken = Vec::with_capacity(count as usize);
        let mut cluster = self.space.lowest.max(FIRST_CLUSTER);
        while (taken.len() as u64) < count {
            if !self.layout.holds(cluster) {
                return Err(Structure::ClusterChain
                    .damaged(Defect::Inconsistent, "its table changed while it was open"));
            } else if self.space.groups[(cluster / GROUP) as usize] == 0 {
                cluster = (cluster + 1).next_multiple_of(GROUP);
            } else {
                if self.successor(cluster)? == 0 && !self.straddles(cluster) {
                    taken.push(cluster);
                }
                cluster += 1;
            }
        }
        for (index, &taken_cluster) in taken.iter().enumerate() {
            let next = taken.get(index + 1).copied().unwrap_or(self.layout.variant.end_of_chain());
            self.set_successor(Stage::Prepare, taken_cluster, next)?;
            self.space.groups[(taken_cluster / GROUP) as usize] -= 1;
            self.space.available -= 1;
        }
        self.space.lowest = cluster;
        Ok(taken)
    }

    /// Makes every change durable, and only then frees the clusters that those changes released.
    pub(crate) fn commit(&mut self) -> Result<()> {
        if self.read_only.is_some() {
            // What recovery has mended stays in memory.
            return self.store.check_not_failed();
        }
        self.store.commit()?;
        if self.space.released.is_empty() {
            return Ok(());
        }
        self.count_space()?;
        for cluster in std::mem::take(&mut self.space.released).into_iter().flatten() {
            // Damaged files can share a cluster.
            if self.successor(cluster)? != 0 && !self.straddles(cluster) {
                self.space.groups[(cluster / GROUP) as usize] += 1;
                self.space.available += 1;
            }
            self.set_successor(Stage::Prepare, cluster, 0)?;
            self.space.lowest = self.space.lowest.min(cluster);
            if self.store.has_much_dirty() {
                self.store.commit()?;
            }
        }
        self.store.commit()
    }

    /// Bounds the memory that uncommitted changes take.
    pub(crate) fn commit_if_much_is_dirty(&mut self) -> Result<()> {
        let has_much_dirty = self.store.has_much_dirty() || self.space.released.len() > 1 << 14;
        if has_much_dirty { self.commit() } else { Ok(()) }
    }
}
