//! Adding block groups. Formatting is growing from nothing.
//!
//! Each new group holds its own bitmaps and inode table. Descriptor blocks come from the reserve
//! after the superblock while that lasts, and from `meta_bg` afterwards.
//!
//! Linux counts the groups before it replays the journal, and not again. So no journal may hold
//! anything that uses a group which the superblock in its place lacks. Groups are therefore added
//! with the journal empty and all other work held up, and are in their places before that goes on.

use zerocopy::IntoBytes;

use crate::allocation::groups::Bitmap;
use crate::filesystem::PanicGuard;
use crate::journal::writer::Writer;
use crate::ondisk::descriptor::{BLOCKS_UNINITIALISED, Group, INODES_UNINITIALISED};
use crate::ondisk::features::{Compatible, Incompatible};
use crate::ondisk::inode::{self, Inode};
use crate::ondisk::layout::MAX_GROUPS;
use crate::ondisk::{bitmap, read_u32, write_u32};
use crate::store::cache::Role;
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Ext4, Result};

/// A last group with fewer free blocks than this is not worth its tables.
const LEAST_FREE_BLOCKS: u64 = 50;
const GROUPS_PER_STEP: u32 = 32;
/// Where the resize inode keeps its one pointer, that of the double-indirect block.
const DOUBLE_INDIRECT: usize = 13 * 4;

/// How the running transaction reaches its places.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// It does not change the size.
    Usual,
    /// It grows the filesystem, and changes more than the superblock of what was there.
    Logged,
    /// It adds groups, and nothing points to its blocks until the superblock's one sector changes.
    Direct,
}

impl Ext4 {
    /// Grows a filesystem that may be in use to `target` blocks, or just short of a last group that
    /// is not worth having. The device has them.
    pub(crate) fn extend(&self, writer: &mut Writer, target: u64) -> Result<()> {
        // The device's new size must be durable before anything relies on it.
        self.flush_device(writer)?;
        // Most of the waiting is done here, while readers can still work.
        self.commit(writer)?;
        loop {
            let state = &mut *self.state.lock();
            self.check_writable()?;
            let layout = state.layout;
            if state.size_within(target) == layout.blocks {
                return Ok(());
            }
            self.write_through(writer, state, Route::Usual)?;
            state.provisioning.note_growth(layout.blocks);
            let adds_groups = layout.blocks == layout.group_start(layout.groups());
            let route = if adds_groups && !state.has_resize_inode() {
                Route::Direct
            } else {
                Route::Logged
            };
            let guard = PanicGuard(&self.disk);
            let grown = state.atomically(|state| state.grow_step(&self.disk, target));
            std::mem::forget(guard);
            if !grown? {
                return Ok(());
            }
            self.write_through(writer, state, route)?;
        }
    }

    /// Commits and empties the journal, without letting go of the metadata.
    fn write_through(&self, writer: &mut Writer, state: &mut State, route: Route) -> Result<()> {
        let mut write = || -> Result<()> {
            let sealed = state.seal()?;
            if let Some(transaction) = sealed.as_ref().filter(|_| route != Route::Direct) {
                writer.commit(transaction, &state.layout)?;
            }
            match (state.cache.logged(), route) {
                (blocks, _) if blocks.is_empty() => {}
                (blocks, Route::Usual) => writer.checkpoint(&blocks)?,
                (blocks, _) => writer.checkpoint_superblock_last(&blocks, &state.layout)?,
            }
            state.cache.finish_checkpoint();
            let Some(transaction) = sealed else { return Ok(()) };
            self.discard_freed(&transaction.freed)?;
            self.release_freed(state, &transaction.freed);
            Ok(())
        };
        write().inspect_err(|error| self.disk.fail(&error.to_string()))
    }

    /// For a filesystem that is being made.
    pub(crate) fn add_groups(&self, blocks: u64) -> Result<()> {
        while self.transact(|state| state.grow_step(&self.disk, blocks))? {}
        Ok(())
    }

