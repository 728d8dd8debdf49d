//! Renaming. One transaction holds all of it, so after a crash it is whole or absent.

use foldhash::HashSet;

use super::check_appendable;
use crate::ondisk::inode::{self, Inode, Time};
use crate::store::state::State;
use crate::{Defect, Error, NodeId, RenameMode, Result};

impl State {
    /// Gives the node that was replaced, if it is now an orphan.
    pub(crate) fn rename(
        &mut self,
        (from_dir, from): (NodeId, &[u8]),
        (to_dir, to): (NodeId, &[u8]),
        mode: RenameMode,
    ) -> Result<Option<NodeId>> {
        let (source, destination) = (self.directory(from_dir)?, self.directory(to_dir)?);
        let (_, moved) = self.removable(&source, from)?.ok_or(Error::NotFound)?;
        let other = self.removable(&destination, to)?.map(|(_, node)| node);
        check_appendable(&destination)?;
        match (mode, &other) {
            (RenameMode::NoReplace, Some(_)) => return Err(Error::Exists),
            (RenameMode::Exchange, None) => return Err(Error::NotFound),
            (_, Some(other)) if other.number == moved.number => return Ok(None),
            _ => {}
        }
        let returning = other.as_ref().filter(|_| mode == RenameMode::Exchange);
        let replaced = other.as_ref().filter(|_| mode != RenameMode::Exchange);
        if from_dir != to_dir {
            self.check_outside(&moved, &destination)?;
            returning.map_or(Ok(()), |other| self.check_outside(other, &source))?;
        }
        replaced.map_or(Ok(()), |other| self.check_replaceable(other, moved.is_directory()))?;

        // The old name goes first, so that a full directory can rename within itself.
        self.set_name(source.number, from, Some(&moved), returning)?;
        self.set_name(destination.number, to, other.as_ref(), Some(&moved))?;
        self.record_new_parent(moved.number, &destination)?;
        returning.map_or(Ok(()), |other| self.record_new_parent(other.number, &source))?;
        replaced.map_or(Ok(None), |other| self.drop_link(other.number))
    }

    /// Makes `name`, which stood for `old`, stand for `new`. Either may be nothing.
    fn set_name(
        &mut self,
        dir: u32,
        name: &[u8],
        old: Option<&Inode>,
        new: Option<&Inode>,
    ) -> Result<()> {
        self.update(dir, |state, directory| {
            match (state.find_entry(directory, name)?, new) {
                (Some(found), Some(node)) => state.retarget_entry(directory, &found, node)?,
                (Some(found), None) => state.remove_entry(directory, &found)?,
                (None, Some(node)) => state.add_entry(directory, name, node)?,
                (None, None) => {}
            }
            directory.set_modified(state.now());
            let [old, new] =
                [old, new].map(|node| i16::from(node.is_some_and(Inode::is_directory)));
            state.count_subdirectories(directory, new - old)
        })
    }

    /// Records on a node that it now lives in `parent`.
    fn record_new_parent(&mut self, number: u32, parent: &Inode) -> Result<()> {
        self.update(number, |state, node| {
            node.set_time(Time::Changed, state.now());
            if !node.is_directory() {
                return Ok(());
            }
            match state.find_entry(node, b"..")? {
                Some(found) if found.inode == parent.number => Ok(()),
                Some(found) => state.retarget_entry(node, &found, parent),
                None => Err(node.bad_directory(Defect::Missing, "without ..")),
            }
        })
    }

    /// Checks that `directory` is not `moved`, or anywhere under it.
    fn check_outside(&mut self, moved: &Inode, directory: &Inode) -> Result<()> {
        let mut seen = HashSet::default();
        let mut ancestor = directory.clone();
        while moved.is_directory() && ancestor.number != inode::ROOT {
            if ancestor.number == moved.number {
                return Err(Error::InvalidArgument("a directory cannot be moved into itself"));
            }
            let on_the_way = ancestor.is_directory() && seen.insert(ancestor.number);
            let parent = if on_the_way { self.resolve(&ancestor, b"..")? } else { None };
            let how = "that does not lead up to the root";
            let parent = parent.ok_or_else(|| directory.bad_directory(Defect::Loop, how))?;
            ancestor = self.named_node(&ancestor, parent)?;
        }
        Ok(())
    }
}
