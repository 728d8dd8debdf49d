//! Metadata blocks in memory.
//!
//! A changed block is *dirty* until its transaction is sealed, then *logged* until a checkpoint has
//! written it home, and only then may be forgotten. Blocks are shared and copied on write, so a
//! commit and an undo both hold their versions without stopping anyone.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use quick_cache::{UnitWeighter, unsync};

use super::disk::Disk;
use crate::Result;

pub(crate) type Block = Arc<[u8]>;

/// What a block has been checked as, so that it is checked once, and never trusted as another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Needs no check as a whole, as when each record in it has its own.
    Plain,
    BlockBitmap(u32),
    InodeBitmap(u32),
    ExtentNode(u32),
    DirectoryLeaf(u32),
    DirectoryRoot(u32),
    DirectoryNode(u32),
}

#[derive(Clone)]
struct Entry {
    block: Block,
    role: Role,
}

pub(crate) struct Cache {
    disk: Arc<Disk>,
    block_size: usize,
    dirty: HashMap<u64, Entry>,
    logged: HashMap<u64, Block>,
    /// Logged blocks that the running transaction has freed.
    revoked: HashSet<u64>,
    /// Blocks as the last sealed transaction left them.
    clean: unsync::Cache<u64, Entry, UnitWeighter, RandomState>,
    /// What `dirty` held before the running operation, for each block that it has changed.
    undo: HashMap<u64, Option<Entry>>,
    /// The records that it has changed in place, before any entry of their block in `undo`.
    patched: Vec<(u64, Range<usize>)>,
    /// What those records held, end to end.
    patched_bytes: Vec<u8>,
}

impl Cache {
    pub(crate) fn new(disk: Arc<Disk>, block_size: usize, clean_bytes: usize) -> Self {
        let blocks = (clean_bytes / block_size).max(16);
        let (hasher, lifecycle) = Default::default();
        Self {
            disk,
            block_size,
            dirty: HashMap::default(),
            logged: HashMap::default(),
            revoked: HashSet::default(),
            clean: unsync::Cache::with(blocks, blocks as u64, UnitWeighter, hasher, lifecycle),
            undo: HashMap::default(),
            patched: Vec::new(),
            patched_bytes: Vec::new(),
        }
    }

    pub(crate) fn read(&mut self, number: u64) -> Result<Block> {
        self.read_as(number, Role::Plain, |_| Ok(()))
    }

