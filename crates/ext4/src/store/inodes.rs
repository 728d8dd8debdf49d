//! Inodes in and out of their tables.

use std::ops::Range;

use super::cache::Block;
use super::state::State;
use crate::ondisk::descriptor::Group;
use crate::ondisk::inode::{self, Inode};
use crate::{Defect, Error, NodeId, Result, Structure};

impl State {
    /// The block that holds an inode, and its bytes there.
    fn locate_inode(&mut self, number: u32) -> Result<(u64, Range<usize>)> {
        if !(1..=self.layout.inodes()).contains(&number) {
            return Err(Error::NotFound);
        }
        let (group, index) = self.layout.place_of_inode(number);
        let group = if number == inode::JOURNAL {
            // It is read before the replay, when the counts may be newer than the superblock.
            let (block, offset) = self.layout.descriptor_place(group);
            let bytes = &self.cache.read(block)?[offset..][..self.layout.descriptor_size];
            Group::decode_any_counts(bytes, group, &self.layout)?
        } else {
            let group = self.readable_group(group)?;
            if index >= self.layout.inodes_per_group - group.unused_inodes {
                return Err(Error::NotFound);
            }
            group
        };
        let offset = u64::from(index) * self.layout.inode_size as u64;
        let start = (offset % self.layout.block_size) as usize;
        let block = group.inode_table + offset / self.layout.block_size;
        Ok((block, start..start + self.layout.inode_size))
    }

    pub(crate) fn inode_slot(&mut self, number: u32) -> Result<(Block, Range<usize>)> {
        let (block, slot) = self.locate_inode(number)?;
        Ok((self.cache.read(block)?, slot))
    }

    pub(crate) fn edit_inode_slot(&mut self, number: u32) -> Result<&mut [u8]> {
        let (block, slot) = self.locate_inode(number)?;
        self.cache.edit_record(block, slot)
    }

    /// Any inode that has a kind, the filesystem's own included.
    pub(crate) fn inode(&mut self, number: u32) -> Result<Inode> {
        let (block, slot) = self.inode_slot(number)?;
        Inode::decode(&block[slot], number, &self.layout)
    }

    /// A node as callers know it: one that has a name, or is kept alive as an orphan.
    pub(crate) fn node(&mut self, id: NodeId) -> Result<Inode> {
        let number = u32::try_from(id.0).map_err(|_| Error::NotFound)?;
        if number == inode::ROOT {
            return match self.inode(number) {
                Ok(root) if root.is_directory() && root.links() > 0 => Ok(root),
                Ok(_) | Err(Error::NotFound) => {
                    Err(Structure::Inode.damaged_at(id.0, Defect::Missing, "its root is missing"))
                }
                Err(other) => Err(other),
            };
        }
        if number < self.layout.first_inode {
            return Err(Error::NotFound);
        }
        let inode = self.inode(number)?;
        if inode.links() == 0 && !self.orphans.contains_key(&number) {
            return Err(Error::NotFound);
        }
        Ok(inode)
    }

    /// The node that an entry of `directory` names, which must therefore exist.
    pub(crate) fn named_node(&mut self, directory: &Inode, number: u32) -> Result<Inode> {
        match self.node(NodeId(number.into())) {
            Ok(inode) if inode.links() > 0 => Ok(inode),
            Ok(_) | Err(Error::NotFound) => {
                let how = format!("names inode {number}, which is not in use");
                Err(directory.damaged(Structure::Directory, Defect::Inconsistent, how))
            }
            Err(other) => Err(other),
        }
    }

    /// Whether the first inode, which has no kind, holds blocks that were found to be bad.
    pub(crate) fn has_bad_block_list(&mut self) -> bool {
        self.inode_slot(1).is_ok_and(|(block, slot)| inode::holds_blocks(&block[slot]))
    }

    pub(crate) fn store(&mut self, inode: &Inode) -> Result<()> {
        self.needs_datasync = true;
        self.store_times(inode)
    }

    /// Stores an inode whose change `fdatasync` may leave uncommitted.
    pub(crate) fn store_times(&mut self, inode: &Inode) -> Result<()> {
        self.must_commit |= inode.is_synchronous();
        inode.encode(self.edit_inode_slot(inode.number)?);
        Ok(())
    }

    /// Loads, changes and stores an inode, for callers that may meet the same one twice.
    pub(crate) fn update<T>(
        &mut self,
        number: u32,
        change: impl FnOnce(&mut Self, &mut Inode) -> Result<T>,
    ) -> Result<T> {
        let mut inode = self.inode(number)?;
        let outcome = change(self, &mut inode)?;
        self.store(&inode)?;
        Ok(outcome)
    }
}
