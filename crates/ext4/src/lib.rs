//! ext2, ext3 and ext4, read and written over any block device.
#![forbid(unsafe_code)]

mod error;
mod metadata;
mod requests;
mod timestamp;

pub use error::{Error, Result};
pub use metadata::{DeviceNumber, DirEntry, FileKind, Metadata, NodeId, Statistics};
pub use requests::{Changes, NewNode, RenameMode, SpaceChange, XattrMode};
pub use timestamp::Timestamp;
