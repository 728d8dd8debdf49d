//! Finding the backups of the superblock and of the group descriptors.

use std::sync::Arc;

use sectorlock_block::BlockDevice;

use crate::ondisk::descriptor::Group;
use crate::ondisk::inode::{self, Inode};
use crate::ondisk::layout::Layout;
use crate::ondisk::superblock::Superblock;
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Error, OpenOptions, Result, small_backup};

/// The first groups that hold backups.
const HOLDERS: [u32; 5] = [1, 3, 5, 7, 9];

pub(crate) fn checked(superblock: Superblock, device: &dyn BlockDevice) -> Result<Superblock> {
    superblock.verify()?;
    Layout::checked(&superblock, device.size())?;
    Ok(superblock)
}

/// The first sound backup of the superblock, where groups have their usual size.
pub(crate) fn backup_superblock(device: &Arc<dyn BlockDevice>) -> Option<Superblock> {
    // With none of its inodes, a backup is the remnant of a filesystem that another has replaced.
    let has_root = |state: &mut State| {
        state.fall_back_on_descriptors(0..1);
        state.inode(inode::ROOT).is_ok_and(|root| root.is_directory())
    };
    let has_other_inodes = |state: &mut State| {
        state.layout.checksum_seed.is_some() && {
            state.fall_back_on_descriptors(0..state.layout.groups());
            !state.all_nodes().is_empty()
        }
    };
    find_backup(device, has_root).or_else(|| find_backup(device, has_other_inodes))
}

fn find_backup(
    device: &Arc<dyn BlockDevice>,
    is_live: fn(&mut State) -> bool,
) -> Option<Superblock> {
    [4096, 1024, 2048].into_iter().find_map(|block_size: u64| {
        let start = |group| u64::from(group) * block_size * 8 + u64::from(block_size == 1024);
        let usual = HOLDERS.map(|group| (start(group), group as u16));
        let small = small_backup::PLACES.map(|block| (block, small_backup::GROUP_NUMBER));
        usual.into_iter().chain(small).find_map(|(block, group)| {
            let backup =
                checked(Superblock::read(device, block * block_size).ok()?, device).ok()?;
            let disk = Arc::new(Disk::new(device.clone()));
            let mut state = State::new(disk, backup.clone(), &OpenOptions::new());
            if backup.block_group_nr != group || state.layout.block_size != block_size {
                return None;
            }
            is_live(&mut state).then_some(backup)
        })
    })
}

impl State {
    /// Whether the backup that is written last has the present size, if there is any.
    pub(crate) fn are_backups_current(&mut self) -> bool {
        let layout = self.layout;
        let place = match layout.groups() {
            1 => self.owned_place(),
            _ => layout.has_superblock(1).then(|| layout.group_start(1)),
        };
        place.is_none_or(|block| {
            let copy = Superblock::read(self.disk().device(), block * layout.block_size);
            copy.is_ok_and(|copy| copy.verify().is_ok() && copy.blocks_count() == layout.blocks)
        })
    }

    /// Notes a backup for each of `groups` whose descriptor is damaged, and gives the first damage
    /// that one makes up for. Nothing may be written after that.
    pub(crate) fn fall_back_on_descriptors(
        &mut self,
        groups: impl Iterator<Item = u32>,
    ) -> Option<Error> {
        let (mut first, mut unreadable) = (None, None);
        for number in groups {
            let block = self.layout.descriptor_place(number).0;
            // A disk may take seconds to give up on a sector, so it is asked once.
            let error = if unreadable == Some(block) {
                None
            } else {
                let Err(error) = self.group(number) else { continue };
                unreadable = matches!(error, Error::Device(_)).then_some(block);
                Some(error)
            };
            if let Some(backup) = self.backup_group(number) {
                self.backup_groups.insert(number, backup);
                first = first.or(error);
            }
        }
        first
    }

    /// A group's descriptor, or the backup that stands in for it.
    pub(crate) fn readable_group(&mut self, number: u32) -> Result<Group> {
        match self.backup_groups.get(&number) {
            Some(backup) => Ok(backup.clone()),
            None => self.group(number),
        }
    }

    /// Where a group's tables are. The rest of a backup dates from formatting or growing, so the
    /// group counts as full, and any of its inodes may be in use.
    pub(crate) fn backup_group(&mut self, number: u32) -> Option<Group> {
        let layout = self.layout;
        let per_block = layout.descriptors_per_block();
        let (index, first) = (u64::from(number / per_block), number - number % per_block);
        // With `meta_bg`, the second and the last of a block's groups have its copies.
        let holders = HOLDERS.into_iter().chain([first + 1, first + per_block - 1]);
        let mut blocks = holders.filter(|&holder| holder < layout.groups()).filter_map(|holder| {
            let copies = layout.descriptor_copies(holder);
            copies.contains(&index).then(|| layout.after_superblock(holder) + index - copies.start)
        });
        let found = blocks.find_map(|block| self.copy_in(block, number)).or_else(|| {
            let place = (index == 0).then(|| self.find_small_backup()).flatten()?;
            self.copy_in(place + 1, number)
        });
        found.or_else(|| self.usual_group(number))
    }

    fn copy_in(&mut self, block: u64, number: u32) -> Option<Group> {
        let offset = self.layout.descriptor_place(number).1;
        let bytes = &self.cache.read(block).ok()?[offset..][..self.layout.descriptor_size];
        let Group { block_bitmap, inode_bitmap, inode_table, .. } =
            Group::decode_any_counts(bytes, number, &self.layout).ok()?;
        Some(Group { number, block_bitmap, inode_bitmap, inode_table, ..Group::default() })
    }

    /// Some descriptors have no backup: that of a small filesystem which another program made, and
    /// with `meta_bg` that of a last group which is alone in its block. Their tables usually follow
    /// the group's header, which the checksum of an inode there confirms.
    fn usual_group(&mut self, number: u32) -> Option<Group> {
        let layout = self.layout;
        layout.checksum_seed.filter(|_| number + 1 == layout.groups())?;
        let start = layout.group_header(number).end;
        let (block_bitmap, inode_bitmap, inode_table) = (start, start + 1, start + 2);
        let group = Group { number, block_bitmap, inode_bitmap, inode_table, ..Group::default() };
        let first = self.cache.read(inode_table).ok()?;
        let numbers = number * layout.inodes_per_group + 1..=layout.inodes();
        let mut slots = numbers.zip(first.chunks(layout.inode_size));
        let is_confirmed = slots.any(|(inode, slot)| Inode::decode(slot, inode, &layout).is_ok());
        (is_confirmed && group.used_table(&layout).end <= layout.blocks).then_some(group)
    }
}
