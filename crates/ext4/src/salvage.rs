//! Finding nodes through the inode tables, when the directories that name them are lost.

use crate::NodeId;
use crate::allocation::groups::Bitmap;
use crate::ondisk::bitmap;
use crate::ondisk::inode::Inode;
use crate::store::state::State;

impl State {
    /// Every node that is sound and counts a name, but for the root and the filesystem's own.
    pub(crate) fn all_nodes(&mut self) -> Vec<NodeId> {
        let (layout, hidden) = (self.layout, self.superblock().hidden_inodes());
        let (per_block, mut nodes) = (layout.block_size / layout.inode_size as u64, Vec::new());
        for number in 0..layout.groups() {
            let Ok(group) = self.readable_group(number) else { continue };
            // Without the bitmap, an inode's own checksum and count of names must decide.
            let map = self.group(number).and_then(|own| self.bitmap(&own, Bitmap::Inodes)).ok();
            for block in group.used_table(&layout) {
                let Ok(bytes) = self.cache.read(block) else { continue };
                let indices =
                    (block - group.inode_table) * per_block..group.used_inodes(&layout).into();
                for (index, slot) in indices.zip(bytes.chunks(layout.inode_size)) {
                    let inode = number * layout.inodes_per_group + index as u32 + 1;
                    if inode >= layout.first_inode
                        && !hidden.contains(&inode)
                        && map
                            .as_ref()
                            .is_none_or(|map| bitmap::is_all(map, index..index + 1, true))
                        && Inode::decode(slot, inode, &layout).is_ok_and(|node| node.links() > 0)
                    {
                        nodes.push(NodeId(inode.into()));
                    }
                }
            }
        }
        nodes
    }
}
