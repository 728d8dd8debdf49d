//! The count of bytes written since formatting, against what the device saw.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sectorlock_block::{BlockDevice, MemoryDevice, Result};
use sectorlock_ext4::{Ext4, Filesystem, FormatOptions, OpenOptions, format};

use crate::image::{Image, MIB, new_file};

struct Counting(MemoryDevice, AtomicU64);

impl BlockDevice for Counting {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn sector_size(&self) -> usize {
        self.0.sector_size()
    }

    fn is_read_only(&self) -> bool {
        false
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.0.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.1.fetch_add(data.len() as u64, Relaxed);
        self.0.write_at(offset, data)
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }
}

fn formatted(block_size: u32) -> Arc<Counting> {
    let device = Arc::new(Counting(MemoryDevice::new(16 * MIB).with_sector_size(4096), 0.into()));
    format(device.clone(), &FormatOptions::new().with_block_size(block_size)).unwrap();
    device
}

/// The count that would be found if the program died now.
fn stored_count(device: &Counting) -> u64 {
    Ext4::open(device.0.clone(), &OpenOptions::new().with_read_only(true))
        .unwrap()
        .lifetime_bytes_written()
        .unwrap()
}

#[test]
fn the_count_is_exact_after_each_close() {
    for device in [1024, 4096].map(formatted) {
        for name in ["a", "b", "c"] {
            assert_eq!(stored_count(&device), device.1.load(Relaxed));
            let filesystem = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
            filesystem.write(new_file(&filesystem, name), 7, &[1; 50_000]).unwrap();
            filesystem.sync().unwrap();
            assert_eq!(filesystem.lifetime_bytes_written().unwrap(), device.1.load(Relaxed));
        }
    }
}

#[test]
fn a_crash_loses_little_of_the_count_and_none_after_a_sync() {
    let device = formatted(4096);
    let filesystem = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
    let (file, data) = (new_file(&filesystem, "overwritten"), vec![1; 4 << 20]);
    for _ in 0..40 {
        filesystem.write(file, 0, &data).unwrap();
        let written = device.1.load(Relaxed);
        let bounds = written.saturating_sub(68 * MIB)..=written + 1024 * MIB;
        assert!(bounds.contains(&stored_count(&device)));
    }
    filesystem.sync().unwrap();
    assert!(stored_count(&device) >= device.1.load(Relaxed));
}

#[test]
fn the_count_goes_on_from_that_of_e2fsprogs() {
    let Some(image) = Image::made_by_mke2fs(16 * MIB, "-t ext4") else { return };
    image.debugfs("ssv kbytes_written 512000").unwrap();
    let filesystem = image.open();
    filesystem.write(new_file(&filesystem, "file"), 0, &vec![1; 7 << 20]).unwrap();
    image.close_and_judge(&filesystem);
    let shown = image.debugfs("stats -h").unwrap();
    assert!(shown.contains(" 507 MB"), "{shown}");
}
