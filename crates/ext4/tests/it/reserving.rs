//! What `fallocate` promises on a full filesystem.

use std::ops::Range;
use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_ext4::{
    Changes, Error, Ext4, Filesystem, FormatOptions, NodeId, OpenOptions, SpaceChange,
};
use sectorlock_testkit::{PowerCutDevice, Rng, campaign, seeded_bytes};

use crate::image::{Image, MIB, new_file};

const BLOCK: u64 = 1024;

/// Formatted over noise, so that a block which was never zeroed shows.
fn noisy_memory(size: u64, files: u64) -> MemoryDevice {
    let device = Arc::new(MemoryDevice::from_bytes(&seeded_bytes(1, size as usize)));
    let options = FormatOptions::new().with_block_size(BLOCK as u32).with_inodes(files + 20);
    sectorlock_ext4::format(device.clone(), &options).unwrap();
    Arc::into_inner(device).unwrap()
}

fn saved(device: &MemoryDevice) -> Image {
    let image = Image::blank(0);
    std::fs::write(&image.path, device.to_vec()).unwrap();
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
        let image = saved(&noisy_memory(12 * MIB, 1));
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
        image.close_and_judge(&filesystem);
    }
}

/// A file, the ranges that were reserved past its end, and what it should hold.
struct Reserved {
    id: NodeId,
    ranges: Vec<Range<u64>>,
    expected: Vec<u8>,
}

/// Reserves as many extents as fill an inode (4) or a block (84), or nearly, and fills the disk.
fn reserve_and_fill(filesystem: &Ext4, files: usize, rng: &mut Rng) -> Vec<Reserved> {
    let reserve = |index: usize| {
        let id = new_file(filesystem, &index.to_string());
        let extents = if index.is_multiple_of(100) { rng.usize(82..87) } else { rng.usize(3..6) };
        let mut slots: Vec<u64> = (0..extents as u64).collect();
        if rng.bool() {
            rng.shuffle(&mut slots);
        }
        let ranges: Vec<_> =
            slots.iter().map(|slot| slot * 5 * BLOCK..(slot * 5 + rng.u64(2..5)) * BLOCK).collect();
        for Range { start, end } in ranges.clone() {
            let change = SpaceChange::Reserve { keep_size: true };
            filesystem.change_space(id, start, end - start, change).unwrap();
        }
        Reserved { id, ranges, expected: Vec::new() }
    };
    let filler = new_file(filesystem, "filler");
    let all = (0..files).map(reserve).collect();
    while let available @ 1.. = filesystem.statistics().unwrap().available_blocks {
        let size = filesystem.metadata(filler).unwrap().size;
        let change = SpaceChange::Reserve { keep_size: false };
        filesystem.change_space(filler, size, available.div_ceil(2) * BLOCK, change).unwrap();
    }
    all
}

/// Writes `rounds` times into each file's reserved ranges. Every byte is a 7.
fn write_at_random(filesystem: &Ext4, files: &mut [Reserved], rounds: usize, rng: &mut Rng) {
    for _ in 0..files.len() * rounds {
        let file = &mut files[rng.usize(..files.len())];
        let range = file.ranges[rng.usize(..file.ranges.len())].clone();
        let start = rng.u64(range.clone());
        let end = rng.u64(start + 1..=range.end.min(start + 2 * BLOCK)) as usize;
        let data = vec![7; end - start as usize];
        assert_eq!(filesystem.write(file.id, start, &data).unwrap(), data.len());
        file.expected.resize(file.expected.len().max(end), 0);
        file.expected[start as usize..end].fill(7);
    }
}

#[test]
fn thousands_of_reservations_take_writes_on_a_full_disk() {
    for seed in 0..campaign(1, 20) {
        let rng = &mut Rng::with_seed(seed);
        let device = Arc::new(noisy_memory(48 * MIB, 2000));
        let open = || Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
        let mut files = reserve_and_fill(&open(), 2000, rng);
        let filesystem = open();
        let free = filesystem.statistics().unwrap().free_blocks;
        write_at_random(&filesystem, &mut files, 10, rng);
        assert!(filesystem.statistics().unwrap().free_blocks >= free, "emergency blocks were used");
        assert!(files.iter().all(|file| contents(&filesystem, file.id) == file.expected));
        filesystem.close().unwrap();
        saved(&device).assert_clean();
    }
}

