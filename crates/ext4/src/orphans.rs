//! Inodes whose deletion or truncation is not finished, so that a crash leaks nothing.
//!
//! They form a list on disk, from the superblock through each inode's deletion time.

use crate::mapping::{Backing, END};
use crate::ondisk::checksum::crc32c;
use crate::ondisk::features::{Compatible, RoCompat};
use crate::ondisk::inode::Inode;
use crate::ondisk::{read_u32, write_u32};
use crate::store::cache::Role;
use crate::store::state::{Effect, State};
use crate::{Defect, Result, Structure};

const ORPHAN_BLOCK_MAGIC: u32 = 0x0B10_CA04;
const ORPHAN_BLOCK_TAIL: usize = 8;
/// mke2fs makes at most 512 blocks.
const MAX_ORPHAN_FILE_SIZE: u64 = 32 << 20;

/// An entry of the orphan file.
#[derive(Clone, Copy)]
pub(crate) struct FiledOrphan {
    pub(crate) number: u32,
    block: u64,
    offset: usize,
}

impl State {
    /// Does nothing if it is one already. The caller stores `inode`.
    pub(crate) fn add_orphan(&mut self, inode: &mut Inode) {
        if !self.orphans.contains_key(&inode.number) {
            inode.set_next_orphan(self.totals.first_orphan);
            self.note_predecessor(self.totals.first_orphan, Some(inode.number));
            self.note_predecessor(inode.number, Some(0));
            self.totals.first_orphan = inode.number;
        }
    }

    /// Does nothing if it is not one. The caller stores `inode`.
    pub(crate) fn remove_orphan(&mut self, inode: &mut Inode) -> Result<()> {
        let Some(&predecessor) = self.orphans.get(&inode.number) else { return Ok(()) };
        self.link_orphans(predecessor, inode.next_orphan())?;
        self.note_predecessor(inode.number, None);
        inode.set_next_orphan(0);
        Ok(())
    }

    fn link_orphans(&mut self, predecessor: u32, next: u32) -> Result<()> {
        self.note_predecessor(next, Some(predecessor));
        if predecessor == 0 {
            self.totals.first_orphan = next;
            return Ok(());
        }
        self.update(predecessor, |_, inode| {
            inode.set_next_orphan(next);
            Ok(())
        })
    }

    fn note_predecessor(&mut self, number: u32, predecessor: Option<u32>) {
        let predecessor_before = match predecessor {
            _ if number == 0 => return,
            Some(predecessor) => self.orphans.insert(number, predecessor),
            None => self.orphans.remove(&number),
        };
        self.effects.push(Effect::Orphan { number, predecessor_before });
    }

    /// Follows the list that a crash left. Gives its last sound member if it is broken after that.
    pub(crate) fn load_orphans(&mut self) -> Option<u32> {
        let (mut predecessor, mut number) = (0, self.totals.first_orphan);
        while number != 0 {
            let Some(inode) = self.new_orphan(number) else { return Some(predecessor) };
            self.orphans.insert(number, predecessor);
            (predecessor, number) = (number, inode.next_orphan());
        }
        None
    }

    fn new_orphan(&mut self, number: u32) -> Option<Inode> {
        let possible = number >= self.layout.first_inode && !self.orphans.contains_key(&number);
        possible.then(|| self.inode(number).ok())?
    }

    /// Ends a broken list after `last`. The orphans after it are leaked, which loses no file.
    pub(crate) fn cut_orphans(&mut self, last: u32) -> Result<()> {
        self.edit_superblock(|_| ());
        self.link_orphans(last, 0)
    }

    /// The file in which newer kernels keep their orphans, and its entries, if it may have some.
    pub(crate) fn filed_orphans(&mut self) -> Result<Option<(Inode, Vec<FiledOrphan>)>> {
        let features = self.layout.features;
        if !features.compatible.contains(Compatible::ORPHAN_FILE)
            || !features.ro_compat.contains(RoCompat::ORPHAN_PRESENT)
        {
            return Ok(None);
        }
        let file = self.inode(self.superblock().orphan_file_inum.get())?;
        let damaged =
            |defect| Structure::OrphanFile.damaged(defect, "the orphan file is malformed");
        if file.size() > MAX_ORPHAN_FILE_SIZE {
            return Err(damaged(Defect::OutOfRange));
        }
        let mut filed = Vec::new();
        for logical in 0..file.size() / self.layout.block_size {
            let Backing::Written(block) = self.run_at(&file, logical)?.backing else {
                return Err(damaged(Defect::Missing));
            };
            let bytes = self.cache.read(block)?;
            let (entries, tail) = bytes.split_at(bytes.len() - ORPHAN_BLOCK_TAIL);
            let checksum = orphan_block_checksum(&file, block, entries);
            if read_u32(tail, 0) != ORPHAN_BLOCK_MAGIC {
                return Err(damaged(Defect::Malformed));
            } else if checksum.is_some_and(|sum| sum != read_u32(tail, 4)) {
                return Err(damaged(Defect::Checksum));
            }
            let all = (0..entries.len()).step_by(4).map(|offset| FiledOrphan {
                number: read_u32(entries, offset),
                block,
                offset,
            });
            filed.extend(all.filter(|orphan| orphan.number != 0));
        }
        Ok(Some((file, filed)))
    }

    /// Moves one entry of the orphan file to the list.
    pub(crate) fn adopt_orphan(&mut self, file: &Inode, orphan: FiledOrphan) -> Result<()> {
        let FiledOrphan { number, block, offset } = orphan;
        let bytes = self.cache.edit(block, Role::Plain)?;
        write_u32(bytes, offset, 0);
        let (entries, tail) = bytes.split_at_mut(bytes.len() - ORPHAN_BLOCK_TAIL);
        if let Some(sum) = orphan_block_checksum(file, block, entries) {
            write_u32(tail, 4, sum);
        }
        let Some(mut inode) = self.new_orphan(number) else { return Ok(()) };
        self.add_orphan(&mut inode);
        self.store(&inode)
    }

    /// Frees a step's worth of the blocks past a file's end, or of a nameless node and then the
    /// node itself. Gives where to go on from, and until then keeps it an orphan.
    pub(crate) fn truncate_step(
        &mut self,
        inode: &mut Inode,
        from: u64,
        deleting: bool,
    ) -> Result<Option<u64>> {
        let kept = if deleting { 0 } else { inode.size().div_ceil(self.layout.block_size) };
        let left = self.unmap(inode, kept.max(from)..END)?;
        if !left.is_empty() {
            self.add_orphan(inode);
        } else if deleting || inode.links() > 0 {
            self.remove_orphan(inode)?;
        }
        if left.is_empty() && deleting {
            self.release_attribute_block(inode)?;
            self.free_inode(inode)?;
        } else {
            self.store(inode)?;
        }
        Ok((!left.is_empty()).then_some(left.start))
    }
}

fn orphan_block_checksum(file: &Inode, block: u64, entries: &[u8]) -> Option<u32> {
    file.checksum_seed.map(|seed| crc32c(crc32c(seed, &block.to_le_bytes()), entries))
}
