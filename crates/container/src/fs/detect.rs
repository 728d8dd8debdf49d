//! What a payload holds, where that is not a filesystem which opens.

use crate::block::BlockDevice;
use crate::volume::Signature;

/// The largest sector that the filesystem at the start of `device` can sit on, if that is known.
pub(crate) fn largest_sector(device: &dyn BlockDevice) -> Option<usize> {
    Signature::find(device)?.largest_sector
}

/// Whether any block in `blocks` is the root directory of an ext filesystem, where the entry for
/// `lost+found` follows those for `.` and `..`. It outlives a destroyed superblock.
pub(crate) fn shows_lost_ext(blocks: &[u8]) -> bool {
    blocks.chunks_exact(1024).any(|block| {
        block.starts_with(&[2, 0, 0, 0, 12, 0, 1]) && block[32..].starts_with(b"lost+found")
    })
}