#[test]
fn reserved_space_needs_none_of_the_emergency_blocks() {
    let rng = &mut Rng::with_seed(1);
    let device = Arc::new(noisy_memory(12 * MIB, 400));
    let filesystem = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
    // Each has four extents, so zeroing the middle of one takes a block for the tree.
    let spenders: Vec<_> =
        (0..200).map(|index| new_file(&filesystem, &format!("p{index}"))).collect();
    for &id in &spenders {
        for extent in 0..4 {
            filesystem.write(id, extent * 4 * BLOCK, &[1; 3 * BLOCK as usize]).unwrap();
        }
    }
    let mut files = reserve_and_fill(&filesystem, 100, rng);
    let zero = SpaceChange::Zero { keep_size: true };
    assert!(spenders.iter().any(|&id| filesystem.change_space(id, BLOCK, BLOCK, zero).is_err()));
    assert_eq!(filesystem.statistics().unwrap().free_blocks, 0);

    write_at_random(&filesystem, &mut files, 3, rng);
    assert!(files.iter().all(|file| contents(&filesystem, file.id) == file.expected));
    for file in files {
        // The filesystem is made full again, since each truncation frees blocks.
        spenders.iter().for_each(|&id| drop(filesystem.change_space(id, BLOCK, BLOCK, zero)));
        let size = rng.u64(..=file.expected.len() as u64);
        filesystem.change(file.id, &Changes::new().with_size(size)).unwrap();
    }
    filesystem.close().unwrap();
    saved(&device).assert_clean();
}

#[test]
fn a_power_cut_shows_no_noise_in_reserved_space() {
    let rng = &mut Rng::with_seed(2);
    let device = Arc::new(PowerCutDevice::new(noisy_memory(4 * MIB, 40)));
    let filesystem = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
    let mut files = reserve_and_fill(&filesystem, 40, rng);
    filesystem.sync().unwrap();
    let start = device.moment();
    for _ in 0..5 {
        write_at_random(&filesystem, &mut files, 1, rng);
        filesystem.sync().unwrap();
    }
    for moment in (start..device.moment()).filter(|&moment| device.is_flush(moment)) {
        for seed in 0..campaign(2, 50) {
            let remains = Arc::new(device.cut(moment, seed));
            let recovered = Ext4::open(remains.clone(), &OpenOptions::new()).unwrap();
            for file in &files {
                let found = contents(&recovered, file.id);
                assert!(found.iter().zip(&file.expected).all(|(&is, &last)| is == 0 || is == last));
            }
            recovered.close().unwrap();
            saved(&remains).assert_clean();
        }
    }
}

#[test]
fn reserving_again_makes_room_in_a_full_leaf_from_e2fsprogs() {
    let image = saved(&noisy_memory(12 * MIB, 1));
    let ranges = (0..4).map(|extent| format!("fallocate f {} {}\n", extent * 5, extent * 5 + 2));
    let commands = format!("write /dev/null f\n{}", String::from_iter(ranges));
    let Some(_) = image.debugfs(&commands) else { return };
    let filesystem = image.open();
    let file = filesystem.lookup(filesystem.root(), b"f").unwrap();
    filesystem.change_space(file.id, 0, BLOCK, SpaceChange::Reserve { keep_size: true }).unwrap();
    let after = filesystem.metadata(file.id).unwrap();
    assert_eq!((file.allocated, after.allocated), (12 * BLOCK, 13 * BLOCK));
    image.close_and_judge(&filesystem);
}

#[test]
fn a_reservation_that_cannot_be_met_changes_nothing() {
    let image = saved(&noisy_memory(12 * MIB, 1));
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
