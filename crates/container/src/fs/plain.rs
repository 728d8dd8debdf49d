//! What FAT, exFAT and NTFS have in common: no Unix owners, modes or attributes to show.

use super::{Error, FileKind, Metadata, NodeId, Result, Statistics, Summary};

/// A node that belongs to whoever opened the filesystem.
pub(super) fn metadata(id: NodeId, kind: FileKind, is_read_only: bool) -> Metadata {
    let mut metadata = Metadata::new(id, kind);
    (metadata.uid, metadata.gid) = crate::create::caller();
    metadata.mode = match kind {
        FileKind::Symlink => 0o777,
        // On a directory, Windows uses the attribute to mark a customised folder.
        FileKind::Directory => 0o755,
        _ if is_read_only => 0o444,
        _ => 0o644,
    };
    metadata
}

/// The serial number stands at the start of the UUID, in the order in which it is printed.
pub(super) fn summary(cluster_size: u32, size: u64, label: &str, serial: &[u8]) -> Summary {
    let mut summary = Summary::default();
    (summary.block_size, summary.size, summary.label) = (cluster_size, size, label.into());
    summary.uuid[..serial.len()].copy_from_slice(serial);
    summary
}

pub(super) fn statistics(cluster_size: u32, clusters: u64, free: u64) -> Statistics {
    let mut all = Statistics::default();
    (all.block_size, all.max_name_length) = (cluster_size, 255);
    (all.blocks, all.free_blocks, all.available_blocks) = (clusters, free, free);
    all
}

/// A name to look for. None on disk is anything but Unicode.
pub(super) fn sought(name: &[u8]) -> Result<&str> {
    str::from_utf8(name).map_err(|_| Error::NotFound)
}

pub(super) fn unsupported<T>(what: &str) -> Result<T> {
    Err(Error::Unsupported(what.into()))
}

/// Implements the methods of `Filesystem` that have the same answer on all three.
macro_rules! shared_methods {
    () => {
        fn ignores_case(&self) -> bool {
            true
        }

        fn xattr(&self, _: NodeId, _: &[u8]) -> Result<Vec<u8>> {
            Err(Error::NoAttribute)
        }

        fn xattr_names(&self, _: NodeId) -> Result<Vec<Vec<u8>>> {
            Ok(Vec::new())
        }

        fn set_xattr(&self, _: NodeId, _: &[u8], _: &[u8], _: XattrMode) -> Result<()> {
            plain::unsupported(&format!("an extended attribute on {}", self.name()))
        }

        fn remove_xattr(&self, _: NodeId, _: &[u8]) -> Result<()> {
            Err(Error::NoAttribute)
        }

        fn sync_data(&self, _: NodeId) -> Result<()> {
            Filesystem::sync(self)
        }

        fn grow(&self) -> Result<()> {
            plain::unsupported(&format!("growing {}", self.name()))
        }

        fn growth_limit(&self) -> u64 {
            Filesystem::summary(self).size
        }
    };
}
pub(super) use shared_methods;
