//! An open file.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Weak};

use super::path::{Last, make_parent, resolve};
use super::{AsPath, CopyOptions};
use crate::error::Inside;
use crate::fs::{self, Changes, FileKind, Filesystem, Metadata, NewNode, NodeId};
use crate::{Container, Result};

/// A file in a container, to read, write and seek in as a [`std::fs::File`].
///
/// It keeps its file through a rename or a removal. It has no buffer, so what it writes is seen at
/// once, and is durable after the container's next commit or [`sync_all`](Self::sync_all).
///
/// It does not keep the container open. Once that is closed or dropped, every call fails.
pub struct File {
    filesystem: Weak<dyn Filesystem>,
    id: NodeId,
    position: u64,
    /// What it was opened as, for errors.
    path: Vec<u8>,
}

impl Container {
    /// Opens a file at its start, after symbolic links. It can be written too, unless the container
    /// is read-only.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if it is no regular file or meets damage.
    pub fn open_file(&self, path: impl AsPath) -> Result<File> {
        let path = path.path_bytes();
        Ok(self.pin_file(path, Last::Follow).inside(path)?.0)
    }

    /// Opens a file and empties it, as [`std::fs::File::create`] does. A file that is missing is
    /// made, with any missing parents, and has its directory's owner.
    ///
    /// A crash may leave part of what is then written. [`write_from`](Self::write_from) replaces a
    /// file in one step.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if anything but a regular file is in the way, or for lack of space.
    pub fn create_file(&self, path: impl AsPath) -> Result<File> {
        let (fs, path, options) = (self.changeable()?, path.path_bytes(), CopyOptions::new());
        if path.ends_with(b"/") {
            return Err(fs::Error::IsDirectory).inside(path);
        }
        loop {
            let (parent, name) = make_parent(fs, path, &options).inside(path)?;
            let node = NewNode::file().with_owner(parent.uid, parent.gid);
            match self.pin_file(path, Last::Follow) {
                Ok((file, _)) => return file.set_len(0).map(|()| file),
                // It is missing, unless a symbolic link leads nowhere.
                Err(fs::Error::NotFound)
                    if !fs.lookup(parent.id, name).is_ok_and(|found| found.is_symlink()) => {}
                Err(error) => return Err(error).inside(path),
            }
            // Pinned before it has a name, so that no removal can come between.
            let id = fs.create_unlinked(parent.id, &node).inside(path)?.id;
            let file = self.adopt_pin(id, path);
            match fs.link(id, parent.id, name) {
                // Another thread has made it.
                Err(fs::Error::Exists) => {}
                linked => return linked.map(|_| file).inside(path),
            }
        }
    }

    /// Finds a file, and keeps its number from going to another while a thread replaces it.
    pub(super) fn pin_file(&self, path: &[u8], last: Last) -> fs::Result<(File, Metadata)> {
        let fs = &**self.filesystem();
        let find = || match resolve(fs, path, last)? {
            found if found.kind == FileKind::File => Ok(found),
            found if found.kind == FileKind::Directory => Err(fs::Error::IsDirectory),
            _ => Err(fs::Error::NotPermitted("not a regular file")),
        };
        let mut id = find()?.id;
        loop {
            fs.pin(id);
            let file = self.adopt_pin(id, path);
            // Only a second look shows that the pin came in time.
            let found = find()?;
            if found.id == id {
                return Ok((file, found));
            }
            id = found.id;
        }
    }

    fn adopt_pin(&self, id: NodeId, path: &[u8]) -> File {
        File { filesystem: Arc::downgrade(self.filesystem()), id, position: 0, path: path.to_vec() }
    }
}

impl File {
    pub(super) fn id(&self) -> NodeId {
        self.id
    }

    fn with<T>(&self, work: impl FnOnce(&dyn Filesystem) -> fs::Result<T>) -> Result<T> {
        let closed = fs::Error::InvalidArgument("its container has been closed");
        self.filesystem.upgrade().ok_or(closed).and_then(|fs| work(&*fs)).inside(&self.path)
    }

    /// What `stat` shows of it.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) for damage or a closed container.
    pub fn metadata(&self) -> Result<Metadata> {
        self.with(|fs| fs.metadata(self.id))
    }

    /// Cuts it, or extends it with zeros. The position stays.
    ///
    /// # Errors
    /// [`File`](crate::Error::File), as for a read-only container.
    pub fn set_len(&self, size: u64) -> Result<()> {
        self.with(|fs| fs.change(self.id, &Changes::new().with_size(size)).map(drop))
    }

    /// Makes it durable, with every other change to the container so far.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) for failed I/O, now or earlier.
    pub fn sync_all(&self) -> Result<()> {
        self.with(|fs| fs.sync())
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.with(|fs| fs.read(self.id, self.position, buffer))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Write for File {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let count = self.with(|fs| match fs.write(self.id, self.position, data)? {
            0 if !data.is_empty() => Err(fs::Error::NoSpace),
            count => Ok(count),
        })?;
        self.position += count as u64;
        Ok(count)
    }

    /// Does nothing, as for [`std::fs::File`]: see [`sync_all`](Self::sync_all).
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.with(|fs| {
            let position = match to {
                SeekFrom::Start(position) => Some(position),
                SeekFrom::Current(step) => self.position.checked_add_signed(step),
                SeekFrom::End(step) => fs.metadata(self.id)?.size.checked_add_signed(step),
            };
            (position.filter(|&position| i64::try_from(position).is_ok()))
                .ok_or(fs::Error::InvalidArgument("the position would be negative or too large"))
        })?;
        Ok(self.position)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // A failed write stops the filesystem, so the next change reports it.
        let _ = self.with(|fs| fs.unpin(self.id, 1));
    }
}

impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("File"))
            .field("path", &crate::text::escape(&self.path))
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
