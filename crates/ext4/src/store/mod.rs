//! Metadata in memory, and the one gate through which anything reaches the device.

pub(crate) mod cache;
pub(crate) mod disk;
mod inodes;
pub(crate) mod range_set;
pub(crate) mod state;
mod write_buffer;
mod write_count;
