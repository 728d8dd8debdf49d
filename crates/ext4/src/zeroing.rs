//! Zeroing the unused ends of the inode tables.
//!
//! Only a group's descriptor says how much of its table is in use. Once e2fsck has turned to a
//! backup it reads every table whole, and on an encrypted device what was never written is noise.

use crate::allocation::groups::Bitmap;
use crate::ondisk::bitmap;
use crate::ondisk::descriptor::TABLE_ZEROED;
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Ext4, Result};

/// The tables of 1 GiB. More would make formatting slow, and a sparse file large.
pub(crate) const AT_ONCE: u64 = 32 << 20;

/// What a filesystem in use zeroes at a time. The next fsync waits for it.
const PER_STEP: u64 = 8 << 20;

impl Ext4 {
    /// Zeroes the next few tables, unless that would take storage from a sparse device's host.
    pub(crate) fn zero_some_tables(&self) -> Result<()> {
        let mut bytes = 0;
        while bytes < PER_STEP {
            let mut state = self.state.lock();
            let layout = state.layout;
            if !layout.has_group_checksums() || state.provisioning.has_holes {
                break;
            }
            let Some(number) = (state.next_to_zero..layout.groups()).find(|&number| {
                state.group(number).is_ok_and(|group| group.flags & TABLE_ZEROED == 0)
            }) else {
                state.next_to_zero = layout.groups();
                break;
            };
            state.next_to_zero = number + 1;
            drop(state);
            self.transact(|state| state.zero_table(&self.disk, number))?;
            bytes += layout.inode_table_blocks() * layout.block_size;
        }
        Ok(())
    }

    /// Zeroes every table that needs it, unless that is over `most` bytes. Some would not help.
    pub(crate) fn zero_inode_tables(&self, most: u64) -> Result<()> {
        let groups = self.state.lock().tables_to_zero(most);
        for number in groups {
            self.transact(|state| state.zero_table(&self.disk, number))?;
        }
        Ok(())
    }
}

impl State {
    fn tables_to_zero(&mut self, most: u64) -> Vec<u32> {
        let (layout, mut groups, mut blocks) = (self.layout, Vec::new(), 0);
        for number in (0..layout.groups()).filter(|_| layout.has_group_checksums()) {
            let Ok(group) = self.group(number) else { continue };
            if group.flags & TABLE_ZEROED == 0 {
                blocks += layout.inode_table_blocks() - group.used_table(&layout).count() as u64;
                groups.push(number);
            }
            if blocks * layout.block_size > most {
                return Vec::new();
            }
        }
        groups
    }

    /// The journal holds no copy of these blocks, and the commit's first flush orders them.
    fn zero_table(&mut self, disk: &Disk, number: u32) -> Result<()> {
        let mut group = self.group(number)?;
        let unused = group.used_inodes(&self.layout).into()..self.layout.inodes_per_group.into();
        // A descriptor that its bitmap does not bear out is left for e2fsck.
        if !self.bitmap(&group, Bitmap::Inodes).is_ok_and(|map| bitmap::is_all(&map, unused, false))
        {
            return Ok(());
        }
        let [.., table] = group.tables(&self.layout);
        let blocks = group.used_table(&self.layout).end..table.end;
        // On a full host it waits for the next growth.
        if self.provisioning.reserve_table(blocks.clone()).is_err() {
            return Ok(());
        }
        disk.write_zeros(blocks, self.layout.block_size)?;
        group.flags |= TABLE_ZEROED;
        self.store_group(&group)
    }
}
