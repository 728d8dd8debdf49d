//! Giving a filesystem of one group a larger inode table, when it grows.
//!
//! All groups have as many inodes, and a small filesystem's one group has few. Their number can
//! still change while there is no second group, since no inode's number then depends on it.

use std::ops::Range;

use crate::allocation::groups::Bitmap;
use crate::format::{bytes_per_inode, usual_inodes_per_group};
use crate::ondisk::bitmap;
use crate::ondisk::layout::Layout;
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Ext4, Result};

impl Ext4 {
    /// Prepares for growing to `target` blocks.
    pub(crate) fn enlarge_inode_table(&self, target: u64) -> Result<()> {
        let layout = self.state.lock().layout;
        if target < layout.blocks || wanted_inodes(&layout, target).is_none() {
            return Ok(());
        }
        self.extend(&mut self.writer.lock(), target.min(layout.group_start(1)))?;
        // Recovery finds the journal's inode through the superblock and the descriptor as they lie
        // in their places, old or new. So the new size must be there before the table moves, and
        // the old table must stay as it is until the new descriptor is there.
        self.checkpoint_and_mark_clean()?;
        let Some(old) = self.transact(|state| state.move_inode_table(&self.disk, target))? else {
            return Ok(());
        };
        self.checkpoint_and_mark_clean()?;
        let mut state = self.state.lock();
        state.system_blocks.remove(old.clone());
        state.release_blocks(old, false);
        Ok(())
    }
}

/// How many inodes a group should have for `target` blocks, if it has too few and that can change.
fn wanted_inodes(layout: &Layout, target: u64) -> Option<u32> {
    let (size, group_size) =
        (target * layout.block_size, layout.blocks_per_group * layout.block_size);
    let present = u64::from(layout.inodes_per_group);
    let step = (layout.block_size / layout.inode_size as u64).max(8);
    let numbered = u64::from(u32::MAX) / layout.groups_of(target);
    let wanted = usual_inodes_per_group(size, group_size).min(numbered).min(layout.block_size * 8);
    let wanted = wanted / step * step;
    let has_too_few = present < (size.min(group_size) / bytes_per_inode(size)).min(wanted);
    (layout.groups() == 1 && has_too_few).then_some(wanted as u32)
}

impl State {
    /// Copies the table to a larger place, if there is one. Gives the old place, which stays busy.
    fn move_inode_table(&mut self, disk: &Disk, target: u64) -> Result<Option<Range<u64>>> {
        let before = self.layout;
        let Some(inodes) = wanted_inodes(&before, target) else { return Ok(None) };
        let length = u64::from(inodes) * before.inode_size as u64 / before.block_size;
        let room = self.find_run_in_first_group(length)?;
        let Some(new) = room.filter(|_| length <= self.spare_blocks()) else { return Ok(None) };
        self.provisioning.reserve_table(new.clone())?;
        let group = self.group(0)?;
        self.bitmap(&group, Bitmap::Inodes)?;
        let [.., old] = group.tables(&before);

        // Nothing points there yet, and the commit's first flush orders it.
        let used = u64::from(before.inodes_per_group - group.unused_inodes);
        let used = (used * before.inode_size as u64).div_ceil(before.block_size);
        for index in 0..used {
            disk.write(
                (new.start + index) * before.block_size,
                &self.cache.read(old.start + index)?,
            )?;
        }
        disk.write_zeros(new.start + used..new.end, before.block_size)?;

        self.claim_blocks(new.clone())?;
        self.mark_blocks(old.clone(), false)?;
        let (mut group, added) = (self.group(0)?, inodes - before.inodes_per_group);
        self.edit_superblock(|superblock| {
            superblock.inodes_per_group.set(inodes);
            superblock.inodes_count.set(inodes);
        });
        group.inode_table = new.start;
        group.free_inodes += added;
        group.unused_inodes += if before.has_group_checksums() { added } else { 0 };
        self.totals.free_inodes += added;
        self.edit_bitmap(&mut group, Bitmap::Inodes, |map| {
            bitmap::fill(map, before.inodes_per_group.into()..inodes.into(), false);
        })?;

        // These cannot be undone, so they come last.
        old.clone().for_each(|block| self.cache.forget(block));
        self.busy_blocks.insert(old.clone());
        self.system_blocks.insert(new);
        Ok(Some(old))
    }
}
