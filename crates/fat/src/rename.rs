//! Moves a name so that two entries never share clusters, which no other system could mend safely.
//!
//! If both entries lie in one block, a single write swaps them. Otherwise the old one is deleted
//! first, with a mark that lets `recovery` bring it back should the new one never arrive.

use std::ops::Range;

use sectorlock_block::BlockDevice;

use crate::directory::{Directory, Record, Use};
use crate::error::bad_directory;
use crate::nodes::Location;
use crate::ondisk::slot::{self, Short};
use crate::ondisk::{Entry, SLOT, name, put};
use crate::state::State;
use crate::store::{BLOCK, Stage};
use crate::tree::Naming;
use crate::{Defect, Error, NodeId, Result};

const SLOTS_PER_BLOCK: u32 = (BLOCK / SLOT) as u32;

/// The fingerprint of contents that cannot be read. It matches any contents.
pub(crate) const UNREADABLE: u16 = 0;

/// A rename that has passed its checks.
struct Move {
    source: Directory,
    old: Record,
    short: Short,
    /// A directory that changes its parent, and its new `..`.
    dots: Option<(Directory, Short)>,
}

impl State {
    pub(crate) fn rename(
        &mut self,
        from: (NodeId, &str),
        to: (NodeId, &str),
        replace: bool,
    ) -> Result<()> {
        let (source, mut target) = (self.directory(from.0)?, self.directory(to.0)?);
        let old = self.find(&source, from.1)?.ok_or(Error::NotFound)?;
        let (id, is_directory) = (self.identify(source.id, &old)?, old.entry.is_directory());
        if source.id == target.id && old.name == to.1 {
            return if replace { Ok(()) } else { Err(Error::Exists) };
        }
        name::validate(to.1)?;
        let changes_parent = is_directory && source.id != target.id;
        let dots = changes_parent.then(|| self.new_dots(id, &target)).transpose()?;
        let short = self.short(id)?;
        // Some systems leave a cluster to an empty file, which both names would have for a moment.
        let short = if old.entry.has_clusters() { short } else { short.with_contents(0, 0) };
        let mut moving = Move { source, old, short, dots };

        match self.find(&target, to.1)?.filter(|taken| taken.place != moving.old.place) {
            Some(_) if !replace => return Err(Error::Exists),
            // One entry changes, so the name leads to the old file or the new at every moment.
            Some(taken) => {
                let (replaced, lost) = self.check_removable(target.id, &taken, is_directory)?;
                self.transfer_clusters(
                    &moving,
                    taken.place,
                    short.named(lost.name(), lost.case()),
                )?;
                self.orphan(replaced, lost)?;
                self.nodes.set_location(id, Location::At(taken.place));
            }
            None => {
                let naming = self.choose_naming(&target, to.1)?;
                let start = match self.slots_in_same_block(&moving, &target, naming.length())? {
                    Some(slots) => self.rewrite_block(&moving, slots, &naming)?,
                    None => {
                        let (start, place) = self.reserve(&mut target, &naming)?;
                        // It may be the directory that has just grown.
                        moving.source = self.directory(moving.source.id)?;
                        self.transfer_clusters(&moving, place, naming.apply(short))?;
                        start
                    }
                };
                let place = self.admit(&target, start)?.place;
                self.nodes.set_location(id, Location::At(place));
            }
        }
        if changes_parent {
            self.nodes.parents.insert(id, target.id);
        }
        self.touch(target.id)
    }

    /// What the `..` of directory `id` must become in `target`.
    fn new_dots(&mut self, id: NodeId, target: &Directory) -> Result<(Directory, Short)> {
        let parents = &self.nodes.parents;
        let above = std::iter::successors(Some(target.id), |id| parents.get(id).copied());
        if above.take(parents.len() + 1).any(|ancestor| ancestor == id) {
            return Err(Error::InvalidArgument("a directory cannot move into itself"));
        }
        let moved = self.directory(id)?;
        let dots = self.dot_dot(&moved)?.with_contents(target.as_parent(), 0);
        Ok((moved, dots))
    }

