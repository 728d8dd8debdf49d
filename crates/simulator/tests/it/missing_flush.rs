//! The simulator can fail: with any one kind of flush taken out, it finds the damage.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_simulator::{Device, Stack, run_power_cuts};

use crate::luks::Luks;

/// What the filesystem wrote last, by the header that every block of the journal starts with.
#[derive(Clone, Copy, PartialEq)]
enum Written {
    Transaction,
    CommitBlock,
    JournalTail,
    Home,
}

impl Written {
    fn of(data: &[u8]) -> Self {
        match data[..8] {
            [0xC0, 0x3B, 0x39, 0x98, 0, 0, 0, 2] => Self::CommitBlock,
            [0xC0, 0x3B, 0x39, 0x98, 0, 0, 0, 4] => Self::JournalTail,
            [0xC0, 0x3B, 0x39, 0x98, ..] => Self::Transaction,
            _ => Self::Home,
        }
    }
}

/// Drops each flush that follows one kind of write.
struct FlushDroppingDevice {
    device: Device,
    after: Written,
    dropping: AtomicBool,
}

impl BlockDevice for FlushDroppingDevice {
    fn size(&self) -> u64 {
        self.device.size()
    }

    fn sector_size(&self) -> usize {
        self.device.sector_size()
    }

    fn is_read_only(&self) -> bool {
        false
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> sectorlock_block::Result<()> {
        self.device.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, data: &[u8]) -> sectorlock_block::Result<()> {
        self.dropping.store(Written::of(data) == self.after, Ordering::Relaxed);
        self.device.write_at(offset, data)
    }

    fn flush(&self) -> sectorlock_block::Result<()> {
        if self.dropping.swap(false, Ordering::Relaxed) { Ok(()) } else { self.device.flush() }
    }
}

struct WithoutFlush(Written);

impl Stack for WithoutFlush {
    fn create(&self, size: u64) -> MemoryDevice {
        Luks::xts(512).create(size)
    }

    fn open(&self, disk: Device) -> Result<Device, String> {
        let device = Luks::xts(512).open(disk)?;
        Ok(Arc::new(FlushDroppingDevice { device, after: self.0, dropping: false.into() }))
    }
}

fn assert_caught(after: Written, seed: u64) {
    let finding = run_power_cuts(&WithoutFlush(after), seed, 3000, false);
    println!("{}", finding.expect_err("the missing flush went unnoticed"));
}

#[test]
fn the_flush_before_a_commit_block() {
    assert_caught(Written::Transaction, 0);
}

#[test]
fn the_flush_after_a_commit_block() {
    assert_caught(Written::CommitBlock, 0);
}

#[test]
fn the_flush_after_a_checkpoint() {
    assert_caught(Written::Home, 0);
}

#[test]
fn the_flush_after_the_tail_moves() {
    // Few cuts fall just after a checkpoint, so this starts near a seed where one does.
    assert_caught(Written::JournalTail, 0);
}
