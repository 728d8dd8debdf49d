//! The payload as a tool sees it that someone runs by hand.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Payload;
use crate::block::{BlockDevice, Result};

impl Payload {
    /// The [decrypted sectors](Self::device), for programs such as e2fsck.
    ///
    /// They differ in one case. If the volume is writable, and holds an ext4 whose superblock or
    /// descriptors are damaged, the parts of its inode tables that were never used read as zeros
    /// until they are written. e2fsck would take their noise for inodes, and clear sound ones too.
    pub fn device_for_tools(&self) -> Arc<dyn BlockDevice> {
        let (device, sector) = (self.device(), self.volume().sector_size() as u64);
        let noise = (!device.is_read_only() && !crate::fs::has_replaced_ext4(&device))
            .then(|| sectorlock_ext4::noise_that_e2fsck_would_read(device.clone()).ok());
        let (mut masks, mut reached) = (BTreeMap::new(), 0);
        for bytes in noise.flatten().unwrap_or_default() {
            let (start, end) = (bytes.start.next_multiple_of(sector), bytes.end / sector * sector);
            if (reached..end).contains(&start) {
                masks.insert(end, start);
                reached = end;
            }
        }
        if masks.is_empty() { device } else { Arc::new(Masked { device, masks: masks.into() }) }
    }
}

struct Masked {
    device: Arc<dyn BlockDevice>,
    /// The start of each range that reads as zeros, by its end. They do not overlap.
    masks: Mutex<BTreeMap<u64, u64>>,
}

impl Masked {
    fn masks(&self) -> MutexGuard<'_, BTreeMap<u64, u64>> {
        self.masks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn overlapping(&self, start: u64, end: u64) -> Vec<Range<u64>> {
        let masks = self.masks();
        let later = masks.range(start + 1..).map(|(&end, &start)| start..end);
        later.take_while(|mask| mask.start < end).collect()
    }
}

impl BlockDevice for Masked {
    fn size(&self) -> u64 {
        self.device.size()
    }

    fn sector_size(&self) -> usize {
        self.device.sector_size()
    }

    fn is_read_only(&self) -> bool {
        self.device.is_read_only()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.device.read_at(offset, buffer)?;
        let end = offset + buffer.len() as u64;
        for mask in self.overlapping(offset, end) {
            let (from, to) = (mask.start.max(offset) - offset, mask.end.min(end) - offset);
            buffer[from as usize..to as usize].fill(0);
        }
        Ok(())
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.device.write_at(offset, data)?;
        let end = offset + data.len() as u64;
        for mask in self.overlapping(offset, end) {
            let mut masks = self.masks();
            masks.remove(&mask.end);
            let rest = [mask.start..offset, end..mask.end].into_iter();
            masks.extend(rest.filter(|part| !part.is_empty()).map(|part| (part.end, part.start)));
        }
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        self.device.flush()
    }
}
