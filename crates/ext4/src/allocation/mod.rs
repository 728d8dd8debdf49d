//! Which blocks and inodes are free, and which to use next.

pub(crate) mod blocks;
pub(crate) mod groups;
mod inodes;
pub(crate) mod placement;
pub(crate) mod provisioning;
