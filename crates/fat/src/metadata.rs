//! What the filesystem tells about itself and its files.

use std::time::SystemTime;

use crate::NodeId;

/// A member of the FAT family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variant {
    /// Up to 4,084 clusters.
    Fat12,
    /// Up to 65,524 clusters.
    Fat16,
    /// More clusters, and a root directory that grows.
    Fat32,
    /// exFAT, which is only read.
    ExFat,
}

/// What describes a filesystem as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Its type.
    pub variant: Variant,
    /// The bytes in a sector.
    pub sector_size: u32,
    /// The bytes in a cluster, the unit of allocation.
    pub cluster_size: u32,
    /// How many clusters can hold files.
    pub clusters: u32,
    /// Its size in bytes.
    pub size: u64,
    /// Its label, which may be empty.
    pub label: String,
    /// Its serial number.
    pub serial: u32,
}

/// What `stat` shows of a node. FAT records no time zone, so its times are taken as UTC.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The node.
    pub id: NodeId,
    /// Whether it is a directory.
    pub is_directory: bool,
    /// Whether it has a name, and not only pins.
    pub is_linked: bool,
    /// Whether it has the read-only attribute, which is stored but not enforced.
    pub is_read_only: bool,
    /// Its length in bytes. A FAT directory records none.
    pub size: u64,
    /// When it was made.
    pub created: SystemTime,
    /// When its contents last changed. FAT rounds down to two seconds.
    pub modified: SystemTime,
    /// The access time. FAT keeps only the day, and reading does not change it.
    pub accessed: SystemTime,
}

/// One name in a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirEntry {
    /// The name. U+FFFD stands for anything on disk that a path cannot hold.
    pub name: String,
    /// The node that it names.
    pub id: NodeId,
    /// Whether that is a directory.
    pub is_directory: bool,
    /// The cursor that resumes the listing after this entry.
    pub next: u64,
}
