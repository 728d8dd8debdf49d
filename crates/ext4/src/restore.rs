//! Putting backups in the place of what is damaged, so that e2fsck starts from sound ground.
//!
//! e2fsck can turn to backups itself, but it then forgets which parts of the inode tables were
//! never used. It takes their noise for inodes, and that can lead it to clear sound ones.

use std::ops::Range;
use std::sync::Arc;

use sectorlock_block::BlockDevice;
use zerocopy::IntoBytes;

use crate::examine::{Examined, first_superblock};
use crate::journal::Log;
use crate::ondisk::descriptor::{Group, INODES_UNINITIALISED, TABLE_ZEROED};
use crate::ondisk::inode::{self, Inode};
use crate::ondisk::layout::Layout;
use crate::ondisk::superblock::{self, Superblock};
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Error, Ext4, OpenOptions, Result, Structure};

/// What [`prepare_for_e2fsck`] changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restored {
    /// Whether the superblock came from a backup.
    pub superblock: bool,
    /// How many group descriptors did.
    pub descriptors: u64,
    /// Whether the journal's inode did.
    pub journal_inode: bool,
    /// How many inodes held nothing but noise, and were zeroed.
    pub inodes: u64,
}

/// Restores a damaged superblock and damaged descriptors from their backups, and zeroes inodes that
/// are mere noise. A sound filesystem is not written to. Any other must go to `e2fsck -f` next,
/// since the counts in a backup are out of date.
///
/// # Errors
/// As [`Ext4::open`].
pub fn prepare_for_e2fsck(device: impl BlockDevice + 'static) -> Result<Restored> {
    let device: Arc<dyn BlockDevice> = Arc::new(device);
    let (superblock, damage) = first_superblock(&device)?;
    let disk = Arc::new(Disk::new(device));
    let mut restored = Restored { superblock: damage.is_some(), ..Restored::default() };
    if restored.superblock {
        restore_superblock(&disk, superblock.clone())?;
    }
    let mut state = State::new(disk.clone(), superblock, &OpenOptions::new());
    let layout = state.layout;
    for first in (0..layout.groups()).step_by(layout.descriptors_per_block() as usize) {
        let place = layout.descriptor_place(first).0 * layout.block_size;
        let mut block = read_or_zeros(&disk, place, layout.block_size)?.0;
        let before = restored.descriptors;
        let mut records = block.chunks_mut(layout.descriptor_size);
        for (number, record) in (first..layout.groups()).zip(&mut records) {
            let group = match Group::decode_any_counts(record, number, &layout) {
                Ok(group) => group,
                Err(_) => {
                    let Some(backup) = state.backup_group(number) else { continue };
                    let group = with_used_inodes(&disk, backup, &layout)?;
                    record.fill(0);
                    group.encode(record, &layout);
                    restored.descriptors += 1;
                    group
                }
            };
            restored.inodes += zero_noise(&disk, &group, &layout)?;
        }
        if restored.descriptors > before {
            records.for_each(|unused| unused.fill(0));
            disk.write(place, &block)?;
        }
    }
    restored.journal_inode = restore_journal_inode(&disk, state.superblock().clone())?;
    disk.flush().map(|()| restored)
}

/// The bytes of the inode tables that were never used and may be noise, in order. There are none
/// unless the superblock or a descriptor is damaged, since e2fsck would not look at them.
///
/// # Errors
/// As [`Ext4::open`].
pub fn noise_that_e2fsck_would_read(device: impl BlockDevice + 'static) -> Result<Vec<Range<u64>>> {
    let examined = Examined::new(Arc::new(device), &OpenOptions::new())?;
    let structure = examined.damage.map(|damage| damage.structure);
    if !matches!(structure, Some(Structure::Superblock | Structure::GroupDescriptor)) {
        return Ok(Vec::new());
    }
    let disk = Arc::new(Disk::new(examined.view));
    let mut state = State::new(disk.clone(), examined.superblock, &OpenOptions::new());
    let (layout, mut unused) = (state.layout, Vec::new());
    for number in 0..layout.groups() {
        let group = match examined.backup_groups.get(&number) {
            Some(backup) => with_used_inodes(&disk, backup.clone(), &layout),
            None => state.group(number),
        };
        if let Some(group) = group.ok().filter(|group| group.flags & TABLE_ZEROED == 0) {
            let ([.., table], used) = (group.tables(&layout), group.used_table(&layout));
            unused.push(used.end * layout.block_size..table.end * layout.block_size);
        }
    }
    unused.retain(|bytes| !bytes.is_empty());
    unused.sort_unstable_by_key(|bytes| bytes.start);
    Ok(unused)
}

