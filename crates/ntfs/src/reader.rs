//! Runs the `ntfs` crate over a device.
//!
//! That crate finds a record through the first record of the table alone, and so misses those of a
//! table in many fragments. It is therefore shown a stand-in for that record, which puts the whole
//! table in one piece far past the end of the device.

use std::io::{self, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ntfs::{Ntfs, NtfsError};

use crate::block::BlockDevice;
use crate::stream::Stream;
use crate::{Defect, Error, Result, Structure};

const PAGE: u64 = 4096;
/// Where the table seems to begin, and how long it seems to be.
const WINDOW: u64 = 1 << 62;

/// The master file table.
#[derive(Default)]
pub(crate) struct Table {
    position: u64,
    stand_in: Vec<u8>,
    pub(crate) contents: Stream,
}

impl Table {
    /// Reaches the first record, which tells where the rest are.
    pub(crate) fn new(ntfs: &Ntfs) -> Self {
        const ATTRIBUTE: usize = 56;
        let (position, size) =
            (ntfs.mft_position().value().map_or(0, u64::from), ntfs.file_record_size());
        let clusters = (WINDOW / u64::from(ntfs.cluster_size())).to_le_bytes();
        let mut stand_in = vec![0; size as usize];
        let fields: [(usize, &[u8]); 11] = [
            // No update sequence, where the attribute begins, and the used and whole sizes.
            (0, b"FILE\x30\0\x01"),
            (20, &[ATTRIBUTE as u8]),
            (24, &size.to_le_bytes()),
            (28, &size.to_le_bytes()),
            // Non-resident data, where its runs are listed, and its size.
            (ATTRIBUTE, &[0x80, 0, 0, 0, 88, 0, 0, 0, 1]),
            (ATTRIBUTE + 32, &[64]),
            (ATTRIBUTE + 48, &WINDOW.to_le_bytes()),
            // One run, with its length and its start, and then no more attributes.
            (ATTRIBUTE + 64, &[0x88]),
            (ATTRIBUTE + 65, &clusters),
            (ATTRIBUTE + 73, &clusters),
            (ATTRIBUTE + 88, &[0xff; 4]),
        ];
        for (at, bytes) in fields {
            stand_in[at..][..bytes.len()].copy_from_slice(bytes);
        }
        Self { position, stand_in, contents: Stream::contiguous(position, size.into()) }
    }
}

pub(crate) struct Reader<'a> {
    pub(crate) device: &'a dyn BlockDevice,
    table: &'a Table,
    position: u64,
    /// The crate reads a few bytes at a time.
    page: Option<(u64, Vec<u8>)>,
    failure: Option<Error>,
}

/// Lets `?` take the crate's errors and ours alike.
pub(crate) struct Fault(Error);

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<NtfsError> for Fault {
    fn from(error: NtfsError) -> Self {
        Self(Structure::Inode.damaged(Defect::Malformed, error))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self(Structure::Inode.damaged(Defect::Malformed, error))
    }
}

pub(crate) fn bad_record<T>(defect: Defect, message: &str) -> Result<T, Fault> {
    Err(Fault(Structure::Inode.damaged(defect, message)))
}

/// The crate trusts the disk, so `record` checks whatever is known to make it panic. Any other
/// panic is caught, and fails one file instead of the mount.
pub(crate) fn guarded<T>(
    device: &dyn BlockDevice,
    table: &Table,
    work: impl FnOnce(&mut Reader<'_>) -> Result<T, Fault>,
) -> Result<T> {
    let mut reader = Reader { device, table, position: 0, page: None, failure: None };
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut reader)))
        .unwrap_or_else(|_| bad_record(Defect::Malformed, "a record made the NTFS parser panic"));
    outcome.map_err(|Fault(error)| reader.failure.unwrap_or(error))
}

impl Reader<'_> {
    /// It is short at the end of the device or the table.
    fn read_page(&self, start: u64) -> Result<Vec<u8>> {
        let mut page = vec![0; PAGE as usize];
        if let Some(inside) = start.checked_sub(WINDOW) {
            let count = self.table.contents.read(self.device, inside, &mut page)?;
            page.truncate(count);
        } else {
            page.truncate(self.device.size().saturating_sub(start).min(PAGE) as usize);
            self.device.read_at(start.min(self.device.size()), &mut page)?;
        }
        Ok(page)
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Table { position, stand_in, .. } = self.table;
        let mut bytes = &stand_in[..];
        if self.position != *position || buffer.len() != bytes.len() {
            let start = self.position - self.position % PAGE;
            let page = match self.page.take() {
                Some((at, page)) if at == start => page,
                _ => self.read_page(start).map_err(|error| {
                    self.failure = Some(error);
                    io::ErrorKind::Other
                })?,
            };
            let page = &self.page.insert((start, page)).1;
            bytes = page.get((self.position - start) as usize..).unwrap_or_default();
        }
        if bytes.is_empty() && !buffer.is_empty() {
            return Err(io::Error::other("it points past the end of the volume"));
        }
        let count = bytes.read(buffer)?;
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
