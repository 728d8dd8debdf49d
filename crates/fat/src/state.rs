//! Everything that an open filesystem remembers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use sectorlock_block::{BlockDevice, Unaligned};

use crate::chain::{Chains, chain_cache};
use crate::directory::Index;
use crate::error::bad_boot_sector;
use crate::nodes::Nodes;
use crate::ondisk::layout::Layout;
use crate::ondisk::put;
use crate::probe::read_layout;
use crate::store::{Stage, Store};
use crate::table::Space;
use crate::{Defect, Error, NodeId, OpenOptions, Result};

pub(crate) const INFO_SIGNATURE: &[u8] = b"RRaA";
pub(crate) const INFO_FREE_COUNT: usize = 488;
/// The entry of the table that holds marks, and stands for no cluster.
const MARKS: u32 = 1;
const USUAL_CACHE_SIZE: usize = 8 << 20;

pub(crate) struct State {
    pub(crate) layout: Layout,
    pub(crate) store: Store,
    pub(crate) space: Space,
    pub(crate) chains: Chains,
    /// How many links of chains have been read from the table.
    pub(crate) links_followed: u64,
    /// Those of recent directories.
    pub(crate) indexes: HashMap<NodeId, Index>,
    pub(crate) nodes: Nodes,
    /// Why it takes no changes, short of a failure.
    pub(crate) read_only: Option<String>,
    /// It was found marked as in use. The marks stay, so that fsck reclaims what leaked.
    crashed: bool,
    changed: bool,
    fixed_time: Option<SystemTime>,
    pub(crate) owner: (u32, u32),
}

impl State {
    pub(crate) fn open(device: Arc<dyn BlockDevice>, options: &OpenOptions) -> Result<Self> {
        let device = Arc::new(Unaligned::new(device));
        let layout = read_layout(&device)?;
        let (needed, found) = (layout.offset_of(layout.cluster_numbers().end), device.size());
        if needed > found {
            let how = format!("it needs {needed} bytes, and the device has {found}");
            return bad_boot_sector(Defect::Truncated, &how);
        }
        let read_only = if layout.is_exfat() {
            Some("writing to exFAT is not supported".to_owned())
        } else {
            (options.is_read_only() || device.is_read_only())
                .then(|| "it was opened read-only".into())
        };
        let cache_size = options.cache_size().unwrap_or(USUAL_CACHE_SIZE);
        let store = Store::new(device, layout.clone(), cache_size);
        let (space, indexes, nodes) = Default::default();
        let (crashed, changed, fixed_time) = (false, false, options.fixed_time());
        Ok(Self {
            layout,
            store,
            space,
            chains: chain_cache(),
            links_followed: 0,
            indexes,
            nodes,
            read_only,
            crashed,
            changed,
            fixed_time,
            owner: options.owner(),
        })
    }

    /// Reads the marks, and gives whether an earlier use may have left damage. Windows NT and Linux
    /// set the boot sector's mark, and macOS, FreeBSD and older Windows the table's.
    pub(crate) fn read_marks(&mut self) -> Result<bool> {
        let mut is_suspect = match self.layout.dirty_flag {
            Some(at) => {
                self.crashed = self.store.bytes(0)?[at] & 1 != 0;
                false
            }
            // With no place for that mark, any earlier use may have crashed.
            None => !self.layout.is_exfat(),
        };
        if let Some(clean) = self.layout.variant.clean_bit() {
            let marks = self.successor(MARKS)?;
            self.crashed |= marks & clean == 0;
            is_suspect |= marks & clean >> 1 == 0;
        }
        Ok(is_suspect || self.crashed)
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.fixed_time.unwrap_or_else(SystemTime::now)
    }

    /// Called before each change.
    pub(crate) fn begin(&mut self) -> Result<()> {
        self.store.check_not_failed()?;
        if self.read_only.is_some() {
            return Err(Error::ReadOnly);
        }
        if !std::mem::replace(&mut self.changed, true) {
            self.mark(true, u32::MAX)?;
            // No change may reach the device before the marks.
            self.store.commit()?;
        }
        Ok(())
    }

    fn mark(&mut self, in_use: bool, free_count: u32) -> Result<()> {
        if let Some(info) = self.layout.info
            && self.store.bytes(info)?.starts_with(INFO_SIGNATURE)
        {
            let record = |info: &mut [u8]| put(info, INFO_FREE_COUNT, &free_count.to_le_bytes());
            self.store.edit(Stage::Prepare, info, record)?;
        }
        if let Some(clean) = self.layout.variant.clean_bit() {
            let others = self.successor(MARKS)? & !clean;
            self.set_successor(
                Stage::Prepare,
                MARKS,
                if in_use { others } else { others | clean },
            )?;
        }
        let Some(at) = self.layout.dirty_flag else { return Ok(()) };
        self.store.edit(Stage::Prepare, 0, |boot| boot[at] = boot[at] & !1 | u8::from(in_use))
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        self.store.check_not_failed()?;
        if self.changed {
            for (id, _) in std::mem::take(&mut self.nodes.pins) {
                self.reap(id)?;
            }
            self.commit()?;
            let free = if self.layout.info.is_some() { self.free_clusters()? } else { 0 };
            self.mark(self.crashed, free)?;
            self.commit()?;
            self.changed = false;
        }
        self.read_only.get_or_insert_with(|| "it is closed".into());
        Ok(())
    }
}
