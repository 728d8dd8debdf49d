use sectorlock_ext4::{Ext4, FormatOptions};

use super::filesystem::Sealed;
use super::{
    Changes, DirEntry, Filesystem, Formatting, Metadata, NewNode, NodeId, RenameMode, Report,
    Result, SpaceChange, Statistics, Summary, XattrMode,
};

const LABEL_BYTES: usize = 16;

pub(super) fn format_options(formatting: &Formatting) -> FormatOptions {
    let (uid, gid) = formatting.owner;
    let mut options = FormatOptions::new().with_owner(uid, gid);
    if let Some(bytes) = formatting.block_size {
        options = options.with_block_size(bytes);
    }
    if let Some(label) = &formatting.label {
        // The volume's header holds a longer label, so this one is only shortened.
        let end = (0..=LABEL_BYTES).rfind(|&end| label.is_char_boundary(end)).unwrap_or(0);
        options = options.with_label(&label.as_bytes()[..end]);
    }
    if let Some(uuid) = formatting.uuid {
        options = options.with_uuid(uuid);
    }
    if let Some(time) = formatting.time {
        options = options.with_time(time);
    }
    if let Some(nodes) = formatting.nodes {
        options = options.with_inodes(nodes);
    }
    options
}

/// Implements each method by `Ext4`'s own of the same name.
macro_rules! forward {
    ($(fn $name:ident(&self $(, $argument:ident: $type:ty)*) $(-> $result:ty)?;)*) => {$(
        fn $name(&self $(, $argument: $type)*) $(-> $result)? {
            Ext4::$name(self $(, $argument)*)
        }
    )*};
}

impl Sealed for Ext4 {}

impl Filesystem for Ext4 {
    fn name(&self) -> &'static str {
        "ext4"
    }

    fn lifetime_bytes_written(&self) -> Option<u64> {
        Some(Ext4::lifetime_bytes_written(self))
    }

    forward! {
        fn read_only_reason(&self) -> Option<String>;
        fn damage(&self) -> Option<String>;
        fn missing_changes(&self) -> Option<String>;
        fn set_read_only(&self, reason: &str);
        fn root(&self) -> NodeId;
        fn summary(&self) -> Summary;
        fn statistics(&self) -> Result<Statistics>;
        fn lookup(&self, dir: NodeId, name: &[u8]) -> Result<Metadata>;
        fn metadata(&self, id: NodeId) -> Result<Metadata>;
        fn change(&self, id: NodeId, changes: &Changes) -> Result<Metadata>;
        fn create(&self, dir: NodeId, name: &[u8], node: &NewNode<'_>) -> Result<Metadata>;
        fn create_unlinked(&self, dir: NodeId, node: &NewNode<'_>) -> Result<Metadata>;
        fn link(&self, id: NodeId, dir: NodeId, name: &[u8]) -> Result<Metadata>;
        fn unlink(&self, dir: NodeId, name: &[u8]) -> Result<()>;
        fn remove_dir(&self, dir: NodeId, name: &[u8]) -> Result<()>;
        fn rename(
            &self, from_dir: NodeId, from: &[u8], to_dir: NodeId, to: &[u8], mode: RenameMode
        ) -> Result<()>;
        fn read_link(&self, id: NodeId) -> Result<Vec<u8>>;
        fn read_dir(
            &self, dir: NodeId, cursor: u64, visit: &mut dyn FnMut(DirEntry<'_>) -> bool
        ) -> Result<()>;
        fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize>;
        fn write(&self, id: NodeId, offset: u64, data: &[u8]) -> Result<usize>;
        fn change_space(
            &self, id: NodeId, offset: u64, length: u64, change: SpaceChange
        ) -> Result<()>;
        fn seek_data(&self, id: NodeId, offset: u64) -> Result<u64>;
        fn seek_hole(&self, id: NodeId, offset: u64) -> Result<u64>;
        fn xattr(&self, id: NodeId, name: &[u8]) -> Result<Vec<u8>>;
        fn xattr_names(&self, id: NodeId) -> Result<Vec<Vec<u8>>>;
        fn set_xattr(&self, id: NodeId, name: &[u8], value: &[u8], mode: XattrMode) -> Result<()>;
        fn remove_xattr(&self, id: NodeId, name: &[u8]) -> Result<()>;
        fn pin(&self, id: NodeId);
        fn unpin(&self, id: NodeId, count: u64) -> Result<()>;
        fn sync(&self) -> Result<()>;
        fn sync_data(&self, id: NodeId) -> Result<()>;
        fn close(&self) -> Result<()>;
        fn grow(&self) -> Result<()>;
        fn growth_limit(&self) -> u64;
        fn check(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Report>;
    }
}
