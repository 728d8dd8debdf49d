//! The [`Filesystem`] trait, and what it takes and gives: nodes and their metadata, requests, options,
//! errors and check reports. The engines and `sectorlock-container` re-export what they use, so only
//! another engine needs to depend on this crate.
//!
//! The crate has no Cargo features, and has had no outside audit.
//!
//! ```
//! use std::io;
//!
//! use sectorlock_filesystem::{Error, FileKind, Metadata, NodeId, Result};
//!
//! /// The `stat` of a filesystem that holds only its root.
//! fn metadata(id: NodeId) -> Result<Metadata> {
//!     let mut root = Metadata::new(NodeId(1), FileKind::Directory);
//!     root.mode = 0o755;
//!     if id == root.id { Ok(root) } else { Err(Error::NotFound) }
//! }
//!
//! let missing = metadata(NodeId(2)).unwrap_err();
//! assert_eq!(io::Error::from(missing).kind(), io::ErrorKind::NotFound);
//! ```
#![forbid(unsafe_code)]

mod damage;
mod error;
mod filesystem;
mod metadata;
mod options;
mod report;
mod requests;
mod timestamp;

pub use damage::{Damage, Defect, Structure};
pub use error::{Error, Result};
pub use filesystem::Filesystem;
pub use metadata::{DeviceNumber, DirEntry, FileKind, Metadata, NodeId, Statistics, Summary};
pub use options::OpenOptions;
pub use report::{Problem, Report};
pub use requests::{Changes, NewNode, RenameMode, SpaceChange, XattrMode};
pub use timestamp::Timestamp;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