    pub(crate) fn read_as(
        &mut self,
        number: u64,
        role: Role,
        check: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<Block> {
        let admit = |entry: &mut Entry| {
            if entry.role != role && role != Role::Plain {
                check(&entry.block)?;
                entry.role = role;
            }
            Ok(entry.block.clone())
        };
        if let Some(entry) = self.dirty.get_mut(&number) {
            return admit(entry);
        } else if let Some(mut entry) = self.clean.get_mut(&number) {
            return admit(&mut entry);
        }
        let mut entry = Entry { block: self.load(number)?, role: Role::Plain };
        let block = admit(&mut entry);
        self.clean.insert(number, entry);
        block
    }

    /// Makes a block part of the running transaction. The caller keeps it sound for `role`.
    pub(crate) fn edit(&mut self, number: u64, role: Role) -> Result<&mut [u8]> {
        let block = self.read(number)?;
        Ok(self.put(number, Entry { block, role }))
    }

    /// As [`edit`](Self::edit), for one record of a table. It spares a copy of the whole block.
    pub(crate) fn edit_record(&mut self, number: u64, record: Range<usize>) -> Result<&mut [u8]> {
        if !self.dirty.contains_key(&number) {
            return Ok(&mut self.edit(number, Role::Plain)?[record]);
        }
        let entry = self.dirty.get_mut(&number).expect("a dirty block");
        entry.role = Role::Plain;
        let bytes = &mut Arc::make_mut(&mut entry.block)[record.clone()];
        if !self.undo.contains_key(&number) {
            self.patched.push((number, record));
            self.patched_bytes.extend_from_slice(bytes);
        }
        Ok(bytes)
    }

    /// As [`edit`](Self::edit), starting from zeros: what the device holds there may be noise.
    pub(crate) fn replace(&mut self, number: u64, role: Role) -> &mut [u8] {
        let block = self.zeros();
        self.put(number, Entry { block, role })
    }

    /// Drops a block that was freed, and keeps the log from bringing it back over its next use.
    pub(crate) fn forget(&mut self, number: u64) {
        self.dirty.remove(&number);
        self.clean.remove(&number);
        if self.logged.contains_key(&number) {
            self.revoked.insert(number);
        }
    }

    pub(crate) fn keep_edits(&mut self) {
        self.undo.clear();
        self.patched.clear();
        self.patched_bytes.clear();
    }

    pub(crate) fn undo_edits(&mut self) {
        for (number, before) in self.undo.drain() {
            match before {
                Some(entry) => self.dirty.insert(number, entry),
                None => self.dirty.remove(&number),
            };
        }
        for (number, record) in self.patched.drain(..).rev() {
            let before = self.patched_bytes.drain(self.patched_bytes.len() - record.len()..);
            if let Some(entry) = self.dirty.get_mut(&number) {
                Arc::make_mut(&mut entry.block)[record].copy_from_slice(before.as_slice());
            }
        }
    }

    /// At least as many blocks as the running operation has added to the transaction.
    pub(crate) fn edited(&self) -> usize {
        self.undo.len()
    }

    pub(crate) fn dirty_count(&self) -> usize {
        self.dirty.len()
    }

    pub(crate) fn logged_count(&self) -> usize {
        self.logged.len()
    }

    /// Ends the running transaction, and gives its blocks and its revoked block numbers.
    pub(crate) fn seal(&mut self) -> (Vec<(u64, Block)>, Vec<u64>) {
        let mut revoked: Vec<u64> = self.revoked.drain().collect();
        revoked.sort_unstable();
        for number in &revoked {
            self.logged.remove(number);
        }
        let mut blocks = Vec::with_capacity(self.dirty.len());
        for (number, entry) in mem::take(&mut self.dirty) {
            blocks.push((number, entry.block.clone()));
            self.logged.insert(number, entry.block.clone());
            self.clean.insert(number, entry);
        }
        blocks.sort_unstable_by_key(|block| block.0);
        (blocks, revoked)
    }

    /// What a checkpoint must write, in the device's order.
    pub(crate) fn logged(&self) -> Vec<(u64, Block)> {
        let mut blocks: Vec<_> =
            self.logged.iter().map(|(&at, block)| (at, block.clone())).collect();
        blocks.sort_unstable_by_key(|block| block.0);
        blocks
    }

    pub(crate) fn finish_checkpoint(&mut self) {
        self.logged.clear();
        self.revoked.clear();
    }

    fn put(&mut self, number: u64, entry: Entry) -> &mut [u8] {
        let before = self.dirty.remove(&number);
        self.undo.entry(number).or_insert(before);
        Arc::make_mut(&mut self.dirty.entry(number).or_insert(entry).block)
    }

    fn load(&self, number: u64) -> Result<Block> {
        if let Some(block) = self.logged.get(&number) {
            return Ok(block.clone());
        }
        let mut block = self.zeros();
        self.disk.read(number * self.block_size as u64, Arc::make_mut(&mut block))?;
        Ok(block)
    }

    fn zeros(&self) -> Block {
        std::iter::repeat_n(0, self.block_size).collect()
    }
}

#[cfg(test)]
mod tests {
    use sectorlock_block::MemoryDevice;

    use super::*;

    #[test]
    fn any_mix_of_edits_is_undone() {
        for mix in 0..1 << 5 {
            let disk = Disk::new(Arc::new(MemoryDevice::new(1 << 16)));
            let mut cache = Cache::new(Arc::new(disk), 1024, 1 << 20);
            cache.edit(3, Role::Plain).unwrap().fill(7);
            cache.keep_edits();
            for step in 0..5 {
                for number in [3, 4] {
                    let bytes = match mix >> step & 1 {
                        0 => cache.edit_record(number, step * 8..step * 8 + 16),
                        _ => cache.edit(number, Role::Plain),
                    };
                    bytes.unwrap().fill(100 + step as u8);
                }
            }
            cache.undo_edits();
            assert_eq!(cache.read(3).unwrap()[..], [7; 1024]);
            assert_eq!(cache.read(4).unwrap()[..], [0; 1024]);
            assert_eq!(cache.dirty_count(), 1);
        }
    }
}
