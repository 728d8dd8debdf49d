//! Deleting a node, once it has lost its last name and its last pin.

use crate::range_lock::{Access, WHOLE};
use crate::{Ext4, NodeId, Result};

impl Ext4 {
    pub(crate) fn is_pinned(&self, id: NodeId) -> bool {
        u32::try_from(id.0).is_ok_and(|number| self.pins.lock().contains_key(&number))
    }

    /// Finishes an orphan that is not pinned: deletes it or, if it has names, trims it to its size.
    pub(crate) fn reap(&self, id: NodeId) -> Result<()> {
        if self.is_pinned(id) {
            return Ok(());
        }
        let _range = self.ranges.lock(id, WHOLE, Access::Exclusive);
        let number = id.0 as u32;
        let mut next = Some((0, false));
        while let Some((from, was_deleting)) = next {
            next = self.transact(|state| {
                // Another thread may have got here first, and the number may even be in use again.
                if !state.orphans.contains_key(&number) || !was_deleting && self.is_pinned(id) {
                    return Ok(None);
                }
                let mut inode = state.inode(number)?;
                let deleting = inode.links() == 0;
                // A file that lost its last name meanwhile has blocks before `from` to free too.
                let from = if deleting && !was_deleting { 0 } else { from };
                Ok(state.truncate_step(&mut inode, from, deleting)?.map(|from| (from, deleting)))
            })?;
        }
        Ok(())
    }

    pub(crate) fn reap_all(&self) -> Result<()> {
        let mut orphans: Vec<u32> = self.state.lock().orphans.keys().copied().collect();
        orphans.sort_unstable();
        for number in orphans {
            match self.reap(NodeId(number.into())) {
                // A damaged orphan is leaked, which loses no file, so that it cannot block a mount.
                Err(error) if self.is_damage(&error) => {
                    self.transact(|state| {
                        state.update(number, |state, node| state.remove_orphan(node))
                    })?;
                }
                other => other?,
            }
        }
        Ok(())
    }
}
