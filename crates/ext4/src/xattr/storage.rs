//! Loading and storing all the extended attributes of an inode.

use super::packing::{self, Attribute, BLOCK_HEADER, BlockCodec, MAGIC, TERMINATOR};
use crate::allocation::blocks::AllocationRequest;
use crate::ondisk::features::Compatible;
use crate::ondisk::inode::Inode;
use crate::ondisk::{read_u32, write_u32};
use crate::store::cache::Role;
use crate::store::state::State;
use crate::{Defect, Error, Result, Structure};

impl State {
    pub(super) fn attributes(&mut self, inode: &Inode) -> Result<Vec<Attribute>> {
        let (table, slot) = self.inode_slot(inode.number)?;
        let mut attributes = match table[slot][inode.length()..].split_first_chunk::<4>() {
            Some((magic, area)) if self.inode_room(inode) > 0 && read_u32(magic, 0) == MAGIC => {
                packing::unpack(area, 0).ok_or_else(|| {
                    inode.damaged(Structure::Xattr, Defect::Malformed, "has malformed attributes")
                })?
            }
            _ => Vec::new(),
        };
        attributes.extend(self.block_attributes(inode)?);
        Ok(attributes)
    }

    /// Replaces all of them. The caller stores `inode`, which seals its slot.
    pub(super) fn set_attributes(
        &mut self,
        inode: &mut Inode,
        mut all: Vec<Attribute>,
    ) -> Result<()> {
        if !self.layout.features.compatible.contains(Compatible::EXT_ATTR) {
            self.edit_superblock(|s| s.edit_features(|f| f.compatible |= Compatible::EXT_ATTR));
        }
        // The largest that fit stay in the inode, which leaves the most room in the block.
        all.sort_by_key(|attribute| std::cmp::Reverse(attribute.size()));
        let mut room = self.inode_room(inode);
        let (inside, mut outside): (Vec<_>, Vec<_>) = all.into_iter().partition(|attribute| {
            room.checked_sub(attribute.size()).inspect(|&left| room = left).is_some()
        });
        let block_room = self.layout.block_size as usize - BLOCK_HEADER - TERMINATOR;
        if outside.iter().map(Attribute::size).sum::<usize>() > block_room {
            return Err(Error::AttributesFull);
        }
        outside.sort_by(|left, right| left.rank().cmp(&right.rank()));
        if outside != self.block_attributes(inode)? {
            self.set_block_attributes(inode, &outside)?;
        }

        let area = &mut self.edit_inode_slot(inode.number)?[inode.length()..];
        area.fill(0);
        if !inside.is_empty() {
            write_u32(area, 0, MAGIC);
            packing::pack(&mut area[4..], 0, &inside);
        }
        Ok(())
    }

    /// Lets go of an inode's attribute block, and frees it if no other file shares it.
    pub(crate) fn release_attribute_block(&mut self, inode: &mut Inode) -> Result<()> {
        let number = inode.xattr_block();
        if number == 0 {
            return Ok(());
        }
        self.block_attributes(inode)?;
        match BlockCodec::references(&self.cache.read(number)?) {
            ..=1 => self.free_blocks(number..number + 1, true)?,
            shared => {
                self.codec(number).set_references(self.cache.edit(number, Role::Plain)?, shared - 1)
            }
        }
        inode.set_xattr_block(0);
        inode.add_blocks(-1);
        Ok(())
    }

    /// The bytes that attributes may take in the inode itself.
    fn inode_room(&self, inode: &Inode) -> usize {
        let has_extra_fields = inode.length() > 128;
        let room = self.layout.inode_size.saturating_sub(inode.length() + 4 + TERMINATOR);
        if has_extra_fields { room } else { 0 }
    }

    fn codec(&self, number: u64) -> BlockCodec {
        BlockCodec { number, seed: self.layout.checksum_seed }
    }

    fn block_attributes(&mut self, inode: &Inode) -> Result<Vec<Attribute>> {
        let number = inode.xattr_block();
        if number == 0 {
            return Ok(Vec::new());
        }
        self.check_owned(inode, number..number + 1)?;
        let attributes = self.codec(number).unpack(&self.cache.read(number)?);
        let how = || format!("has a bad attribute block, {number}");
        attributes.map_err(|defect| inode.damaged(Structure::Xattr, defect, how()))
    }

    fn set_block_attributes(&mut self, inode: &mut Inode, attributes: &[Attribute]) -> Result<()> {
        let old = inode.xattr_block();
        let shared = old != 0 && BlockCodec::references(&self.cache.read(old)?) > 1;
        if shared || attributes.is_empty() {
            self.release_attribute_block(inode)?;
        }
        if attributes.is_empty() {
            return Ok(());
        }
        if inode.xattr_block() == 0 {
            let request =
                AllocationRequest { owner: inode.number, logical: 0, count: 1, goal: None };
            inode.set_xattr_block(self.allocate_blocks(request)?.start);
            inode.add_blocks(1);
        }
        let codec = self.codec(inode.xattr_block());
        codec.pack(self.cache.replace(codec.number, Role::Plain), attributes);
        Ok(())
    }
}
