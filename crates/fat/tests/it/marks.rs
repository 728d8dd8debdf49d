//! The two marks of a filesystem that is in use, and the mark of a failed request.

use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_fat::{Filesystem, Variant};
use sectorlock_testkit::{scratch_folder, tool};

use crate::support::{SHAPES, assert_clean, formatted, open};

/// Where things are in a FAT16 or FAT32 that holds one small file.
struct Sample {
    image: Vec<u8>,
    boot_flag: usize,
    /// The last byte of the first table's second entry, and the clean bit in it.
    marks: usize,
    clean: u8,
    /// The table's entry for the file.
    file: std::ops::Range<usize>,
}

fn samples() -> impl Iterator<Item = Sample> {
    SHAPES.into_iter().skip(1).map(|(variant, size)| {
        let device = Arc::new(formatted(size));
        let fat = open(&device);
        fat.write(fat.create_file(fat.root(), "old").unwrap().id, 0, b"the only copy").unwrap();
        fat.close().unwrap();
        assert_clean(&device);
        let image = device.to_vec();
        let table = usize::from(u16::from_le_bytes([image[14], image[15]])) * 512;
        let (boot_flag, marks, clean, file) = match variant {
            Variant::Fat16 => (37, table + 3, 0x80, table + 4..table + 6),
            _ => (65, table + 7, 0x08, table + 12..table + 16),
        };
        Sample { image, boot_flag, marks, clean, file }
    })
}

fn device(image: &[u8]) -> Arc<MemoryDevice> {
    Arc::new(MemoryDevice::from_bytes(image))
}

#[test]
fn any_one_mark_makes_a_damaged_volume_read_only() {
    for Sample { mut image, boot_flag, marks, clean, file } in samples() {
        image[file].fill(0);
        for (at, bit) in [(boot_flag, 1), (marks, clean), (marks, clean >> 1)] {
            image[at] ^= bit;
            let reason = open(&device(&image)).read_only_reason();
            assert!(reason.unwrap().contains("fsck.fat"), "bit {bit} of byte {at}");
            image[at] ^= bit;
        }
    }
}

#[test]
fn both_marks_are_set_before_a_change_and_stay_after_a_crash() {
    for Sample { image, boot_flag, marks, clean, .. } in samples() {
        let is_marked = |image: &[u8]| image[boot_flag] & 1 == 1 && image[marks] & clean == 0;
        let busy = device(&image);
        let fat = open(&busy);
        fat.create_file(fat.root(), "new").unwrap();
        let mut crashed = busy.to_vec();
        assert!(is_marked(&crashed));

        crashed[boot_flag] = 0;
        let reopened = device(&crashed);
        let fat = open(&reopened);
        fat.create_file(fat.root(), "later").unwrap();
        fat.close().unwrap();
        assert!(is_marked(&reopened.to_vec()));

        // fsck.fat sees the table's mark by itself.
        let (folder, Some(mut fsck)) = (scratch_folder(), tool("fsck.fat")) else { return };
        std::fs::write(folder.path().join("image"), crashed).unwrap();
        let report = fsck.arg("-n").arg(folder.path().join("image")).output().unwrap().stdout;
        assert!(String::from_utf8_lossy(&report).contains("Dirty bit is set"));
    }
}

#[test]
fn the_mark_of_a_failed_request_is_kept_and_is_no_crash() {
    for Sample { mut image, boot_flag, marks, clean, .. } in samples() {
        image[marks] ^= clean >> 1;
        let device = device(&image);
        let fat = open(&device);
        fat.create_file(fat.root(), "new").unwrap();
        fat.close().unwrap();
        let after = device.to_vec();
        assert_eq!((after[boot_flag], after[marks]), (0, image[marks]));
    }
}
