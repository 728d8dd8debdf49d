//! Changing a node's metadata and extended attributes.

use super::{check_appendable, check_changeable};
use crate::ondisk::inode::{Inode, Time};
use crate::store::state::State;
use crate::{Changes, Ext4, Metadata, NodeId, Result};

impl Ext4 {
    pub(crate) fn edit_xattrs(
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
    pub(crate) fn change(&mut self, id: NodeId, changes: &Changes) -> Result<Metadata> {
        let mut inode = self.node(id)?;
        let only_times = changes.mode.is_none() && changes.uid.is_none() && changes.gid.is_none();
        if only_times {
            check_appendable(&inode)?
        } else {
            check_changeable(&inode)?
        }
        self.apply(&mut inode, changes)?;
        if only_times {
            self.store_times(&inode)?
        } else {
            self.store(&inode)?
        }
        Ok(inode.metadata())
    }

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
            (Time::Created, changes.created),
        ];
        for (which, time) in times {
            if let Some(time) = time {
                inode.set_time(which, time);
            }
        }
        Ok(())
    }
}