    /// Copies the superblock and the descriptors to the groups that keep backups.
    pub(crate) fn write_backups(&self) -> Result<()> {
        let _writer = self.writer.lock();
        self.check_writable()?;
        let (mut superblock, layout) = self.inspect(|s| Ok((s.current_superblock(), s.layout)))?;
        superblock.set_in_use(false);
        self.inspect(|state| state.write_small_backup(&self.disk, superblock.clone()))?;
        let mut buffer = Vec::new();
        for group in (1..layout.groups()).rev() {
            // The first group's copy comes last, and so vouches for the others.
            if group == 1 {
                self.disk.flush()?;
            }
            buffer.clear();
            if layout.has_superblock(group) {
                superblock.block_group_nr.set(group.min(u16::MAX.into()) as u16);
                superblock.seal();
                buffer.extend_from_slice(superblock.as_bytes());
                buffer.resize(self.block_size as usize, 0);
            }
            for index in layout.descriptor_copies(group) {
                let (primary, _) =
                    layout.descriptor_place(index as u32 * layout.descriptors_per_block());
                if primary != layout.after_superblock(group) {
                    buffer.extend_from_slice(&self.state.lock().cache.read(primary)?);
                }
            }
            if !buffer.is_empty() {
                let start = layout.group_start(group);
                let blocks = start..start + buffer.len() as u64 / self.block_size;
                self.state.lock().provisioning.reserve_table(blocks)?;
                self.disk.write(start * self.block_size, &buffer)?;
            }
        }
        self.disk.flush()
    }
}

impl State {
    /// How far it can grow, if one operation may change `operation_limit` blocks.
    pub(crate) fn most_blocks(&self, operation_limit: u64) -> u64 {
        let layout = self.layout;
        let step = layout.reserved_descriptor_blocks + u64::from(GROUPS_PER_STEP) * 3 + 8;
        if layout.features.compatible.contains(Compatible::SPARSE_SUPER2) || step > operation_limit
        {
            return layout.blocks;
        }
        let groups = MAX_GROUPS.min((u32::MAX / layout.inodes_per_group).into());
        let wide = layout.features.incompatible.contains(Incompatible::WIDE);
        let blocks =
            layout.group_start(groups as u32).min(if wide { u64::MAX } else { u32::MAX.into() });
        blocks.max(layout.blocks)
    }

    /// The blocks that it has after growing towards `target`, which is within its limit.
    pub(crate) fn size_within(&self, target: u64) -> u64 {
        let layout = &self.layout;
        let last = layout.group_of(target.saturating_sub(1));
        match last < layout.groups() || self.has_room_for_group(last, target) {
            true => target.max(layout.blocks),
            false => layout.group_start(last),
        }
    }

    /// Grows by some groups towards `target` blocks. Gives `false` at the end.
    fn grow_step(&mut self, disk: &Disk, target: u64) -> Result<bool> {
        let before = self.layout;
        if target <= before.blocks {
            return Ok(false);
        }
        if before.blocks < before.group_start(before.groups()) {
            return self.fill_last_group(target).map(|()| true);
        }
        let mut added = Vec::new();
        while added.len() < GROUPS_PER_STEP as usize
            && self.has_room_for_group(self.layout.groups(), target)
        {
            added.push(self.append_group(disk, target)?);
        }
        let Some(last) = added.last_mut() else { return Ok(false) };
        // Checkers expect the last group to have a real bitmap.
        self.edit_bitmap(last, Bitmap::Blocks, |_| ())?;
        let adds_backup =
            (before.groups()..self.layout.groups()).any(|g| self.layout.has_superblock(g));
        if self.has_resize_inode()
            && (adds_backup || before.descriptor_blocks() != self.layout.descriptor_blocks())
        {
            self.update(inode::RESIZE, Self::map_reserve)?;
        }
        self.placement.reopen(before.blocks);
        added.iter().for_each(|group| self.count_group(group));
        Ok(true)
    }

    fn has_room_for_group(&self, number: u32, target: u64) -> bool {
        let layout = &self.layout;
        let header = match layout.has_superblock(number) {
            true => layout.group_header(0).end,
            false => 0,
        };
        let tables = header + 3 + layout.inode_table_blocks();
        let room = target.saturating_sub(layout.group_start(number)).min(layout.blocks_per_group);
        room >= tables + LEAST_FREE_BLOCKS
    }

    fn fill_last_group(&mut self, target: u64) -> Result<()> {
        let mut group = self.group(self.layout.groups() - 1)?;
        self.bitmap(&group, Bitmap::Blocks)?;
        self.edit_bitmap(&mut group, Bitmap::Blocks, |_| ())?;
        let old = self.layout.group_blocks(group.number);
        let end = target.min(self.layout.group_start(group.number + 1));
        self.edit_superblock(|superblock| superblock.set_blocks_count(end));
        group.free_blocks += (end - old.end) as u32;
        self.totals.free_blocks += end - old.end;
        self.placement.reopen(old.end);
        self.edit_bitmap(&mut group, Bitmap::Blocks, |map| {
            bitmap::fill(map, old.end - old.start..end - old.start, false);
        })
    }

