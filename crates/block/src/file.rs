use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::OFlags;

use crate::{BlockDevice, Error, Operation, Result, check_read, check_write, direct};

/// A regular file or a block device node. Its sector size is 1, so any request is aligned, unless
/// the file was opened with `O_DIRECT`.
///
/// ```
/// use sectorlock_block::{BlockDevice, FileDevice};
///
/// # let file = tempfile::NamedTempFile::new()?;
/// # let path = file.path();
/// std::fs::write(path, [0; 4096])?;
/// FileDevice::open(path)?.write_at(100, b"any offset")?;
/// assert!(FileDevice::open_read_only(path)?.write_at(100, b"refused").is_err());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct FileDevice {
    file: File,
    size: AtomicU64,
    read_only: bool,
    /// The sector size for direct I/O.
    direct: Option<usize>,
}

impl FileDevice {
    /// Opens a file that exists, for reading and writing. It takes no lock.
    ///
    /// # Errors
    /// The system's refusal, or as [`new`](Self::new).
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::new(File::options().read(true).write(true).open(path)?)
    }

    /// As [`open`](Self::open), for reading alone.
    ///
    /// # Errors
    /// As `open`.
    pub fn open_read_only(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::new(File::open(path)?)
    }

    /// Wraps an open file. The device is read-only if the file was opened so.
    ///
    /// # Errors
    /// If the file has no size to seek to, as a pipe has none; or was opened for appending, which
    /// would send every write to its end.
    pub fn new(mut file: File) -> io::Result<Self> {
        let flags = rustix::fs::fcntl_getfl(&file)?;
        if flags.contains(OFlags::APPEND) {
            let why = "a file that is open for appending cannot be a block device";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        }
        // Seeking also measures device nodes, whose metadata says zero.
        let size = AtomicU64::new(file.seek(SeekFrom::End(0))?);
        let read_only = flags & OFlags::RWMODE == OFlags::RDONLY;
        Ok(Self { direct: direct::sector_size(&file)?, file, size, read_only })
    }

    /// The file, to lock or inspect.
    pub fn file(&self) -> &File {
        &self.file
    }
}

impl BlockDevice for FileDevice {
    fn size(&self) -> u64 {
        self.size.load(Ordering::Acquire)
    }

    fn sector_size(&self) -> usize {
        self.direct.unwrap_or(1)
    }

    fn is_read_only(&self) -> bool {
        self.read_only
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        match self.direct {
            Some(_) => direct::read(&self.file, offset, buffer),
            None => self.file.read_exact_at(buffer, offset),
        }
        .map_err(|e| Error::io(Operation::Read, offset, e))
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        check_write(self, offset, data.len() as u64)?;
        match self.direct {
            Some(_) => direct::write(&self.file, offset, data),
            None => self.file.write_all_at(data, offset),
        }
        .map_err(|e| Error::io(Operation::Write, offset, e))
    }

    fn flush(&self) -> Result<()> {
        if self.read_only {
            return Ok(());
        }
        self.file.sync_data().map_err(|e| Error::io(Operation::Flush, 0, e))
    }

    fn resize(&self, size: u64) -> Result<()> {
        check_write(self, 0, 0)?;
        if self.file.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Error::Unsupported(Operation::Resize));
        }
        self.file.set_len(size).map_err(|e| Error::io(Operation::Resize, size, e))?;
        self.size.store(size, Ordering::Release);
        Ok(())
    }

    #[cfg(target_os = "linux")]
    fn discard(&self, offset: u64, length: u64) -> Result<()> {
        use rustix::fs::FallocateFlags as Flags;

        check_write(self, offset, length)?;
        if length == 0 {
            return Ok(());
        }
        match rustix::fs::fallocate(
            &self.file,
            Flags::PUNCH_HOLE | Flags::KEEP_SIZE,
            offset,
            length,
        ) {
            Err(rustix::io::Errno::OPNOTSUPP) => Err(Error::Unsupported(Operation::Discard)),
            other => other.map_err(|e| Error::io(Operation::Discard, offset, e)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_open_for_appending_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let appending = File::options().read(true).append(true).open(file.path()).unwrap();
        assert!(FileDevice::new(appending).unwrap_err().to_string().contains("appending"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_file_open_for_direct_io_takes_memory_at_any_address() {
        use std::os::unix::fs::OpenOptionsExt;

        // Beside the build, since a temporary folder may be in memory.
        let folder = std::env::current_exe().unwrap().with_file_name("");
        let file = tempfile::NamedTempFile::new_in(folder).unwrap();
        file.as_file().set_len(4 << 20).unwrap();
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlags::DIRECT.bits() as i32);
        let device = crate::Unaligned::new(FileDevice::new(options.open(&file).unwrap()).unwrap());
        let data = Vec::from_iter((0..3_000_001).map(|index| (index % 251) as u8));
        device.write_at(1000, &data[1..]).unwrap();
        assert!(std::fs::read(&file).unwrap()[1000..].starts_with(&data[1..]));
        let mut read = vec![0; data.len()];
        device.read_at(1000, &mut read[1..]).unwrap();
        assert!(read == data);
    }

    #[test]
    fn a_device_node_cannot_be_resized() {
        let resized = FileDevice::open("/dev/null").unwrap().resize(512);
        assert!(matches!(resized, Err(Error::Unsupported(Operation::Resize))), "{resized:?}");
    }
}
