//! Header backups. As with cryptsetup, a backup is the header and its key slots, byte for byte.

use std::ops::Range;

use sectorlock_block::{BlockDevice, Unaligned};

use super::wrapping::AREA_ALIGNMENT;
use super::{LuksHeader, enlarge, load, pieces};
use crate::{Error, Result};

impl<D: BlockDevice> LuksHeader<D> {
    /// The size of a backup in bytes.
    pub fn backup_size(&self) -> u64 {
        self.metadata.size.next_multiple_of(AREA_ALIGNMENT)
    }

    /// Whether the payload begins within the header's own size, so that they cannot share a device.
    pub fn is_detached(&self) -> bool {
        self.metadata.segment.offset < self.metadata.size
    }

    /// Copies the header and its key slots to `target`, which is enlarged if need be, and flushed.
    ///
    /// The backup opens the volume with today's passphrases until it is reencrypted, even if they change.
    ///
    /// # Errors
    /// [`Error::HeaderChanged`] if another program edited the key slots since they were read, for
    /// the copy may then be half of each. [`Error::Reencrypting`], for the copy would be out of date
    /// with the next step. Or if either device fails.
    pub fn backup(&self, target: &dyn BlockDevice) -> Result<()> {
        if self.metadata.reencryption().is_some() {
            return Err(Error::Reencrypting);
        }
        let target = Unaligned::new(target);
        enlarge(&target, self.backup_size())?;
        copy(&self.device, &target, 0..self.metadata.size)?;
        if !load(&self.device)?.1.has_slots_of(&self.metadata) {
            return Err(Error::HeaderChanged);
        }
        Ok(())
    }
}

pub(super) fn copy(
    source: &dyn BlockDevice,
    target: &dyn BlockDevice,
    range: Range<u64>,
) -> Result<()> {
    let mut buffer = Vec::new();
    for (offset, length) in pieces(range) {
        buffer.resize(length, 0);
        source.read_at(offset, &mut buffer)?;
        target.write_at(offset, &buffer)?;
    }
    Ok(target.flush()?)
}
