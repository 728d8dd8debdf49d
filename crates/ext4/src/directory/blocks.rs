//! A directory's blocks, verified when read and checksummed when written.

use super::index_node::Tier;
use super::leaf::{self, Entry};
use crate::mapping::{Backing, Run};
use crate::ondisk::features::Incompatible;
use crate::ondisk::inode::Inode;
use crate::store::cache::{Block, Role};
use crate::store::state::State;
use crate::{Defect, Error, Result};

/// A block of a directory as it was when read.
#[derive(Clone)]
pub(super) struct DirectoryBlock {
    pub(super) number: u64,
    /// `None` for a leaf.
    pub(super) tier: Option<Tier>,
    pub(super) bytes: Block,
}

pub(super) fn role(directory: &Inode, tier: Option<Tier>) -> Role {
    match tier {
        None => Role::DirectoryLeaf(directory.number),
        Some(Tier::Root) => Role::DirectoryRoot(directory.number),
        Some(Tier::Interior) => Role::DirectoryNode(directory.number),
    }
}

impl State {
    pub(super) fn block_count(&self, directory: &Inode) -> u64 {
        directory.size() / self.layout.block_size
    }

    pub(super) fn leaf_capacity(&self) -> usize {
        leaf::capacity(self.layout.block_size as usize, self.layout.checksum_seed)
    }

    pub(super) fn directory_block(
        &mut self,
        directory: &Inode,
        logical: u64,
        tier: Option<Tier>,
    ) -> Result<DirectoryBlock> {
        let damaged = |(defect, how)| {
            directory.bad_directory(defect, format_args!("whose block {logical} {how}"))
        };
        let number = match self.run_at(directory, logical)?.backing {
            Backing::Written(number) if logical < self.block_count(directory) => number,
            _ => return Err(damaged((Defect::Missing, "is missing"))),
        };
        let bytes = self.cache.read_as(number, role(directory, tier), |bytes| {
            let seed = directory.checksum_seed;
            tier.map_or_else(|| leaf::check(bytes, seed), |tier| tier.check(bytes, seed))
                .map_err(damaged)
        })?;
        Ok(DirectoryBlock { number, tier, bytes })
    }

    /// The first block from `logical` on of a directory with no index, which may have holes.
    pub(super) fn next_linear_block(
        &mut self,
        directory: &Inode,
        mut logical: u64,
    ) -> Result<Option<(u64, DirectoryBlock)>> {
        while logical < self.block_count(directory) {
            let run = self.run_at(directory, logical)?;
            if run.backing != Backing::Hole {
                return Ok(Some((logical, self.directory_block(directory, logical, None)?)));
            }
            logical = run.end();
        }
        Ok(None)
    }

    pub(super) fn edit_directory_block(
        &mut self,
        directory: &Inode,
        block: &DirectoryBlock,
        edit: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        let bytes = self.cache.edit(block.number, role(directory, block.tier))?;
        edit(bytes);
        match block.tier {
            None => leaf::seal(bytes, directory.checksum_seed),
            Some(tier) => tier.seal(bytes, directory.checksum_seed),
        }
        Ok(())
    }

    pub(super) fn write_leaf(&mut self, directory: &Inode, number: u64, entries: &[Entry<'_>]) {
        let capacity = self.leaf_capacity();
        let bytes = self.cache.replace(number, role(directory, None));
        leaf::pack(&mut bytes[..capacity], entries);
        leaf::seal(bytes, directory.checksum_seed);
    }

    /// Adds a block for the caller to write. Gives its place in the directory and on the device.
    pub(super) fn extend_directory(&mut self, directory: &mut Inode) -> Result<(u64, u64)> {
        let logical = self.block_count(directory);
        let size = (logical + 1) * self.layout.block_size;
        if size >= 1 << 31 && !self.layout.features.incompatible.contains(Incompatible::LARGE_DIR) {
            return Err(Error::DirectoryFull);
        }
        let hole = Run::new(logical..logical + 1, Backing::Hole);
        if self.run_at(directory, logical)?.backing != Backing::Hole {
            return Err(directory.bad_directory(Defect::OutOfRange, "with blocks past its end"));
        }
        let number = self.fill_hole(directory, hole, Backing::Written)?.start;
        directory.set_size(size);
        Ok((logical, number))
    }
}