    /// Room for `length` slots in the block that has the old short entry.
    fn slots_in_same_block(
        &mut self,
        Move { source, old, .. }: &Move,
        target: &Directory,
        length: u32,
    ) -> Result<Option<Range<u32>>> {
        if source.id != target.id {
            return Ok(None);
        }
        let first = (old.slots.end - 1) / SLOTS_PER_BLOCK * SLOTS_PER_BLOCK;
        let end = (first + SLOTS_PER_BLOCK).min((source.chain.length() / SLOT) as u32);
        let uses = &self.index(source)?.uses;
        // A long name that begins in the block before must stay whole until the swap.
        let is_usable = |number: u32| {
            uses.get(number as usize).is_none_or(|&used| used == Use::Free)
                || (old.slots.start >= first && old.slots.contains(&number))
        };
        let runs = (first..end).map(|start| start..start + length);
        Ok(runs.take_while(|run| run.end <= end).find(|run| run.clone().all(is_usable)))
    }

    /// Swaps the old name for the new in one write, and gives the new one's first slot.
    fn rewrite_block(&mut self, moving: &Move, slots: Range<u32>, naming: &Naming) -> Result<u32> {
        let Move { source, old, short, .. } = moving;
        self.clear_past_end(source, slots.end)?;
        let first = slots.start / SLOTS_PER_BLOCK * SLOTS_PER_BLOCK;
        for number in old.slots.clone().filter(|&number| number >= first) {
            self.edit_slot(Stage::Publish, source, number, slot::delete)?;
        }
        let entries = naming.spelling.iter().copied().chain([naming.apply(*short).0]);
        for (number, entry) in slots.clone().zip(entries) {
            self.edit_slot(Stage::Publish, source, number, |slot| put(slot, 0, &entry))?;
        }
        // Later changes to these slots may belong to an earlier stage.
        self.store.commit()?;
        for number in old.slots.start..first {
            self.edit_slot(Stage::Prepare, source, number, slot::delete)?;
        }
        self.index(source)?.note(old, false);
        Ok(slots.start)
    }

    /// Durably gives the node's clusters to the entry `new` at `place`, and erases the old name.
    fn transfer_clusters(&mut self, moving: &Move, place: u64, new: Short) -> Result<()> {
        let Move { source, old, short, dots } = moving;
        if place / BLOCK == old.place / BLOCK {
            self.store.edit(Stage::Publish, old.place, slot::delete)?;
        } else if old.entry.has_clusters() {
            // The file's data and chain must be durable before the entry is marked.
            self.store.commit()?;
            let marked = short.in_transit(self.fingerprint(&old.entry));
            self.store.edit(Stage::Prepare, old.place, |slot| put(slot, 0, &marked.0))?;
        }
        if let Some((moved, dots)) = dots {
            self.edit_slot(Stage::Link, moved, 1, |slot| put(slot, 0, &dots.0))?;
        }
        self.store.edit(Stage::Publish, place, |slot| put(slot, 0, &new.0))?;
        self.store.commit()?;
        // A mark that outlived the new name would bring a deleted file back.
        self.erase(source, old)?;
        self.store.commit()
    }

    /// Tells a node's contents from whatever may take its first cluster after a checker frees it.
    pub(crate) fn fingerprint(&self, entry: &Entry) -> u16 {
        // Of a directory, only `.` stays the same.
        let length = if entry.is_directory() { SLOT } else { entry.size.min(BLOCK) };
        let mut head = vec![0; length as usize];
        // A file that cannot be read can still be renamed.
        if !self.layout.holds(entry.first)
            || self.store.device.read_at(self.layout.offset_of(entry.first), &mut head).is_err()
        {
            return UNREADABLE;
        }
        let hash = name::fnv(&head);
        (hash ^ hash >> 16) as u16
    }

    pub(crate) fn dot_dot(&mut self, dir: &Directory) -> Result<Short> {
        match self.slot(dir, 1)?.map(Short) {
            Some(dots) if dots.name() == slot::DOT_DOT => Ok(dots),
            _ => {
                let how = format!("the directory at cluster {} has no `..`", dir.entry.first);
                bad_directory(dir.id, Defect::Missing, &how)
            }
        }
    }
}
