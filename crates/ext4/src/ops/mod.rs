//! The operations of [`Ext4`](crate::Ext4), a file for each family.

mod attributes;
mod create;
mod lifetime;
mod lookup;
mod names;
mod read;
mod rename;
mod space;
mod write;

use crate::filesystem::MAX_NAME_LENGTH;
use crate::ondisk::inode::{APPEND_ONLY, IMMUTABLE, Inode};
use crate::store::state::State;
use crate::{Error, FileKind, NodeId, Result};

fn check_name(name: &[u8]) -> Result<()> {
    if name.len() > MAX_NAME_LENGTH {
        Err(Error::NameTooLong)
    } else if name.is_empty() || name.iter().any(|&byte| byte == b'/' || byte == 0) {
        Err(Error::InvalidArgument("a name is not empty, and has no / or NUL"))
    } else {
        Ok(())
    }
}

/// For any change but adding to a file's end or to a directory.
fn check_changeable(inode: &Inode) -> Result<()> {
    if inode.has(APPEND_ONLY) {
        return Err(Error::NotPermitted("the file is marked append-only"));
    }
    check_appendable(inode)
}

fn check_appendable(inode: &Inode) -> Result<()> {
    if inode.has(IMMUTABLE) {
        return Err(Error::NotPermitted("the file is marked immutable"));
    }
    Ok(())
}

impl State {
    fn file(&mut self, id: NodeId) -> Result<Inode> {
        let inode = self.node(id)?;
        match inode.kind {
            FileKind::File => Ok(inode),
            FileKind::Directory => Err(Error::IsDirectory),
            _ => Err(Error::InvalidArgument("not a regular file")),
        }
    }

    /// A directory that has not been removed.
    pub(crate) fn directory(&mut self, id: NodeId) -> Result<Inode> {
        match self.node(id)? {
            inode if !inode.is_directory() => Err(Error::NotDirectory),
            inode if inode.links() == 0 => Err(Error::NotFound),
            inode => Ok(inode),
        }
    }
}
