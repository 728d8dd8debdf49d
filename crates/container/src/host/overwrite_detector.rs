//! Notices a file that another program has overwritten in place.
//!
//! Times prove nothing: `touch` changes them, and network hosts set them late. So a new time only
//! leads to a look at bytes that nobody else has reason to change.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::block;

const LUKS_MAGIC: &[u8] = b"LUKS\xba\xbe";
/// The magic, the version and the UUID, in either version. A change of keys leaves them alone.
const LUKS_IDENTITY: [Range<u64>; 2] = [0..8, 168..208];
/// Enough of the payload for a superblock and the first counts of free space.
const PAYLOAD_HEAD: u64 = 16 << 10;
const LAST_WRITE: usize = 512;

/// What a few parts of a file must hold. It knows nothing until [`begin`](Self::begin).
#[derive(Default)]
pub(super) struct OverwriteDetector(Mutex<Known>);

#[derive(Default)]
struct Known {
    begun: bool,
    /// What lies before it is the header, which others may edit.
    payload_offset: u64,
    /// `None` while we are changing it.
    size: Option<u64>,
    /// The file's times at the last look.
    times: [i64; 4],
    samples: Vec<Sample>,
    last_write: Option<Sample>,
}

struct Sample {
    offset: u64,
    bytes: Vec<u8>,
}

impl Sample {
    fn read(file: &File, range: Range<u64>) -> Option<Self> {
        let mut bytes = vec![0; range.end.checked_sub(range.start)? as usize];
        file.read_exact_at(&mut bytes, range.start).ok()?;
        Some(Self { offset: range.start, bytes })
    }

    fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.bytes.len() as u64
    }

    fn overlaps(&self, range: &Range<u64>) -> bool {
        range.start < self.range().end && self.offset < range.end
    }

    /// A failed read is no proof.
    fn differs(&self, file: &File) -> bool {
        Self::read(file, self.range()).is_some_and(|now| now.bytes != self.bytes)
    }

    fn patch(&mut self, offset: u64, data: &[u8]) {
        let start = offset.max(self.offset);
        let end = (offset + data.len() as u64).min(self.range().end);
        if start < end {
            let new = &data[(start - offset) as usize..(end - offset) as usize];
            self.bytes[(start - self.offset) as usize..][..new.len()].copy_from_slice(new);
        }
    }
}

impl Known {
    fn forget(&mut self, range: &Range<u64>) {
        self.samples.retain(|sample| !sample.overlaps(range));
        self.last_write.take_if(|sample| sample.overlaps(range));
    }
}

impl OverwriteDetector {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the first samples, unless that has been done.
    pub(super) fn begin(&self, file: &File, size: u64, payload_offset: u64) {
        let mut known = self.known();
        if known.begun {
            return;
        }
        let is_luks = Sample::read(file, 0..LUKS_MAGIC.len() as u64)
            .is_some_and(|start| start.bytes == LUKS_MAGIC);
        let head = payload_offset..payload_offset.saturating_add(PAYLOAD_HEAD).min(size);
        let ranges = LUKS_IDENTITY.into_iter().filter(|_| is_luks).chain([head]);
        let samples = ranges.filter_map(|range| Sample::read(file, range)).collect();
        *known =
            Known { begun: true, payload_offset, size: Some(size), samples, ..Known::default() };
    }

    /// Runs `write`, which puts `data` at `offset`.
    pub(super) fn write(
        &self,
        offset: u64,
        data: &[u8],
        write: impl FnOnce() -> block::Result<()>,
    ) -> block::Result<()> {
        let range = offset..offset.saturating_add(data.len() as u64);
        let mut known = self.known();
        known.last_write.take_if(|sample| sample.overlaps(&range));
        if known.samples.iter().any(|sample| sample.overlaps(&range)) {
            // Under the lock, so that no look falls between the file's change and the sample's.
            write().inspect_err(|_| known.forget(&range))?;
            known.samples.iter_mut().for_each(|sample| sample.patch(offset, data));
        } else if offset < known.payload_offset {
            drop(known);
            write()?;
        } else {
            drop(known);
            write()?;
            let bytes = data[..data.len().min(LAST_WRITE)].to_vec();
            self.known().last_write = Some(Sample { offset, bytes });
        }
        Ok(())
    }

    /// Expects nothing more of `range`, which is about to be discarded.
    pub(super) fn forget(&self, range: Range<u64>) {
        self.known().forget(&range);
    }

    /// Expects this size from now on, or with `None` any size.
    pub(super) fn expect_size(&self, size: Option<u64>) {
        let mut known = self.known();
        known.size = size;
        if let Some(size) = size {
            known.forget(&(size..u64::MAX));
        }
    }

    /// Whether someone else has certainly changed the file.
    pub(super) fn sees_change(&self, file: &File) -> bool {
        let mut known = self.known();
        let (true, Some(size)) = (known.begun, known.size) else { return false };
        let Ok(now) = file.metadata() else { return false };
        let times = [now.mtime(), now.mtime_nsec(), now.ctime(), now.ctime_nsec()];
        let touched = std::mem::replace(&mut known.times, times) != times;
        let mut samples = known.samples.iter().chain(&known.last_write);
        now.len() != size || (touched && samples.any(|sample| sample.differs(file)))
    }
}
