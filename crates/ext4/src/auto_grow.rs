//! Growing when an operation runs out of blocks or inodes, and counting the room that this gives.

use crate::allocation::blocks::emergency_share;
use crate::store::state::State;
use crate::{Error, Ext4, Result, Room, Statistics, zeroing};

/// A step that the host refuses is halved, down to this many blocks.
const LEAST_STEP: u64 = 64;

/// A filesystem is closed with an eighth of its blocks free, or this much. Linux keeps 16 MiB of
/// that for itself.
const HEADROOM_BYTES: u64 = 64 << 20;
const HEADROOM_INODES: u32 = 1000;

impl State {
    /// The blocks and the inodes that are in use.
    pub(crate) fn used(&self) -> (u64, u32) {
        let blocks = self.layout.blocks.saturating_sub(self.totals.free_blocks);
        (blocks, self.layout.inodes().saturating_sub(self.totals.free_inodes))
    }
}

impl Ext4 {
    /// Grows a filesystem that has been filled nearly to its end, since Linux cannot do that, and
    /// could not write to it.
    pub(crate) fn leave_headroom(&self) {
        let state = self.state.lock();
        let (layout, free, (blocks, inodes)) = (state.layout, state.totals, state.used());
        drop(state);
        let lack = if inodes > self.used_at_open.1
            && free.free_inodes < HEADROOM_INODES.min(layout.inodes() / 8)
        {
            Error::NoInodes
        } else if blocks > self.used_at_open.0
            && free.free_blocks < (HEADROOM_BYTES / self.block_size).min(layout.blocks / 8)
        {
            Error::NoSpace
        } else {
            return;
        };
        // Nothing is lost without it, and a failed write shows in the commit that follows.
        let _ = self.grow_on_demand(layout.blocks, lack);
    }

    /// Grows a filesystem of `blocks` by a step that mends `lack`, which is the error otherwise.
    ///
    /// Each step waits for the disk, so it adds half of the size, in whole groups.
    pub(crate) fn grow_on_demand(&self, blocks: u64, lack: Error) -> Result<()> {
        let Some(provisioner) = self.provisioner.as_ref().filter(|it| it.room().is_some()) else {
            return Err(lack);
        };
        let mut writer = self.writer.lock();
        let layout = self.state.lock().layout;
        // Another thread may have grown it meanwhile.
        if layout.blocks > blocks {
            return Ok(());
        }
        self.check_writable()?;
        let Some(room) = provisioner.room() else { return Err(lack) };
        let step = (blocks / 2).min(room.largest_step / self.block_size).max(1);
        // Only a new group brings inodes.
        let least = layout.groups() + u32::from(matches!(lack, Error::NoInodes));
        let wanted = layout.group_start(least.max(layout.groups_of(blocks + step) as u32));
        let mut target = wanted.min(self.reach(&self.state.lock(), &room));
        loop {
            target = self.state.lock().size_within(target);
            let helps = match lack {
                Error::NoInodes => layout.groups_of(target) > layout.groups().into(),
                _ => target > blocks,
            };
            if !helps {
                return Err(lack);
            }
            match provisioner.enlarge(blocks * self.block_size, target * self.block_size) {
                Err(Error::NoSpace) if target - blocks > LEAST_STEP => {
                    target = blocks.midpoint(target);
                }
                Err(Error::NoSpace) => return Err(lack),
                other => break other?,
            }
        }
        self.extend(&mut writer, target)?;
        drop(writer);
        self.write_backups_if_room()?;
        // Enough for this step, and for a few that a crash has cut short.
        self.zero_inode_tables(4 * zeroing::AT_ONCE)
    }

    /// Writes the backups that a crash or a full host kept from following a step. A repair from
    /// the older ones would cut off all that lies in the new groups.
    pub(crate) fn catch_up_backups(&self) -> Result<()> {
        let grows = self.provisioner.as_ref().is_some_and(|it| it.room().is_some());
        if !grows || self.state.lock().are_backups_current() {
            return Ok(());
        }
        self.write_backups_if_room()
    }

    fn write_backups_if_room(&self) -> Result<()> {
        match self.write_backups() {
            // Closing tries again, and so does the next opening.
            Err(Error::NoSpace) => Ok(()),
            other => other,
        }
    }

    /// The most blocks that it could have.
    fn reach(&self, state: &State, room: &Room) -> u64 {
        let size = self.disk.device().size().saturating_add(room.spare).min(room.limit);
        state.size_within((size / self.block_size).min(state.most_blocks(self.operation_limit)))
    }

    /// Adds what growth would give, and takes away free blocks that could get no storage.
    pub(crate) fn count_room(&self, state: &State, mut room: Room, all: &mut Statistics) {
        let layout = &state.layout;
        room.spare = room.spare.saturating_sub(state.provisioning.owed_bytes());
        let holes = (room.holes / self.block_size).min(all.available_blocks);
        let filled = holes.min(room.spare / self.block_size);
        room.spare -= filled * self.block_size;

        let blocks = self.reach(state, &room);
        let groups = layout.groups_of(blocks) - u64::from(layout.groups());
        // Two bitmaps each, and one block more covers their copies of the superblock and descriptors.
        let tables = groups * (layout.inode_table_blocks() + 3);
        let kept_back = emergency_share(blocks) - state.emergency_blocks();
        let added = (blocks - layout.blocks).saturating_sub(tables + kept_back);
        for count in [&mut all.blocks, &mut all.free_blocks, &mut all.available_blocks] {
            *count = (*count + added).saturating_sub(holes - filled);
        }
        for count in [&mut all.inodes, &mut all.free_inodes] {
            *count += groups * u64::from(layout.inodes_per_group);
        }
    }
}
