use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};

use super::path::{make_directories, make_parent};
use super::{BUFFER, CopyOptions};
use crate::error::Inside;
use crate::fs::{self, FileKind, Filesystem, Metadata, NewNode, NodeId, RenameMode, XattrMode};
use crate::stream::read_fully;
use crate::{Container, Result};

impl Container {
    /// Makes or replaces a file, and any missing parents. Readers, and a crash, see the old
    /// contents or the new. [`sync`](Self::sync) or [`close`](Self::close) makes it durable.
    ///
    /// A replaced file's owner, mode and extended attributes are kept. A new one has its
    /// directory's owner. A symbolic link at `path` is replaced, not followed.
    ///
    /// # Errors
    /// [`File`](crate::Error::File), as for lack of space. The old file is then as it was.
    pub fn write(&self, path: impl AsRef<[u8]>, mut data: &[u8]) -> Result<()> {
        self.write_from(path, &mut data, &CopyOptions::new().with_overwrite(true)).map(drop)
    }

    /// As [`write`](Self::write), from all of `input`. Gives the length.
    ///
    /// # Errors
    /// As `write`; a file in the way, unless `options` overwrite; or
    /// [`Stream`](crate::Error::Stream).
    pub fn write_from(
        &self,
        path: impl AsRef<[u8]>,
        input: &mut dyn Read,
        options: &CopyOptions,
    ) -> Result<u64> {
        let (fs, path) = (&**self.filesystem(), path.as_ref());
        if path.ends_with(b"/") {
            return Err(fs::Error::IsDirectory).inside(path);
        }
        let (parent, name) = make_parent(fs, path, options.owner).inside(path)?;
        let place = Place::claim(fs, parent.id, name, options.overwrite).inside(path)?;
        let old = place.old.as_ref().filter(|old| old.kind == FileKind::File);
        let model = old.unwrap_or(&parent);
        let (uid, gid) = options.owner.unwrap_or((model.uid, model.gid));
        let node =
            NewNode::file().with_owner(uid, gid).with_mode(old.map_or(0o644, |old| old.mode));

        place.file(&node, path, |id| {
            if let Some(old) = old {
                copy_xattrs(fs, old.id, id).inside(path)?;
            }
            let (mut buffer, mut length) = (vec![0; BUFFER], 0);
            loop {
                let count = read_fully(input, &mut buffer).map_err(crate::Error::Stream)?;
                write_all(fs, id, length, &buffer[..count]).inside(path)?;
                length += count as u64;
                if count < buffer.len() {
                    return Ok(length);
                }
            }
        })
    }

    /// Makes a directory and any missing parents, each with its parent's owner.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if something else is in the way, or for lack of space.
    pub fn create_dir_all(&self, path: impl AsRef<[u8]>) -> Result<()> {
        let path = path.as_ref();
        make_directories(&**self.filesystem(), path, None).map(drop).inside(path)
    }
}

fn copy_xattrs(fs: &dyn Filesystem, from: NodeId, to: NodeId) -> fs::Result<()> {
    let names = fs.xattr_names(from)?;
    // Linux drops a program's capabilities when its contents change.
    let mut kept = names.iter().filter(|name| *name != b"security.capability");
    kept.try_for_each(|name| fs.set_xattr(to, name, &fs.xattr(from, name)?, XattrMode::Any))
}

pub(crate) fn write_all(
    fs: &dyn Filesystem,
    id: NodeId,
    mut offset: u64,
    mut data: &[u8],
) -> fs::Result<()> {
    while !data.is_empty() {
        let count = fs.write(id, offset, data)?;
        if count == 0 {
            return Err(fs::Error::NoSpace);
        }
        offset += count as u64;
        data = &data[count..];
    }
    Ok(())
}

/// A name that is to be given to something other than a directory, in one step.
pub(crate) struct Place<'a> {
    fs: &'a dyn Filesystem,
    directory: NodeId,
    name: &'a [u8],
    /// What has the name now.
    old: Option<Metadata>,
}

impl<'a> Place<'a> {
    /// Refuses a name that cannot be had, before any work is spent on it.
    pub(crate) fn claim(
        fs: &'a dyn Filesystem,
        directory: NodeId,
        name: &'a [u8],
        overwrite: bool,
    ) -> fs::Result<Self> {
        let old = match fs.lookup(directory, name) {
            Ok(old) if old.kind == FileKind::Directory => return Err(fs::Error::IsDirectory),
            Ok(_) if !overwrite => return Err(fs::Error::Exists),
            Ok(old) => Some(old),
            Err(fs::Error::NotFound) => None,
            Err(error) => return Err(error),
        };
        Ok(Self { fs, directory, name, old })
    }

    /// Makes a file that gets its name only once `fill` has succeeded.
    pub(crate) fn file<T>(
        &self,
        node: &NewNode<'_>,
        path: &[u8],
        fill: impl FnOnce(NodeId) -> Result<T>,
    ) -> Result<T> {
        let id = self.fs.create_unlinked(self.directory, node).inside(path)?.id;
        let outcome = fill(id).and_then(|value| self.link(id).map(|()| value).inside(path));
        let released = self.fs.unpin(id, 1).inside(path);
        outcome.and_then(|value| released.map(|()| value))
    }

    pub(crate) fn link(&self, id: NodeId) -> fs::Result<()> {
        // A rename between two names of one node would leave both.
        if self.old.as_ref().is_some_and(|old| old.id == id) {
            return Ok(());
        }
        self.take(|name| self.fs.link(id, self.directory, name)).map(drop)
    }

    pub(crate) fn node(&self, node: &NewNode<'_>) -> fs::Result<NodeId> {
        self.take(|name| self.fs.create(self.directory, name, node))
    }

    fn take(&self, make: impl Fn(&[u8]) -> fs::Result<Metadata>) -> fs::Result<NodeId> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        if self.old.is_none() {
            return Ok(make(self.name)?.id);
        }
        let (spare, made) = loop {
            let spare = format!(".sectorlock-{}", SERIAL.fetch_add(1, Ordering::Relaxed));
            match make(spare.as_bytes()) {
                Err(fs::Error::Exists) => {}
                made => break (spare.into_bytes(), made?),
            }
        };
        let Self { fs, directory, name, .. } = *self;
        fs.rename(directory, &spare, directory, name, RenameMode::Replace)
            .inspect_err(|_| drop(fs.unlink(directory, &spare)))?;
        Ok(made.id)
    }
}
