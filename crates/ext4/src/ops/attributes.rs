//! Changing a node's metadata and extended attributes.

use super::{check_appendable, check_changeable};
use crate::ondisk::inode::{Inode, Time};
use crate::store::state::State;
use crate::{Changes, Ext4, Metadata, NodeId, Result, XattrMode};

impl Ext4 {
    /// Changes a node's mode, owner, times or length, all in one transaction.
    ///
    /// # Errors
    /// For a length: [`Error::IsDirectory`](crate::Error::IsDirectory) or
    /// [`Error::FileTooLarge`](crate::Error::FileTooLarge).
    pub fn change(&self, id: NodeId, changes: &Changes) -> Result<Metadata> {
        if let Some(size) = changes.size {
            return self.resize_file(id, size, changes);
        }
        self.transact(|state| {
            let mut inode = state.node(id)?;
            let only_times =
                changes.mode.is_none() && changes.uid.is_none() && changes.gid.is_none();
            if only_times {
                check_appendable(&inode)?
            } else {
                check_changeable(&inode)?
            }
            state.apply(&mut inode, changes)?;
            if only_times {
                state.store_times(&inode)?
            } else {
                state.store(&inode)?
            }
            Ok(inode.metadata())
        })
    }

    /// The value of an extended attribute. An ACL comes in the form that `getxattr` gives.
    ///
    /// # Errors
    /// [`Error::NoAttribute`](crate::Error::NoAttribute), or
    /// [`Error::Unsupported`](crate::Error::Unsupported) for an unknown namespace.
    pub fn xattr(&self, id: NodeId, name: &[u8]) -> Result<Vec<u8>> {
        self.inspect(|state| {
            let inode = state.node(id)?;
            state.xattr(&inode, name)
        })
    }

    /// The full names of a node's extended attributes.
    ///
    /// # Errors
    /// Only those that every method has.
    pub fn xattr_names(&self, id: NodeId) -> Result<Vec<Vec<u8>>> {
        self.inspect(|state| {
            let inode = state.node(id)?;
            state.xattr_names(&inode)
        })
    }

    /// Sets an extended attribute. An access ACL also sets the mode's permission bits.
    ///
    /// # Errors
    /// As `mode` says, and [`Error::AttributesFull`](crate::Error::AttributesFull) once a node's
    /// attributes outgrow its inode and one block.
    pub fn set_xattr(&self, id: NodeId, name: &[u8], value: &[u8], mode: XattrMode) -> Result<()> {
        self.edit_xattrs(id, |state, inode| state.set_xattr(inode, name, value, mode))
    }

    /// Removes an extended attribute.
    ///
    /// # Errors
    /// [`Error::NoAttribute`](crate::Error::NoAttribute).
    pub fn remove_xattr(&self, id: NodeId, name: &[u8]) -> Result<()> {
        self.edit_xattrs(id, |state, inode| state.remove_xattr(inode, name))
    }

    fn edit_xattrs(
        &self,
        id: NodeId,
        edit: impl Fn(&mut State, &mut Inode) -> Result<()>,
    ) -> Result<()> {
        self.transact(|state| {
            let mut inode = state.node(id)?;
            check_changeable(&inode)?;
            edit(state, &mut inode)?;
            inode.set_time(Time::Changed, state.now());
            state.store(&inode)
        })
    }
}

impl State {
    /// Makes every change but that of the length.
    pub(super) fn apply(&mut self, inode: &mut Inode, changes: &Changes) -> Result<()> {
        if let Some(mode) = changes.mode {
            self.change_mode(inode, mode)?;
        }
        if let Some(uid) = changes.uid {
            inode.set_uid(uid);
        }
        if let Some(gid) = changes.gid {
            inode.set_gid(gid);
        }
        let now = self.now();
        let times = [
            (Time::Accessed, changes.accessed),
            (Time::Modified, changes.modified.or(changes.size.map(|_| now))),
            (Time::Changed, changes.changed.or(Some(now))),
        ];
        for (which, time) in times {
            if let Some(time) = time {
                inode.set_time(which, time);
            }
        }
        Ok(())
    }
}
