use std::io::{self, Read, Seek, SeekFrom};

use parking_lot::Mutex;

use crate::{BlockDevice, Error, Operation, Result, check_read};

/// A read-only device over anything that reads and seeks, such as a disk image in another format.
/// Its sector size is 1, and it serves one request at a time.
///
/// ```
/// use std::io::Cursor;
///
/// use sectorlock_block::{BlockDevice, ReaderDevice};
///
/// let device = ReaderDevice::new(Cursor::new(b"any stream"))?;
/// let mut word = [0; 6];
/// device.read_at(4, &mut word)?;
/// assert_eq!(&word, b"stream");
/// assert!(device.read_at(5, &mut word).is_err() && device.write_at(0, &word).is_err());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct ReaderDevice<R> {
    reader: Mutex<R>,
    size: u64,
}

impl<R: Read + Seek + Send> ReaderDevice<R> {
    /// All of `reader`, wherever it stands now.
    ///
    /// # Errors
    /// If it cannot seek to its end.
    pub fn new(mut reader: R) -> io::Result<Self> {
        Ok(Self { size: reader.seek(SeekFrom::End(0))?, reader: Mutex::new(reader) })
    }

    /// Gives the reader back.
    pub fn into_inner(self) -> R {
        self.reader.into_inner()
    }
}

impl<R: Read + Seek + Send> BlockDevice for ReaderDevice<R> {
    fn size(&self) -> u64 {
        self.size
    }

    fn sector_size(&self) -> usize {
        1
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        let mut reader = self.reader.lock();
        let read = reader.seek(SeekFrom::Start(offset)).and_then(|_| reader.read_exact(buffer));
        read.map_err(|cause| Error::io(Operation::Read, offset, cause))
    }

    fn write_at(&self, _offset: u64, _data: &[u8]) -> Result<()> {
        Err(Error::ReadOnly)
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }
}
