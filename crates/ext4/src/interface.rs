//! [`Ext4`] as a [`Filesystem`]. A trait takes one block, so the larger operations stay in `ops`.

use crate::filesystem::MAX_NAME_LENGTH;
use crate::{
    Changes, Damage, DirEntry, Ext4, Filesystem, Metadata, NewNode, NodeId, RenameMode, Report,
    Result, SpaceChange, Statistics, Summary, XattrMode,
};

impl Filesystem for Ext4 {
    fn name(&self) -> &'static str {
        "ext4"
    }

    fn can_grow(&self) -> bool {
        true
    }

    fn can_discard(&self) -> bool {
        true
    }

    fn summary(&self) -> Summary {
        crate::open::summarise(self.state.lock().superblock())
    }

    fn statistics(&self) -> Result<Statistics> {
        let state = self.state.lock();
        let mut all = Statistics::default();
        all.block_size = self.block_size as u32;
        all.blocks = state.layout.blocks.saturating_sub(state.system_blocks.total());
        all.free_blocks = state.totals.free_blocks;
        all.available_blocks = all.free_blocks.saturating_sub(state.emergency_blocks());
        all.inodes = state.layout.inodes().into();
        all.free_inodes = state.totals.free_inodes.into();
        all.max_name_length = MAX_NAME_LENGTH as u32;
        Ok(all)
    }

    fn lifetime_bytes_written(&self) -> Option<u64> {
        Some(self.state.lock().lifetime_bytes(self.disk.count.written()))
    }

    fn read_only_reason(&self) -> Option<String> {
        self.disk.failure().or(self.frozen.get().map(String::as_str)).map(str::to_owned)
    }

    fn damage(&self) -> Option<Damage> {
        self.damage.clone()
    }

    fn missing_changes(&self) -> Option<Damage> {
        self.missing_changes.clone()
    }

    fn set_read_only(&self, reason: &str) {
        if self.frozen.get().is_none() {
            self.disk.fail(reason);
        }
    }

    fn sync_data(&self, _: NodeId) -> Result<()> {
        // All files share one transaction, so which one is meant makes no difference.
        let mut writer = self.writer.lock();
        let reshaped = self.state.lock().reshaped;
        if reshaped { self.commit(&mut writer) } else { self.disk.flush() }
    }

    fn root(&self) -> NodeId {
        Ext4::root(self)
    }

    fn lookup(&self, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        Ext4::lookup(self, dir, name)
    }

    fn metadata(&self, id: NodeId) -> Result<Metadata> {
        Ext4::metadata(self, id)
    }

    fn change(&self, id: NodeId, changes: &Changes) -> Result<Metadata> {
        Ext4::change(self, id, changes)
    }

    fn create(&self, dir: NodeId, name: &[u8], node: &NewNode<'_>) -> Result<Metadata> {
        Ext4::create(self, dir, name, node)
    }

    fn create_unlinked(&self, dir: NodeId, node: &NewNode<'_>) -> Result<Metadata> {
        Ext4::create_unlinked(self, dir, node)
    }

    fn link(&self, id: NodeId, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        Ext4::link(self, id, dir, name)
    }

    fn unlink(&self, dir: NodeId, name: &[u8]) -> Result<()> {
        Ext4::unlink(self, dir, name)
    }

    fn remove_dir(&self, dir: NodeId, name: &[u8]) -> Result<()> {
        Ext4::remove_dir(self, dir, name)
    }

    fn rename(
        &self,
        from_dir: NodeId,
        from: &[u8],
        to_dir: NodeId,
        to: &[u8],
        mode: RenameMode,
    ) -> Result<()> {
        Ext4::rename(self, from_dir, from, to_dir, to, mode)
    }

    fn read_link(&self, id: NodeId) -> Result<Vec<u8>> {
        Ext4::read_link(self, id)
    }

    fn read_dir(
        &self,
        dir: NodeId,
        cursor: u64,
        visit: &mut dyn FnMut(DirEntry<'_>) -> bool,
    ) -> Result<()> {
        Ext4::read_dir(self, dir, cursor, visit)
    }

    fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        Ext4::read(self, id, offset, buffer)
    }

    fn write(&self, id: NodeId, offset: u64, data: &[u8]) -> Result<usize> {
        Ext4::write(self, id, offset, data)
    }

    fn change_space(
        &self,
        id: NodeId,
        offset: u64,
        length: u64,
        change: SpaceChange,
    ) -> Result<()> {
        Ext4::change_space(self, id, offset, length, change)
    }

    fn seek_data(&self, id: NodeId, offset: u64) -> Result<u64> {
        Ext4::seek_data(self, id, offset)
    }

    fn seek_hole(&self, id: NodeId, offset: u64) -> Result<u64> {
        Ext4::seek_hole(self, id, offset)
    }

    fn xattr(&self, id: NodeId, name: &[u8]) -> Result<Vec<u8>> {
        Ext4::xattr(self, id, name)
    }

    fn xattr_names(&self, id: NodeId) -> Result<Vec<Vec<u8>>> {
        Ext4::xattr_names(self, id)
    }

    fn set_xattr(&self, id: NodeId, name: &[u8], value: &[u8], mode: XattrMode) -> Result<()> {
        Ext4::set_xattr(self, id, name, value, mode)
    }

    fn remove_xattr(&self, id: NodeId, name: &[u8]) -> Result<()> {
        Ext4::remove_xattr(self, id, name)
    }

    fn pin(&self, id: NodeId) {
        Ext4::pin(self, id)
    }

    fn unpin(&self, id: NodeId, count: u64) -> Result<()> {
        Ext4::unpin(self, id, count)
    }

    fn sync(&self) -> Result<()> {
        Ext4::sync(self)
    }

    fn close(&self) -> Result<()> {
        Ext4::close(self)
    }

    fn grow(&self) -> Result<()> {
        Ext4::grow(self)
    }

    fn growth_limit(&self) -> u64 {
        Ext4::growth_limit(self)
    }

    fn check(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Report> {
        Ext4::check(self, progress)
    }
}
