//! Runs the `ntfs` crate over a device. That crate trusts the disk: on damage it can follow a loop
//! for ever or index out of bounds. So each step gets a budget of bytes, and a panic is caught.

use std::io::{self, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ntfs::NtfsError;

use crate::block::{self, BlockDevice};
use crate::fs::{Error, Result};

const PAGE: u64 = 4096;
/// Enough for every record of the most fragmented file that Windows can make.
const BUDGET: u64 = 64 << 20;

pub(super) struct Reader<'a> {
    device: &'a dyn BlockDevice,
    position: u64,
    /// The crate reads a few bytes at a time.
    page: Option<(u64, Vec<u8>)>,
    budget: u64,
    failure: Option<block::Error>,
}

/// Lets `?` take the crate's errors and ours alike.
pub(super) struct Fault(Error);

impl From<NtfsError> for Fault {
    fn from(error: NtfsError) -> Self {
        Self(Error::Corrupt(error.to_string()))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self(Error::Corrupt(error.to_string()))
    }
}

pub(super) fn corrupt<T>(what: impl Into<String>) -> Result<T, Fault> {
    Err(Fault(Error::Corrupt(what.into())))
}

pub(super) fn guarded<T>(
    device: &dyn BlockDevice,
    work: impl FnOnce(&mut Reader<'_>) -> Result<T, Fault>,
) -> Result<T> {
    let mut reader = Reader { device, position: 0, page: None, budget: BUDGET, failure: None };
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut reader)))
        .unwrap_or_else(|_| corrupt("an NTFS record is malformed"));
    outcome.map_err(|Fault(error)| reader.failure.map_or(error, Error::Device))
}

impl Reader<'_> {
    /// Starts the next step of a long task.
    pub(super) fn renew(&mut self) {
        self.budget = BUDGET;
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.position - self.position % PAGE;
        if self.position >= self.device.size() {
            return Err(io::Error::other("it points past the end of the volume"));
        }
        self.budget = (self.budget.checked_sub(buffer.len().max(16) as u64))
            .ok_or_else(|| io::Error::other("its records loop"))?;
        let page = match self.page.take() {
            Some((at, page)) if at == start => page,
            _ => {
                let mut page = vec![0; PAGE.min(self.device.size() - start) as usize];
                if let Err(error) = self.device.read_at(start, &mut page) {
                    self.failure = Some(error);
                    return Err(io::ErrorKind::Other.into());
                }
                page
            }
        };
        let count = (&page[(self.position - start) as usize..]).read(buffer)?;
        self.page = Some((start, page));
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.device.size().checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
