//! Requests to change the space that a mounted container takes.

use sectorlock_container::{Allocation, ErrorKind, GrowOptions, Resizer};
use serde::{Deserialize, Serialize};

use crate::Handle;

/// A size for the whole container, in bytes.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub enum NewSize {
    /// This size.
    Total(u64),
    /// So much more than it has.
    More(u64),
}

impl NewSize {
    /// What it comes to for a container of `present` bytes.
    pub fn for_container_of(self, present: u64) -> u64 {
        match self {
            Self::Total(bytes) => bytes,
            Self::More(bytes) => present.saturating_add(bytes),
        }
    }
}

/// What a mount is asked to do.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub enum Resize {
    /// [`Resizer::grow`], with the new space had in this way or as the old was.
    Grow(NewSize, Option<Allocation>),
    /// [`Resizer::trim`].
    Trim,
}

/// What came of a [`Resize`], in bytes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Resized {
    /// The size of the whole container before.
    pub old_size: u64,
    /// Its size now.
    pub new_size: u64,
    /// What a trim gave back.
    pub released: u64,
    /// What the file takes on its host after a trim.
    pub allocated: Option<u64>,
}

/// Why a [`Resize`] was not done.
#[derive(Clone, Debug, Deserialize, Serialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    /// Its class.
    pub kind: RefusalKind,
    /// The cause. It comes from another process: escape it before it reaches a terminal.
    pub message: String,
}

/// The class of a [`Refusal`].
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum RefusalKind {
    /// It cannot be done to this container.
    InvalidInput,
    /// It takes a feature that is not implemented.
    Unsupported,
    /// It cannot be done in this mount, which is read-only, raw, closing or of an older version.
    MustUnmount,
    /// The filesystem is damaged.
    Damaged,
    /// Any other failure, such as a full host.
    #[serde(other)]
    Io,
}

impl Refusal {
    pub(super) fn new(kind: RefusalKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }
}

impl Resize {
    /// Does it in this process.
    ///
    /// # Errors
    /// Those of [`Resizer::grow`] and [`Resizer::trim`].
    pub fn run(self, resizer: &Resizer) -> sectorlock_container::Result<Resized> {
        let old_size = resizer.size();
        let mut done = Resized { old_size, new_size: old_size, ..Resized::default() };
        match self {
            Self::Grow(size, allocation) => {
                let options =
                    allocation.into_iter().fold(GrowOptions::new(), GrowOptions::with_allocation);
                done.new_size =
                    resizer.grow(size.for_container_of(old_size), &options, &mut |_| {})?.new_size;
            }
            Self::Trim => {
                let trimmed = resizer.trim()?;
                (done.released, done.allocated) = (trimmed.released, trimmed.allocated);
            }
        }
        Ok(done)
    }

    pub(super) fn run_in(self, mount: &Handle) -> Result<Resized, Refusal> {
        let Some(outcome) = mount.resize(|resizer| self.run(resizer)) else {
            let message = "its mount is read-only, raw or closing";
            return Err(Refusal::new(RefusalKind::MustUnmount, message));
        };
        outcome.map_err(|error| {
            let kind = match error.kind() {
                ErrorKind::InvalidInput => RefusalKind::InvalidInput,
                ErrorKind::Unsupported => RefusalKind::Unsupported,
                ErrorKind::Damaged => RefusalKind::Damaged,
                _ => RefusalKind::Io,
            };
            Refusal::new(kind, error)
        })
    }
}
