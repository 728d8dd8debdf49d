//! The journal, which makes a block and its tag change together.
//!
//! It is a ring of sections. Every sector in it ends with a commit id that names the lap in which
//! it was written, so a section counts only if all of it reached the disk. There is no head, tail
//! or dirty flag: each opening replays the ring from its oldest section to the first torn one.

mod batch;
mod recovery;
mod ring;
mod section;

pub(crate) use batch::Batch;
pub(crate) use recovery::Recovery;
pub(crate) use ring::{Ring, format};

/// What the journal held when a device was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JournalState {
    /// No writes.
    Clean,
    /// Writes that a crash left in the log. Reads see them, and the first write copies them home.
    Dirty,
    /// Sectors that no crash explains. Linux fails every request to such a volume.
    ///
    /// If it holds no writes, the first write mends it. If it does, it opens only for reading.
    Damaged,
}
