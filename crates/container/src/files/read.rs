use std::io::{self, Write};

use super::BUFFER;
use super::path::{Last, resolve, split};
use super::walk::{Node, Step, Walk, listed, read_names};
use crate::error::Inside;
use crate::fs::{self, FileKind, Filesystem, Metadata, NodeId};
use crate::{Container, Error, Result};

/// A name in a directory, with what it names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Any bytes, control characters too: [`escape`](crate::text::escape) it for a terminal.
    pub name: Vec<u8>,
    /// The node itself, even if it is a symbolic link.
    pub metadata: Metadata,
    /// Where it points, if it is a symbolic link.
    pub target: Option<Vec<u8>>,
}

/// A file that is pinned.
struct Held<'a> {
    fs: &'a dyn Filesystem,
    id: NodeId,
    size: u64,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        // A failed write stops the filesystem, so the next change reports it.
        let _ = self.fs.unpin(self.id, 1);
    }
}

impl Container {
    /// What `path` leads to, after symbolic links.
    ///
    /// # Errors
    /// [`Error::File`] if it leads nowhere or meets damage.
    pub fn metadata(&self, path: impl AsRef<[u8]>) -> Result<Metadata> {
        let path = path.as_ref();
        resolve(&**self.filesystem(), path, Last::Follow).inside(path)
    }

    /// What `path` names, which may be a symbolic link.
    ///
    /// # Errors
    /// [`Error::File`] if it names nothing or meets damage.
    pub fn entry(&self, path: impl AsRef<[u8]>) -> Result<Entry> {
        let path = path.as_ref();
        let name = split(path).map_or(&b"."[..], |(_, name)| name);
        let metadata = resolve(&**self.filesystem(), path, Last::Keep);
        metadata.and_then(|metadata| self.describe(name.to_vec(), metadata)).inside(path)
    }

    /// A directory's entries in byte order, without `.` and `..`. Anything else lists itself.
    ///
    /// # Errors
    /// [`Error::File`] if it names nothing or meets damage.
    pub fn list(&self, path: impl AsRef<[u8]>) -> Result<Vec<Entry>> {
        let (fs, path) = (&**self.filesystem(), path.as_ref());
        let directory = match self.metadata(path) {
            Ok(found) if found.kind == FileKind::Directory => found.id,
            _ => return Ok(vec![self.entry(path)?]),
        };
        let mut names = Vec::new();
        read_names(fs, directory, &mut names).inside(path)?;
        let prefix = path.strip_suffix(b"/").unwrap_or(path);
        let entries = names.into_iter().map(|(name, id)| {
            let full = [prefix, b"/", &name].concat();
            listed(fs, directory, &name, id)
                .and_then(|metadata| self.describe(name, metadata))
                .inside(&full)
        });
        entries.collect()
    }

    /// As [`list`](Self::list), with everything below too. Each directory comes just before its
    /// contents, whose names are paths from `path`. No symbolic link below `path` is followed.
    ///
    /// # Errors
    /// [`Error::File`] if it names nothing or meets damage.
    pub fn list_all(&self, path: impl AsRef<[u8]>) -> Result<Vec<Entry>> {
        let (fs, path) = (&**self.filesystem(), path.as_ref());
        let top = match self.metadata(path) {
            Ok(metadata) if metadata.kind == FileKind::Directory => {
                Node { parent: fs.root(), name: Vec::new(), metadata }
            }
            _ => return self.list(path),
        };
        let (mut walk, mut entries) = (Walk::new(fs, top, path).only_listing(), Vec::new());
        let prefix = walk.path().len() + 1;
        while let Some(step) = walk.next() {
            if let Step::Enter(node) | Step::Leaf(node) = step?
                && let Some(name) = walk.path().get(prefix..)
            {
                entries.push(self.describe(name.to_vec(), node.metadata).inside(walk.path())?);
            }
        }
        Ok(entries)
    }

    fn describe(&self, name: Vec<u8>, metadata: Metadata) -> fs::Result<Entry> {
        let is_link = metadata.kind == FileKind::Symlink;
        let target = is_link.then(|| self.filesystem().read_link(metadata.id)).transpose()?;
        Ok(Entry { name, metadata, target })
    }

    /// A file's whole contents.
    ///
    /// # Errors
    /// [`Error::File`] if it is no regular file or meets damage; or too little memory to hold it.
    pub fn read(&self, path: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        let path = path.as_ref();
        let file = self.hold(path)?;
        let size = usize::try_from(file.size).unwrap_or(usize::MAX);
        let mut contents = Vec::new();
        contents
            .try_reserve_exact(size)
            .map_err(|cause| Error::Stream(io::Error::new(io::ErrorKind::OutOfMemory, cause)))?;
        contents.resize(size, 0);
        let count = self.filesystem().read(file.id, 0, &mut contents).inside(path)?;
        contents.truncate(count);
        Ok(contents)
    }

    /// Reads from `offset` of a file. The count is short only at its end.
    ///
    /// # Errors
    /// [`Error::File`] if it is no regular file or meets damage.
    pub fn read_at(&self, path: impl AsRef<[u8]>, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let path = path.as_ref();
        let file = self.hold(path)?;
        self.filesystem().read(file.id, offset, buffer).inside(path)
    }

    /// Streams a file's contents to `output`, and gives their length.
    ///
    /// # Errors
    /// [`Error::File`] if it is no regular file or meets damage, or [`Error::Stream`].
    pub fn read_to(&self, path: impl AsRef<[u8]>, mut output: impl Write) -> Result<u64> {
        let path = path.as_ref();
        let file = self.hold(path)?;
        let mut buffer = vec![0; file.size.clamp(1, BUFFER as u64) as usize];
        let mut offset = 0;
        loop {
            let count = self.filesystem().read(file.id, offset, &mut buffer).inside(path)?;
            if count == 0 {
                output.flush().map_err(Error::Stream)?;
                return self.verify_up_to_date().map(|()| offset);
            }
            output.write_all(&buffer[..count]).map_err(Error::Stream)?;
            offset += count as u64;
        }
    }

    /// Finds a file, and keeps its number from going to another while a thread replaces it.
    fn hold(&self, path: &[u8]) -> Result<Held<'_>> {
        let (fs, mut id) = (&**self.filesystem(), self.regular_file(path)?.id);
        loop {
            fs.pin(id);
            let mut held = Held { fs, id, size: 0 };
            // Only a second look shows that the pin came in time.
            let found = self.regular_file(path)?;
            if found.id == id {
                held.size = found.size;
                return Ok(held);
            }
            id = found.id;
        }
    }

    fn regular_file(&self, path: &[u8]) -> Result<Metadata> {
        let found = self.metadata(path)?;
        match found.kind {
            FileKind::File => Ok(found),
            FileKind::Directory => Err(fs::Error::IsDirectory).inside(path),
            _ => Err(fs::Error::NotPermitted("not a regular file")).inside(path),
        }
    }
}
