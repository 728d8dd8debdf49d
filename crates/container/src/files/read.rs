use std::io::{self, Write};

use super::path::{Last, resolve};
use super::{AsPath, BUFFER};
use crate::error::Inside;
use crate::fs::{self, Metadata};
use crate::{Container, Error, Result};

impl Container {
    /// What `path` leads to, after symbolic links.
    ///
    /// # Errors
    /// [`Error::File`] if it leads nowhere or meets damage.
    pub fn metadata(&self, path: impl AsPath) -> Result<Metadata> {
        let path = path.path_bytes();
        resolve(&**self.filesystem(), path, Last::Follow).inside(path)
    }

    /// Whether `path` leads to anything, after symbolic links, as [`std::fs::exists`] tells.
    ///
    /// # Errors
    /// [`Error::File`] if that cannot be told, as for damage, or a file in place of a directory.
    pub fn exists(&self, path: impl AsPath) -> Result<bool> {
        let path = path.path_bytes();
        match resolve(&**self.filesystem(), path, Last::Follow) {
            Err(fs::Error::NotFound) => Ok(false),
            found => found.map(|_| true).inside(path),
        }
    }

    /// A file's whole contents, as text.
    ///
    /// # Errors
    /// As [`read`](Self::read), or an [`Error::Stream`] of invalid data if it is not UTF-8.
    pub fn read_to_string(&self, path: impl AsPath) -> Result<String> {
        let path = path.path_bytes();
        String::from_utf8(self.read(path)?).map_err(|_| {
            let cause = format!("{} is not UTF-8", crate::text::escape(path));
            Error::Stream(io::Error::new(io::ErrorKind::InvalidData, cause))
        })
    }

    /// A file's whole contents.
    ///
    /// # Errors
    /// [`Error::File`] if it is no regular file or meets damage; or too little memory to hold it.
    pub fn read(&self, path: impl AsPath) -> Result<Vec<u8>> {
        let path = path.path_bytes();
        let (file, found) = self.pin_file(path, Last::Follow).inside(path)?;
        let size = usize::try_from(found.size).unwrap_or(usize::MAX);
        let mut contents = Vec::new();
        contents
            .try_reserve_exact(size)
            .map_err(|cause| Error::Stream(io::Error::new(io::ErrorKind::OutOfMemory, cause)))?;
        contents.resize(size, 0);
        let count = self.filesystem().read(file.id(), 0, &mut contents).inside(path)?;
        contents.truncate(count);
        Ok(contents)
    }

    /// Reads from `offset` of a file. The count is short only at its end.
    ///
    /// # Errors
    /// [`Error::File`] if it is no regular file or meets damage.
    pub fn read_at(&self, path: impl AsPath, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let path = path.path_bytes();
        let (file, _) = self.pin_file(path, Last::Follow).inside(path)?;
        self.filesystem().read(file.id(), offset, buffer).inside(path)
    }

    /// Streams a file's contents to `output`, and gives their length.
    ///
    /// # Errors
    /// [`Error::File`] if it is no regular file or meets damage, or [`Error::Stream`].
    pub fn read_to(&self, path: impl AsPath, mut output: impl Write) -> Result<u64> {
        let path = path.path_bytes();
        let (file, found) = self.pin_file(path, Last::Follow).inside(path)?;
        let mut buffer = vec![0; found.size.clamp(1, BUFFER as u64) as usize];
        let mut offset = 0;
        loop {
            let count = self.filesystem().read(file.id(), offset, &mut buffer).inside(path)?;
            if count == 0 {
                output.flush().map_err(Error::Stream)?;
                return self.verify_up_to_date().map(|()| offset);
            }
            output.write_all(&buffer[..count]).map_err(Error::Stream)?;
            offset += count as u64;
        }
    }
}
