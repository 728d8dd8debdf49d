//! The choices for a new filesystem, and the sizes that follow from them.

use super::FIRST_INODE;
use crate::Timestamp;
use crate::journal::Log;

/// How to make a filesystem.
#[derive(Clone, Debug)]
pub struct FormatOptions {
    pub(super) block_size: u32,
    pub(super) label: Vec<u8>,
    pub(super) uuid: Option<[u8; 16]>,
    pub(super) owner: (u32, u32),
    pub(super) time: Option<Timestamp>,
    pub(super) inodes: u64,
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

    /// The smallest device that [`format()`](crate::format()) accepts with these options.
    pub fn minimum_size(&self) -> u64 {
        let block_size = self.block_size();
        let for_inodes =
            self.inodes.saturating_add(FIRST_INODE.into()).saturating_mul(2 * block_size);
        let for_journal = Log::MIN_LENGTH * block_size * 5 / 4;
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

    pub(super) fn inodes_per_group(&self, blocks: u64) -> u64 {
        let block_size = self.block_size();
        let per_group = block_size * 8;
        let usual = usual_inodes_per_group(blocks * block_size, per_group * block_size);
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
