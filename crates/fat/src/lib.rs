//! FAT12, FAT16 and FAT32 with long names, read and written, and exFAT, read, over any block device.
//! The crate has no Cargo features, and has had no outside audit.
//!
//! ```
//! use sectorlock_fat::block::MemoryDevice;
//! use sectorlock_fat::{Fat, Filesystem, FormatOptions, OpenOptions, format};
//!
//! let device = MemoryDevice::new(4 << 20);
//! format(&device, &FormatOptions::new())?;
//!
//! let fat = Fat::open(device, &OpenOptions::new())?;
//! let file = fat.create_file(fat.root(), "Shopping list.txt")?.id;
//! fat.write(file, 0, b"tea")?;
//! assert_eq!(fat.lookup(fat.root(), b"SHOPPING LIST.TXT")?.size, 3);
//! for entry in fat.entries(fat.root()) {
//!     assert_eq!(entry?.name, "Shopping list.txt");
//! }
//! fat.close()?;
//! # Ok::<(), sectorlock_fat::Error>(())
//! ```
#![forbid(unsafe_code)]

mod chain;
mod check;
mod contents;
mod data;
mod directory;
mod entries;
mod error;
mod filesystem;
mod format;
mod interface;
mod metadata;
mod nodes;
mod ondisk;
mod probe;
mod recovery;
mod rename;
mod state;
mod store;
mod table;
mod tree;

pub use contents::{Contents, entries_for};
pub use filesystem::Fat;
pub use format::{FormatOptions, format};
pub use metadata::{DirEntry, Parameters, Variant};
pub use probe::probe;
pub use sectorlock_block as block;
pub use sectorlock_filesystem::{
    Changes, Damage, Defect, Error, FileKind, Filesystem, Metadata, NewNode, NodeId, OpenOptions,
    Problem, RenameMode, Report, Result, SpaceChange, Statistics, Structure, Summary, Timestamp,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
