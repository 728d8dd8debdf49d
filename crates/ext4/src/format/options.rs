//! The choices for a new filesystem, and the sizes that follow from them.

use super::{FIRST_INODE, INODE_SIZE};
use crate::Timestamp;
use crate::journal::Log;

/// The journal of a filesystem that is made to grow. It keeps its size, so this weighs the room that
/// it takes at the start against fewer commits later.
const GROWING_JOURNAL: u64 = 16 << 20;

/// How to make a filesystem.
#[derive(Clone, Debug)]
pub struct FormatOptions {
    pub(super) block_size: u32,
    pub(super) label: Vec<u8>,
    pub(super) uuid: Option<[u8; 16]>,
    pub(super) owner: (u32, u32),
    pub(super) time: Option<Timestamp>,
    pub(super) inodes: u64,
    pub(super) group_size: Option<u32>,
    pub(super) growth: Option<u64>,
    pub(super) journal_sequence: Option<u32>,
}

impl Default for FormatOptions {
    fn default() -> Self {
        Self {
            block_size: 4096,
            label: Vec::new(),
            uuid: None,
            owner: (0, 0),
            time: None,
            inodes: 0,
            group_size: None,
            growth: None,
            journal_sequence: None,
        }
    }
}

impl FormatOptions {
    /// Blocks of 4 KiB, no label, a random UUID, and a root directory that root owns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the size of a block: 1024, 2048 or 4096. Linux needs at least the device's sector size.
    #[must_use]
    pub fn with_block_size(self, block_size: u32) -> Self {
        Self { block_size, ..self }
    }

    /// Sets the label, of up to 16 bytes.
    #[must_use]
    pub fn with_label(self, label: &[u8]) -> Self {
        Self { label: label.to_vec(), ..self }
    }

    /// Sets the UUID.
    #[must_use]
    pub fn with_uuid(self, uuid: [u8; 16]) -> Self {
        Self { uuid: Some(uuid), ..self }
    }

    /// Sets who owns the root directory.
    #[must_use]
    pub fn with_owner(self, uid: u32, gid: u32) -> Self {
        Self { owner: (uid, gid), ..self }
    }

    /// Uses `time` in place of the clock. With a UUID too, directories get a repeatable order.
    #[must_use]
    pub fn with_time(self, time: Timestamp) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Asks for room for at least this many nodes. There is always one for each 16 KiB.
    #[must_use]
    pub fn with_inodes(self, inodes: u64) -> Self {
        Self { inodes, ..self }
    }

    /// Sets the blocks in a group: a multiple of 8, from 256 to the default, which is the number of
    /// bits in a block. A filesystem grows on demand in whole groups.
    #[must_use]
    pub fn with_group_size(self, blocks: u32) -> Self {
        Self { group_size: Some(blocks), ..self }
    }

    /// Lays it out for growing to about `size` bytes while in use. It gets the inode tables of that
    /// size and a journal of up to 16 MiB. With `meta_bg` from the start, it keeps nothing in
    /// reserve, and adding groups changes nothing that is there but the superblock.
    #[must_use]
    pub fn with_growth(self, size: u64) -> Self {
        Self { growth: Some(size), ..self }
    }

    /// Numbers the journal's transactions from here, for a reproducible image. The number is
    /// otherwise random, which keeps an older journal on the device from being taken for this one.
    #[must_use]
    pub fn with_journal_sequence(self, first: u32) -> Self {
        Self { journal_sequence: Some(first), ..self }
    }

    /// The smallest device that [`format()`](crate::format()) accepts with these options.
    pub fn minimum_size(&self) -> u64 {
        let block_size = self.block_size();
        let for_inodes =
            self.inodes.saturating_add(FIRST_INODE.into()).saturating_mul(2 * block_size);
        let table = self.growth.map_or(0, |_| self.usual_inodes(0) * INODE_SIZE);
        let for_journal = self.journal_blocks(0) * block_size * 5 / 4 + table;
        for_inodes.min(u64::MAX / 4).max(for_journal).next_multiple_of(4096)
    }

    /// A device size that surely holds `nodes` nodes whose contents, each rounded up to whole
    /// blocks, take `bytes`. Pass the same `nodes` to [`with_inodes`](Self::with_inodes).
    pub fn size_for(&self, bytes: u64, nodes: u64) -> u64 {
        // For each node: its inode, a long name in a half-full block, and its share of a map.
        let contents = bytes.saturating_add(nodes.saturating_mul(1024));
        let least = self.clone().with_inodes(nodes).minimum_size();
        // Inode tables, the journal and the rest take less than an eighth.
        let size = contents.saturating_add(contents / 6).saturating_add(Self::new().minimum_size());
        size.max(least).min(u64::MAX / 2).next_multiple_of(1 << 20)
    }

    pub(super) fn block_size(&self) -> u64 {
        self.block_size.clamp(1024, 4096).into()
    }

    pub(super) fn blocks_per_group(&self) -> u64 {
        self.group_size.map_or(self.block_size() * 8, u64::from)
    }

    pub(super) fn journal_blocks(&self, blocks: u64) -> u64 {
        let usual =
            |blocks: u64| (blocks / 32).next_power_of_two().clamp(2 * Log::MIN_LENGTH, 65536) / 2;
        let grown = usual(self.growth.unwrap_or(0) / self.block_size());
        usual(blocks).max(grown.min(GROWING_JOURNAL / self.block_size()))
    }

    fn usual_inodes(&self, blocks: u64) -> u64 {
        // It keeps the share of a small filesystem, since it must grow for want of inodes too.
        let size = (blocks * self.block_size()).max(self.growth.unwrap_or(0).min(1 << 30));
        usual_inodes_per_group(size, self.blocks_per_group() * self.block_size())
    }

    pub(super) fn inodes_per_group(&self, blocks: u64) -> u64 {
        let (per_group, usual) = (self.blocks_per_group(), self.usual_inodes(blocks));
        let asked = (self.inodes + u64::from(FIRST_INODE)).div_ceil((blocks / per_group).max(1));
        let numbered = u64::from(u32::MAX) / (blocks.div_ceil(per_group) * 2) / 16 * 16;
        usual.max(asked).next_multiple_of(16).clamp(16, per_group.min(numbered).max(16))
    }
}

/// How many bytes a filesystem of `size` has for each inode, at most.
pub(crate) fn bytes_per_inode(size: u64) -> u64 {
    if size < 4 << 30 { 8192 } else { 16384 }
}

/// One that does not fill its first group has twice its share, so that it can double in size
/// before its table has to move.
pub(crate) fn usual_inodes_per_group(size: u64, group_size: u64) -> u64 {
    (2 * size).min(group_size) / bytes_per_inode(size)
}
