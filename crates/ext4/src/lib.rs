//! ext2, ext3 and ext4, read and written over any block device, with a real JBD2 journal.
//! The crate has no Cargo features, and has had no outside audit.
//!
//! ```
//! use std::sync::Arc;
//! use sectorlock_ext4::block::MemoryDevice;
//! use sectorlock_ext4::{Ext4, FormatOptions, NewNode, OpenOptions};
//!
//! let device = Arc::new(MemoryDevice::new(64 << 20));
//! sectorlock_ext4::format(device.clone(), &FormatOptions::new())?;
//!
//! let filesystem = Ext4::open(device, &OpenOptions::new())?;
//! let file = filesystem.create(filesystem.root(), b"hello.txt", &NewNode::file())?.id;
//! filesystem.write(file, 0, b"Hello")?;
//! filesystem.sync()?;
//!
//! let mut buffer = [0; 16];
//! assert_eq!(filesystem.read(file, 0, &mut buffer)?, 5);
//! filesystem.close()?;
//! # Ok::<(), sectorlock_ext4::Error>(())
//! ```
#![forbid(unsafe_code)]

mod allocation;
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
mod store;
mod xattr;

pub use filesystem::Ext4;
pub use format::{FormatOptions, format};
pub use open::probe;
pub use sectorlock_block as block;
pub use sectorlock_filesystem::{
    Changes, Damage, Defect, DeviceNumber, DirEntry, Error, FileKind, Filesystem, Metadata,
    NewNode, NodeId, OpenOptions, Problem, RenameMode, Report, Result, SpaceChange, Statistics,
    Structure, Summary, Timestamp, XattrMode,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
