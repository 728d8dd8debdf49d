//! A backup of the superblock and the descriptors for a filesystem of one group.
//!
//! ext4 keeps its backups in later groups. Smaller groups would limit growth for ever, so two blocks
//! at a known place serve instead. The boot loader's inode owns them, which Linux and e2fsck allow.
//! They are laid out as any other backup, so `e2fsck -b` takes them too.

use zerocopy::IntoBytes;

use crate::allocation::groups::Bitmap;
use crate::mapping::{Backing, Headroom, Run};
use crate::ondisk::bitmap;
use crate::ondisk::inode::{self, Inode};
use crate::ondisk::superblock::Superblock;
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{FileKind, Result};

/// It begins at the first of these blocks that the group's own tables leave free.
pub(crate) const PLACES: [u64; 3] = [1 << 10, 1 << 11, 1 << 12];
/// The group that its superblock claims to be in, which tells it from a copy in the journal.
pub(crate) const GROUP_NUMBER: u16 = u16::MAX;
const LENGTH: u64 = 2;

impl State {
    /// Sets aside the first of `places` that is free, unless there is a second group.
    pub(crate) fn reserve_small_backup(&mut self, places: &[u64]) -> Result<()> {
        let (layout, group) = (self.layout, self.group(0)?);
        let map = self.bitmap(&group, Bitmap::Blocks)?;
        let is_free = |place: &&u64| {
            let bit = **place - layout.first_block;
            **place + LENGTH <= layout.blocks && bitmap::is_all(&map, bit..bit + LENGTH, false)
        };
        let Some(&place) = places.iter().filter(|_| layout.groups() == 1).find(is_free) else {
            return Ok(());
        };
        let mut owner = Inode::new(inode::BOOT_LOADER, FileKind::File, 0, &layout);
        self.stamp_new(&mut owner);
        owner.set_mode(0o600);
        owner.set_links(1);
        self.start_map(&mut owner);
        self.claim_blocks(place..place + LENGTH)?;
        self.remap(&mut owner, Run::new(0..LENGTH, Backing::Written(place)), Headroom::Keep)?;
        owner.add_blocks(LENGTH as i64);
        owner.set_size(LENGTH * layout.block_size);
        self.store(&owner)
    }

    /// Brings the backup up to date, if its blocks were set aside.
    pub(crate) fn write_small_backup(&mut self, disk: &Disk, mut copy: Superblock) -> Result<()> {
        let Some(place) = self.owned_place() else { return Ok(()) };
        copy.block_group_nr.set(GROUP_NUMBER);
        copy.seal();
        let mut blocks = copy.as_bytes().to_vec();
        blocks.resize(self.layout.block_size as usize, 0);
        blocks.extend_from_slice(&self.cache.read(self.layout.descriptor_place(0).0)?);
        disk.write(place * self.layout.block_size, &blocks)
    }

    pub(crate) fn owned_place(&mut self) -> Option<u64> {
        let owner = self.inode(inode::BOOT_LOADER).ok()?;
        let blocks = self.run_at(&owner, 0).ok()?.blocks()?;
        let is_ours = owner.size() == LENGTH * self.layout.block_size
            && PLACES.iter().any(|&place| blocks == (place..place + LENGTH));
        is_ours.then_some(blocks.start)
    }

    /// Where the backup is, by its contents alone.
    pub(crate) fn find_small_backup(&mut self) -> Option<u64> {
        PLACES.into_iter().find(|&place| {
            self.cache.read(place).is_ok_and(|block| {
                let copy = Superblock::from_bytes(&block);
                copy.block_group_nr == GROUP_NUMBER && copy.uuid == self.layout.uuid
            })
        })
    }
}
