//! What `fallocate` promises on a full filesystem.

use sectorlock_ext4::{Error, Ext4, Filesystem, FormatOptions, NodeId, SpaceChange};
use sectorlock_testkit::seeded_bytes;

use crate::image::{Image, MIB, new_file};

const BLOCK: u64 = 1024;

/// Formatted over noise, so that a block which was never zeroed shows.
fn noisy_image() -> Image {
    let image = Image::blank(0);
    std::fs::write(&image.path, seeded_bytes(1, 12 << 20)).unwrap();
    let options = FormatOptions::new().with_block_size(BLOCK as u32);
    sectorlock_ext4::format(image.device(), &options).unwrap();
    image
}

fn contents(filesystem: &Ext4, file: NodeId) -> Vec<u8> {
    let mut found = vec![1; filesystem.metadata(file).unwrap().size as usize];
    filesystem.read(file, 0, &mut found).unwrap();
    found
}

#[test]
fn reserved_space_takes_writes_in_any_order() {
    for (keep_size, stride) in [(false, 1), (false, 7919), (true, 1), (true, 7919)] {
        let image = noisy_image();
        let filesystem = image.open();
        let file = new_file(&filesystem, "reserved");
        let blocks = filesystem.statistics().unwrap().available_blocks - 2;
        filesystem
            .change_space(file, 0, blocks * BLOCK, SpaceChange::Reserve { keep_size })
            .unwrap();
        let mut expected = vec![0; if keep_size { 0 } else { (blocks * BLOCK) as usize }];
        // Every other block, so that each write would split an extent.
        for index in 0..blocks / 2 {
            let at = (index * stride % (blocks / 2) * 2 * BLOCK + 5) as usize;
            assert_eq!(filesystem.write(file, at as u64, &[7; 100]).unwrap(), 100);
            expected.resize(expected.len().max(at + 100), 0);
            expected[at..][..100].fill(7);
        }
        assert!(contents(&filesystem, file) == expected);
        filesystem.close().unwrap();
        image.assert_clean();
    }
}

#[test]
fn a_reservation_that_cannot_be_met_changes_nothing() {
    let image = noisy_image();
    let filesystem = image.open();
    let file = new_file(&filesystem, "log");
    filesystem.write(file, 0, b"first").unwrap();
    let before = filesystem.metadata(file).unwrap();
    for change in
        [SpaceChange::Reserve { keep_size: false }, SpaceChange::Zero { keep_size: false }]
    {
        assert!(matches!(filesystem.change_space(file, 1, 100 * MIB, change), Err(Error::NoSpace)));
        assert_eq!(filesystem.metadata(file).unwrap(), before);
        assert_eq!(contents(&filesystem, file), b"first");
    }
    // What the file has already is not asked for again.
    for _ in 0..2 {
        filesystem
            .change_space(file, 0, 8 * MIB, SpaceChange::Reserve { keep_size: false })
            .unwrap();
    }
}
