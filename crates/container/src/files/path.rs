//! Turns paths into nodes. Links resolve as if the container were the whole world.

use super::CopyOptions;
use crate::fs::{Error, FileKind, Filesystem, Metadata, NewNode, Result};
use crate::text::split;

/// Linux's limit on the links in one path.
const MAX_LINKS: usize = 40;

/// What to do when the last name of a path is a symbolic link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Last {
    Follow,
    Keep,
}

fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}

pub(crate) fn resolve(fs: &dyn Filesystem, path: &[u8], last: Last) -> Result<Metadata> {
    resolve_from(fs, fs.metadata(fs.root())?, path, last)
}

fn resolve_from(fs: &dyn Filesystem, start: Metadata, path: &[u8], last: Last) -> Result<Metadata> {
    let mut pending = Vec::new();
    push(&mut pending, path);
    let (mut current, mut links) = (start, 0);
    while let Some(name) = pending.pop() {
        if current.kind != FileKind::Directory {
            return Err(Error::NotDirectory);
        }
        if name == b"." || (name == b".." && current.id == fs.root()) {
            continue;
        }
        let found = fs.lookup(current.id, &name)?;
        if found.kind != FileKind::Symlink || (pending.is_empty() && last == Last::Keep) {
            current = found;
            continue;
        }
        links += 1;
        if links > MAX_LINKS {
            return Err(Error::NotPermitted("more than 40 levels of symbolic links"));
        }
        let target = fs.read_link(found.id)?;
        if target.starts_with(b"/") {
            current = fs.metadata(fs.root())?;
        }
        push(&mut pending, &target);
    }
    Ok(current)
}

/// Stacks a path's names, first on top. A final slash asks for a directory, as `/.` does.
fn push(pending: &mut Vec<Vec<u8>>, path: &[u8]) {
    if path.ends_with(b"/") {
        pending.push(b".".to_vec());
    }
    pending.extend(names(path).rev().map(<[u8]>::to_vec));
}

/// Resolves a directory, making what is missing. Each new one has the owner in `options`, or else
/// its parent's.
pub(crate) fn make_directories(
    fs: &dyn Filesystem,
    path: &[u8],
    options: &CopyOptions,
) -> Result<Metadata> {
    let mut current = fs.metadata(fs.root())?;
    for name in names(path) {
        let find = || resolve_from(fs, current.clone(), name, Last::Follow);
        let (uid, gid) = options.owner.unwrap_or((current.uid, current.gid));
        let node = NewNode::directory().with_owner(uid, gid).with_mode(options.masked(0o777));
        current = match find() {
            Err(Error::NotFound) => match fs.create(current.id, name, &node) {
                // Another thread made it, or it is a link to nothing.
                Err(Error::Exists) => find()?,
                made => made?,
            },
            found => found?,
        };
    }
    if current.kind == FileKind::Directory { Ok(current) } else { Err(Error::NotDirectory) }
}

/// The directory that is to hold `path`, made if it is missing, and the name in it.
pub(crate) fn make_parent<'a>(
    fs: &dyn Filesystem,
    path: &'a [u8],
    options: &CopyOptions,
) -> Result<(Metadata, &'a [u8])> {
    let (parent, name) = split(path).ok_or(Error::IsDirectory)?;
    Ok((make_directories(fs, parent, options)?, name))
}
