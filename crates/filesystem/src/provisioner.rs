use std::fmt::Debug;
use std::ops::Range;

use crate::Result;

/// Gets storage for a thinly provisioned device: one that may be enlarged on demand, or that has
/// holes, where a write could find no room. Offsets and sizes are in bytes of that device.
///
/// No method may call the filesystem, which holds its locks meanwhile.
pub trait Provisioner: Debug + Send + Sync {
    /// How far the device may be enlarged on demand. `None` if it may not.
    fn room(&self) -> Option<Room>;

    /// Makes the device at least `size` bytes long. The filesystem has its first `used` bytes, and
    /// flushes it before relying on more.
    ///
    /// # Errors
    /// [`NoSpace`](crate::Error::NoSpace), after which a smaller size may be tried, or failed I/O.
    fn enlarge(&self, used: u64, size: u64) -> Result<()>;

    /// Whether any part of the device lacks storage.
    fn has_holes(&self) -> bool;

    /// The first part of the device at or after `offset` that is known to have storage.
    fn next_stored(&self, offset: u64) -> Option<Range<u64>>;

    /// Gives storage to the holes in `bytes`. False only if there is no room for that.
    fn reserve(&self, bytes: Range<u64>, purpose: Reservation) -> bool;
}

/// What a [`Provisioner`] can still get, in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Room {
    /// The size that the device must not pass.
    pub limit: u64,
    /// The storage that is left, for enlarging the device and for its holes together.
    pub spare: u64,
    /// How much of the device is holes.
    pub holes: u64,
    /// About the most to add at once, while a writer waits.
    pub largest_step: u64,
}

/// What storage is reserved for. A [`Provisioner`] may keep its last room for metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reservation {
    /// More than is needed yet, to save calls. After a refusal the filesystem asks for less.
    Ahead,
    /// Free blocks that a file is about to get. After a refusal they may hold anything.
    Contents,
    /// The journal, and the filesystem's own tables.
    Metadata,
}
