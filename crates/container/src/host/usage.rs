//! How much of its host a file takes, and how much more it may.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

/// A container that takes space by itself leaves a twentieth of its host free, up to this.
const LARGEST_MARGIN: u64 = 1 << 30;

/// The bytes that the host has given to a regular file.
pub(crate) fn allocated(file: &File) -> Option<u64> {
    file.metadata().ok().filter(|found| found.is_file()).map(|found| found.blocks() * 512)
}

/// The bytes that may still be taken from the file's host, short of the margin.
pub(crate) fn spare(file: &File) -> u64 {
    match rustix::fs::fstatvfs(file) {
        // Some hosts report no size at all.
        Ok(host) if host.f_blocks > 0 => {
            let margin = (host.f_blocks.saturating_mul(host.f_frsize) / 20).min(LARGEST_MARGIN);
            host.f_bavail.saturating_mul(host.f_frsize).saturating_sub(margin)
        }
        _ => u64::MAX,
    }
}