    fn append_group(&mut self, disk: &Disk, target: u64) -> Result<Group> {
        let before = self.layout;
        let number = before.groups();
        let starts_descriptor_block = number.is_multiple_of(before.descriptors_per_block());
        if starts_descriptor_block {
            self.find_descriptor_block()?;
        }
        self.edit_superblock(|superblock| {
            superblock.set_blocks_count(target.min(before.group_start(number + 1)));
            superblock.inodes_count.set((number + 1) * before.inodes_per_group);
        });
        let layout = self.layout;
        if starts_descriptor_block {
            let (block, _) = layout.descriptor_place(number);
            self.provisioning.reserve_table(block..block + 1)?;
            self.cache.replace(block, Role::Plain);
        }

        let tables = layout.group_header(number).end;
        let inode_table = tables + 2..tables + 2 + layout.inode_table_blocks();
        let mut group = Group {
            number,
            block_bitmap: tables,
            inode_bitmap: tables + 1,
            inode_table: inode_table.start,
            free_blocks: layout.blocks.saturating_sub(inode_table.end) as u32,
            free_inodes: layout.inodes_per_group,
            flags: BLOCKS_UNINITIALISED | INODES_UNINITIALISED,
            unused_inodes: if layout.has_group_checksums() { layout.inodes_per_group } else { 0 },
            ..Group::default()
        };
        self.store_group(&group)?;
        if !layout.has_group_checksums() {
            // Nothing points there yet, and a flush comes before anything does.
            self.provisioning.reserve_table(inode_table.clone())?;
            disk.write_zeros(inode_table, layout.block_size)?;
            self.edit_bitmap(&mut group, Bitmap::Blocks, |_| ())?;
            self.edit_bitmap(&mut group, Bitmap::Inodes, |_| ())?;
        }
        Ok(group)
    }

    /// Makes room for one more block of descriptors.
    fn find_descriptor_block(&mut self) -> Result<()> {
        let layout = self.layout;
        if layout.features.incompatible.contains(Incompatible::META_BG) {
            return Ok(());
        }
        if let Some(left) = layout.reserved_descriptor_blocks.checked_sub(1) {
            self.edit_superblock(|superblock| superblock.reserved_gdt_blocks.set(left as u16));
            return Ok(());
        }
        if self.has_resize_inode() {
            let resize = self.inode(inode::RESIZE)?;
            let block = self.resize_index_block(&resize)?;
            self.free_blocks(block..block + 1, true)?;
            Inode::erase(self.edit_inode_slot(inode::RESIZE)?, inode::RESIZE, &layout);
        }
        self.edit_superblock(|superblock| {
            superblock.first_meta_bg.set(layout.descriptor_blocks() as u32);
            superblock.edit_features(|features| {
                features.compatible -= Compatible::RESIZE_INODE;
                features.incompatible |= Incompatible::META_BG;
            });
        });
        Ok(())
    }

    fn has_resize_inode(&self) -> bool {
        self.layout.features.compatible.contains(Compatible::RESIZE_INODE)
    }

    /// Makes the resize inode own the reserved descriptor blocks and their backups. Its
    /// double-indirect block lists the primary ones, and each of those lists its own backups.
    pub(crate) fn map_reserve(&mut self, resize: &mut Inode) -> Result<()> {
        let layout = self.layout;
        let pointers = layout.block_size / 4;
        if read_u32(resize.map(), DOUBLE_INDIRECT) == 0 {
            write_u32(resize.map_mut(), DOUBLE_INDIRECT, self.allocate_map_block()? as u32);
        }
        let index = self.resize_index_block(resize)?;
        let backups: Vec<u64> = (1..layout.groups())
            .filter(|&group| layout.has_superblock(group))
            .map(|group| u64::from(group) * layout.blocks_per_group)
            .take(pointers as usize)
            .collect();
        let mut primaries = vec![0; layout.block_size as usize];
        for slot in (layout.descriptor_blocks()..).take(layout.reserved_descriptor_blocks as usize)
        {
            let primary = layout.after_superblock(0) + slot;
            write_u32(&mut primaries, (slot % pointers) as usize * 4, primary as u32);
            let list = self.cache.replace(primary, Role::Plain);
            for (entry, distance) in backups.iter().enumerate() {
                write_u32(list, entry * 4, (primary + distance) as u32);
            }
        }
        self.cache.replace(index, Role::Plain).copy_from_slice(&primaries);
        let owned = 1 + layout.reserved_descriptor_blocks * (1 + backups.len() as u64);
        resize.add_blocks(owned as i64 - (resize.sectors() / (layout.block_size / 512)) as i64);
        resize.set_size((12 + pointers + pointers * pointers) * layout.block_size);
        Ok(())
    }

    pub(crate) fn resize_index_block(&self, resize: &Inode) -> Result<u64> {
        let block = u64::from(read_u32(resize.map(), DOUBLE_INDIRECT));
        self.check_owned(resize, block..block + 1).map(|()| block)
    }
}
