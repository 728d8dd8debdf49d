use std::io::Read;

use super::path::{Last, make_directories, make_parent, resolve};
use super::place::Place;
use super::{BUFFER, CopyOptions};
use crate::error::Inside;
use crate::fs::{self, FileKind, Filesystem, NewNode, NodeId, RenameMode, XattrMode};
use crate::stream::read_fully;
use crate::text::split;
use crate::{AsPath, Container, Result};

impl Container {
    /// Makes or replaces a file, and any missing parents. Readers, and a crash, see the old
    /// contents or the new. Of two threads that write one path, the later one wins.
    ///
    /// A replaced file's owner, mode and extended attributes are kept. A new one has its
    /// directory's owner. A symbolic link at `path` is replaced, not followed.
    ///
    /// # Errors
    /// [`File`](crate::Error::File), as for lack of space. The old file is then as it was.
    pub fn write(&self, path: impl AsPath, data: impl AsRef<[u8]>) -> Result<()> {
        let options = CopyOptions::new().with_overwrite(true);
        self.write_file(path.path_bytes(), &mut data.as_ref(), &options, true).map(drop)
    }

    /// As [`write`](Self::write), from all of `input`. Gives the length.
    ///
    /// # Errors
    /// As `write`; a file in the way, unless `options` overwrite; [`Stream`](crate::Error::Stream);
    /// or empty input in place of a file that is not, since that is what a failed feeder gives.
    pub fn write_from(
        &self,
        path: impl AsPath,
        mut input: impl Read,
        options: &CopyOptions,
    ) -> Result<u64> {
        self.write_file(path.path_bytes(), &mut input, options, false)
    }

    fn write_file(
        &self,
        path: &[u8],
        input: &mut dyn Read,
        options: &CopyOptions,
        may_empty: bool,
    ) -> Result<u64> {
        let fs = self.changeable()?;
        if path.ends_with(b"/") {
            return Err(fs::Error::IsDirectory).inside(path);
        }
        let (parent, name) = make_parent(fs, path, options).inside(path)?;
        let place = Place::claim(fs, parent.id, name, options.overwrite).inside(path)?;
        // Pinned, since another thread may replace it before its attributes are copied.
        let pinned = match place.old.as_ref().map(|_| self.pin_file(path, Last::Keep)) {
            // It is gone, or is no regular file.
            Some(Err(fs::Error::NotFound | fs::Error::NotPermitted(_))) => None,
            pinned => pinned.transpose().inside(path)?,
        };
        let old = pinned.as_ref().map(|(_, old)| old);
        let model = old.unwrap_or(&parent);
        let (uid, gid) = options.owner.unwrap_or((model.uid, model.gid));
        let node = NewNode::file()
            .with_owner(uid, gid)
            .with_mode(old.map_or(options.masked(0o666), |old| old.mode));

        place.file(&node, path, |id| {
            if let Some(old) = old {
                copy_xattrs(fs, old.id, id).inside(path)?;
            }
            let (mut buffer, mut length) = (vec![0; BUFFER], 0);
            loop {
                let count = read_fully(input, &mut buffer).map_err(crate::Error::Stream)?;
                let would_lose = place.old.as_ref().is_some_and(|old| old.size > 0);
                if length == 0 && count == 0 && would_lose && !may_empty {
                    return Err(crate::Error::invalid(format!(
                        "the input is empty, so {} is kept as it was",
                        crate::text::escape(path)
                    )));
                }
                write_all(fs, id, length, &buffer[..count]).inside(path)?;
                length += count as u64;
                if count < buffer.len() {
                    return Ok(length);
                }
            }
        })
    }

    /// Moves anything to `to`, in a directory that exists. What has that name is replaced in one
    /// step, as `rename(2)` does.
    ///
    /// # Errors
    /// [`File`](crate::Error::File), as `rename(2)` fails.
    pub fn rename(&self, from: impl AsPath, to: impl AsPath) -> Result<()> {
        let (fs, from, to) = (self.changeable()?, from.path_bytes(), to.path_bytes());
        let (from_dir, from_name) = locate(fs, from).inside(from)?;
        let moved = fs.lookup(from_dir, from_name).inside(from)?;
        if moved.kind != FileKind::Directory && (from.ends_with(b"/") || to.ends_with(b"/")) {
            return Err(fs::Error::NotDirectory).inside(from);
        }
        let (to_dir, to_name) = locate(fs, to).inside(to)?;
        fs.rename(from_dir, from_name, to_dir, to_name, RenameMode::Replace).inside(to)
    }

    /// Makes a directory and any missing parents, each with its parent's owner.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if something else is in the way, or for lack of space.
    pub fn create_dir_all(&self, path: impl AsPath) -> Result<()> {
        let path = path.path_bytes();
        make_directories(self.changeable()?, path, &CopyOptions::new()).map(drop).inside(path)
    }
}

/// The directory that holds the last name of `path`, and that name.
fn locate<'a>(fs: &dyn Filesystem, path: &'a [u8]) -> fs::Result<(NodeId, &'a [u8])> {
    let (parent, name) = split(path)
        .ok_or(fs::Error::InvalidArgument("\"/\", \".\" and \"..\" cannot be moved or replaced"))?;
    Ok((resolve(fs, parent, Last::Follow)?.id, name))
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
