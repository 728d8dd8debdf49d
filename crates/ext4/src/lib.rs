#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod allocation;
mod auto_grow;
mod backups;
mod check;
mod directory;
mod examine;
mod filesystem;
mod format;
mod grow;
mod inode_table;
mod interface;
mod journal;
mod mapping;
mod ondisk;
mod open;
mod ops;
mod orphans;
mod range_lock;
mod restore;
mod salvage;
mod small_backup;
mod store;
mod trim;
mod xattr;
mod zeroing;

pub use filesystem::Ext4;
pub use format::{FormatOptions, format};
pub use open::probe;
pub use restore::{Restored, noise_that_e2fsck_would_read, prepare_for_e2fsck};
pub use sectorlock_block as block;
pub use sectorlock_filesystem::{
    Changes, Damage, Defect, DeviceNumber, DirEntry, Error, FileKind, Filesystem, Metadata,
    NewNode, NodeId, OpenOptions, Problem, Provisioner, RenameMode, Report, Reservation, Result,
    Room, SpaceChange, Statistics, Structure, Summary, Timestamp, XattrMode,
};
pub use trim::trim_before_recovery;
