//! Taking and giving back inodes. The lowest free one is always next.

use super::groups::Bitmap;
use crate::ondisk::bitmap;
use crate::ondisk::descriptor::{BLOCKS_UNINITIALISED, Group, INODES_UNINITIALISED};
use crate::ondisk::inode::Inode;
use crate::store::cache::Role;
use crate::store::state::State;
use crate::{Defect, Error, FileKind, Reservation, Result, Structure};

impl State {
    /// A new inode with no names, which the caller fills in and stores.
    pub(crate) fn allocate_inode(&mut self, kind: FileKind) -> Result<Inode> {
        let number = self.find_free_inode()?;
        self.claim_inode(number, kind == FileKind::Directory)?;
        self.placement.inodes_from = number;
        Ok(Inode::new(number, kind, self.next_generation(), &self.layout))
    }

    /// Marks a free inode as used, and clears its slot.
    pub(crate) fn claim_inode(&mut self, number: u32, directory: bool) -> Result<()> {
        let (group, index) = self.layout.place_of_inode(number);
        let mut group = self.group(group)?;
        // Older checkers expect both bitmaps of a group that has inodes.
        if group.flags & BLOCKS_UNINITIALISED != 0 {
            self.bitmap(&group, Bitmap::Blocks)?;
            self.edit_bitmap(&mut group, Bitmap::Blocks, |_| ())?;
        }
        self.extend_inode_table(&mut group, index)?;
        self.mark_inode(&mut group, index, directory, true)?;
        self.edit_inode_slot(number)?.fill(0);
        Ok(())
    }

    pub(crate) fn free_inode(&mut self, inode: &Inode) -> Result<()> {
        let layout = self.layout;
        let (group, index) = layout.place_of_inode(inode.number);
        let mut group = self.group(group)?;
        self.mark_inode(&mut group, index, inode.is_directory(), false)?;
        Inode::erase(self.edit_inode_slot(inode.number)?, inode.number, &layout);
        self.placement.inodes_from = self.placement.inodes_from.min(inode.number - 1);
        Ok(())
    }

    fn find_free_inode(&mut self) -> Result<u32> {
        let mut outcome = Error::NoInodes;
        if self.totals.free_inodes == 0 {
            return Err(outcome);
        }
        let per_group = self.layout.inodes_per_group;
        let from = self.placement.inodes_from.max(self.layout.first_inode - 1);
        for number in from / per_group..self.layout.groups() {
            match self.find_inode_in(number, from.saturating_sub(number * per_group)) {
                Ok(Some(inode)) => return Ok(inode),
                Ok(None) => {}
                Err(error) => outcome = error,
            }
        }
        Err(outcome)
    }

    fn find_inode_in(&mut self, group: u32, from: u32) -> Result<Option<u32>> {
        let group = self.group(group)?;
        if group.free_inodes == 0 {
            return Ok(None);
        }
        let per_group = self.layout.inodes_per_group;
        let map = self.bitmap(&group, Bitmap::Inodes)?;
        let index = bitmap::find(&map, from.into()..per_group.into(), false) as u32;
        if index == per_group {
            return Ok(None);
        }
        let number = group.number * per_group + index + 1;
        // A bitmap with no checksum could mark an inode as free while it is in use.
        match self.inode(number) {
            Ok(inode) if inode.links() > 0 && self.layout.checksum_seed.is_none() => Err(
                inode.damaged(Structure::Inode, Defect::Inconsistent, "is in use, but marked free")
            ),
            Err(error @ Error::Device(_)) => Err(error),
            _ => Ok(Some(number)),
        }
    }

    /// Moves the end of the table's used part past `index`. Blocks beyond it are never read.
    fn extend_inode_table(&mut self, group: &mut Group, index: u32) -> Result<()> {
        let per_group = self.layout.inodes_per_group;
        let fresh = group.flags & INODES_UNINITIALISED != 0;
        let used = if fresh { 0 } else { per_group - group.unused_inodes };
        if index > used {
            let how = format!("group {} has inodes in its unused table", group.number);
            return Err(group.damaged(Structure::GroupDescriptor, Defect::Inconsistent, how));
        }
        if index == used {
            let per_block = (self.layout.block_size as usize / self.layout.inode_size) as u32;
            if index.is_multiple_of(per_block) {
                let block = group.inode_table + u64::from(index / per_block);
                self.provisioning.reserve_run(block..block + 1, Reservation::Metadata)?;
                self.cache.replace(block, Role::Plain);
            }
            group.unused_inodes = per_group - index - 1;
        }
        Ok(())
    }

    fn mark_inode(&mut self, group: &mut Group, index: u32, dir: bool, used: bool) -> Result<()> {
        let bit = u64::from(index)..u64::from(index) + 1;
        if !bitmap::is_all(&self.bitmap(group, Bitmap::Inodes)?, bit.clone(), !used) {
            let number = group.number * self.layout.inodes_per_group + index + 1;
            let how = format!("inode {number} disagrees with its bitmap");
            return Err(group.damaged(Structure::InodeBitmap, Defect::Inconsistent, how));
        }
        let change = if used { 1 } else { -1 };
        group.free_inodes = group.free_inodes.saturating_add_signed(-change);
        group.directories = group.directories.saturating_add_signed(change * i32::from(dir));
        self.totals.free_inodes = self.totals.free_inodes.saturating_add_signed(-change);
        self.edit_bitmap(group, Bitmap::Inodes, |map| bitmap::fill(map, bit, used))
    }
}
