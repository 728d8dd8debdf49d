//! When a node dies: after its last name and its last pin.

use std::collections::hash_map::Entry;

use crate::range_lock::{Access, WHOLE};
use crate::{Ext4, NodeId, Result};

impl Ext4 {
    /// Keeps a node alive, and its number from being reused, even if it loses its last name.
    ///
    /// Pins are counted. The caller sees to it that the node is not removed before this call.
    pub fn pin(&self, id: NodeId) {
        if let Ok(number) = u32::try_from(id.0) {
            let mut pins = self.pins.lock();
            let count = pins.entry(number).or_default();
            *count = count.saturating_add(1);
        }
    }

    /// Takes back `count` pins, and deletes the node if nothing else keeps it.
    ///
    /// # Errors
    /// Those of deleting it. The pins are gone all the same.
    pub fn unpin(&self, id: NodeId, count: u64) -> Result<()> {
        let Ok(number) = u32::try_from(id.0) else { return Ok(()) };
        match self.pins.lock().entry(number) {
            Entry::Occupied(mut pins) if u64::from(*pins.get()) > count => {
                *pins.get_mut() -= count as u32;
                return Ok(());
            }
            Entry::Occupied(pins) => drop(pins.remove()),
            Entry::Vacant(_) => return Ok(()),
        }
        let is_orphan = self.state.lock().orphans.contains_key(&number);
        if is_orphan && self.check_writable().is_ok() { self.reap(id) } else { Ok(()) }
    }

    pub(super) fn is_pinned(&self, id: NodeId) -> bool {
        u32::try_from(id.0).is_ok_and(|number| self.pins.lock().contains_key(&number))
    }

    /// Finishes an orphan that is not pinned: deletes it or, if it has names, trims it to its size.
    pub(super) fn reap(&self, id: NodeId) -> Result<()> {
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
