//! The record that a leaf keeps free, so that a write into reserved space never needs a block.
//!
//! On a full filesystem, an unwritten extent is filled with zeros and converted whole. That must
//! stop at the file's end, past which e2fsck allows no written block, so the extent that holds the
//! end is split in two. Each leaf with an unwritten extent therefore has a free record, or has two
//! extents that become one when the second is filled with zeros. A split leaves such a pair, so
//! one record serves the leaf for good.

use super::{Backing, Run, extent_node};

/// What a change to a file's map does about that record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Headroom {
    /// It grows the tree, if that is needed to leave the record free.
    Keep,
    /// It takes no block for the record's sake. This is for the conversion above, and for a
    /// truncation, whose last step gives the record back.
    Use,
}

impl Headroom {
    /// How many records a node must have room for, to hold `records` after the change.
    pub(super) fn needed_for(self, records: &[Run]) -> usize {
        match self == Self::Keep && last_joinable(records).is_none() {
            true => with_free_record(records),
            false => records.len(),
        }
    }
}

/// The count of `records`, and one more if any of them is unwritten.
pub(super) fn with_free_record(records: &[Run]) -> usize {
    let is_unwritten = |record: &Run| matches!(record.backing, Backing::Unwritten(_));
    records.len() + usize::from(records.iter().any(is_unwritten))
}

/// The last unwritten extent that, once written, would become part of the one before it.
pub(super) fn last_joinable(extents: &[Run]) -> Option<Run> {
    extents.windows(2).rev().find_map(|pair| {
        let Backing::Unwritten(block) = pair[1].backing else { return None };
        let written = Run { backing: Backing::Written(block), ..pair[1] };
        extent_node::join(pair[0], written).map(|_| pair[1])
    })
}