/// e2fsck would make a new journal, and so lose the changes in the old one.
fn restore_journal_inode(disk: &Arc<Disk>, superblock: Superblock) -> Result<bool> {
    let mut state = State::new(disk.clone(), superblock, &OpenOptions::new());
    let layout = state.layout;
    let is_lost = state.superblock().has_journal() && state.inode(inode::JOURNAL).is_err();
    let Some(group) =
        state.group(0).ok().filter(|_| is_lost && Log::open(&mut state, disk).is_ok())
    else {
        return Ok(false);
    };
    let (mut journal, mut slot) = (Log::backup_inode(&state), vec![0; layout.inode_size]);
    journal.set_mode(0o600);
    journal.set_links(1);
    journal.add_blocks((journal.size() / layout.block_size) as i64);
    journal.encode(&mut slot);
    let before = u64::from(inode::JOURNAL - 1) * layout.inode_size as u64;
    disk.write(group.inode_table * layout.block_size + before, &slot).map(|()| true)
}

/// Also says whether the bytes failed authentication. Any other failure may pass, so it is an error.
fn read_or_zeros(disk: &Disk, offset: u64, length: u64) -> Result<(Vec<u8>, bool)> {
    let mut bytes = vec![0; length as usize];
    match disk.read(offset, &mut bytes) {
        Err(Error::Device(sectorlock_block::Error::Authentication { .. })) => {
            Ok((vec![0; length as usize], true))
        }
        read => read.map(|()| (bytes, false)),
    }
}

fn restore_superblock(disk: &Disk, mut backup: Superblock) -> Result<()> {
    backup.block_group_nr.set(0);
    backup.last_orphan.set(0);
    // Until e2fsck has been, nothing may write to it.
    backup.state.set(superblock::STATE_ERRORS);
    backup.seal();
    let length = disk.whole_sectors(0, superblock::OFFSET + superblock::SIZE as u64);
    let mut start = read_or_zeros(disk, 0, length)?.0;
    start[superblock::OFFSET as usize..][..superblock::SIZE].copy_from_slice(backup.as_bytes());
    disk.write(0, &start)
}

/// The slots in one block of a group's table, each with the number of its inode.
fn slots<'a>(
    bytes: &'a mut [u8],
    block: u64,
    group: &Group,
    layout: &Layout,
) -> impl Iterator<Item = (u32, &'a mut [u8])> + use<'a> {
    let index = (block - group.inode_table) * layout.block_size / layout.inode_size as u64;
    let before = group.number * layout.inodes_per_group;
    let numbers = (index as u32..layout.inodes_per_group).map(move |index| before + index + 1);
    numbers.zip(bytes.chunks_mut(layout.inode_size))
}

/// Ends the used part of a backup's table after the last inode that is sound.
fn with_used_inodes(disk: &Disk, mut group: Group, layout: &Layout) -> Result<Group> {
    if !layout.has_group_checksums() {
        return Ok(group);
    }
    let before = group.number * layout.inodes_per_group;
    let mut last = before.max(layout.first_inode - 1);
    for block in group.used_table(layout) {
        let mut bytes = read_or_zeros(disk, block * layout.block_size, layout.block_size)?.0;
        let sound = slots(&mut bytes, block, &group, layout)
            .filter(|(number, slot)| Inode::decode(slot, *number, layout).is_ok());
        last = sound.fold(last, |last, (number, _)| last.max(number));
    }
    group.unused_inodes = layout.inodes_per_group.saturating_sub(last - before);
    // e2fsck disbelieves more unused inodes than free ones.
    group.free_inodes = group.unused_inodes;
    group.flags = if last == before { INODES_UNINITIALISED } else { 0 };
    Ok(group)
}

/// Zeroes the used inodes that have nothing left to save, and counts them.
fn zero_noise(disk: &Disk, group: &Group, layout: &Layout) -> Result<u64> {
    // An inode's first 128 bytes have dozens of zeros, and noise has this many once in 10^7 times.
    let is_noise = |slot: &[u8]| slot[..128].iter().filter(|&&byte| byte == 0).count() < 8;
    let mut count = 0;
    for block in group.used_table(layout) {
        let offset = block * layout.block_size;
        let ((mut bytes, is_lost), before) =
            (read_or_zeros(disk, offset, layout.block_size)?, count);
        for (number, slot) in slots(&mut bytes, block, group, layout) {
            if is_lost || is_noise(slot) && Inode::decode(slot, number, layout).is_err() {
                slot.fill(0);
                count += 1;
            }
        }
        if count > before {
            disk.write(offset, &bytes)?;
        }
    }
    Ok(count)
}

impl Ext4 {
    /// Writes the backups of the superblock and the descriptors afresh. e2fsck leaves a damaged
    /// one as it is, and frees that of a small filesystem if the inode which owned it was lost.
    ///
    /// # Errors
    /// [`Error::ReadOnly`], [`Error::Corrupt`] or [`Error::Device`].
    pub fn renew_backups(&self) -> Result<()> {
        self.transact(|state| {
            match (state.inode(inode::BOOT_LOADER), state.find_small_backup()) {
                (Err(Error::NotFound), Some(place)) => state.reserve_small_backup(&[place]),
                _ => Ok(()),
            }
        })?;
        self.sync()?;
        self.write_backups()
    }
}
