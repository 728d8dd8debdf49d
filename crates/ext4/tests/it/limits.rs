//! Large files, offsets, filesystems and trees.

use std::os::unix::fs::MetadataExt;

use sectorlock_ext4::{Changes, Error, Filesystem, FormatOptions, NewNode, SpaceChange};
use sectorlock_testkit::{campaign, seeded_bytes};

use crate::image::{Image, MIB, fresh, new_file};

const TIB: u64 = 1 << 40;

#[test]
fn a_terabyte_is_formatted_with_few_writes() {
    let image = Image::formatted(TIB, &FormatOptions::new());
    assert!(image.path.metadata().unwrap().blocks() * 512 < 20 * MIB);
    sectorlock_testkit::assert_e2fsck_clean(&image.path);
}

#[test]
fn data_beyond_two_terabytes_of_the_file_and_of_the_device() {
    let (image, filesystem) = fresh(campaign(20 << 30, 3 * TIB), 4096);
    let (file, data) = (new_file(&filesystem, "far"), seeded_bytes(1, 10_000));
    let reserved = campaign(9 << 30, 2 * TIB + (9 << 30));
    filesystem.change_space(file, 0, reserved, SpaceChange::Reserve { keep_size: false }).unwrap();
    let offsets = [(4 << 30) - 5000, reserved - 10_000, 3 * TIB + 1, 16 * TIB - 4096 - 10_000];
    for offset in offsets {
        assert_eq!(filesystem.write(file, offset, &data).unwrap(), data.len());
    }
    assert!(matches!(filesystem.write(file, 16 * TIB - 4096, b"x"), Err(Error::FileTooLarge)));
    image.close_and_judge(&filesystem);

    let filesystem = image.open();
    for offset in offsets {
        let mut found = vec![0; data.len()];
        filesystem.read(file, offset, &mut found).unwrap();
        assert!(found == data);
    }
    assert_eq!(filesystem.seek_data(file, reserved).unwrap(), 3 * TIB);
    filesystem.unlink(filesystem.root(), b"far").unwrap();
    image.close_and_judge(&filesystem);
}

#[test]
fn deep_maps_grow_and_shrink() {
    let extents = Some(Image::formatted(60 * MIB, &FormatOptions::new().with_block_size(1024)));
    for image in [extents, Image::made_by_mke2fs(60 * MIB, "-t ext3 -b 1024")].into_iter().flatten()
    {
        let filesystem = image.open();
        let (file, free) =
            (new_file(&filesystem, "comb"), filesystem.statistics().unwrap().free_blocks);
        // 30,000 extents need three levels, and the last offsets a triple-indirect block.
        let teeth = || (0..30_000u64).map(|tooth| tooth * 7919 % 30_000 * 3072);
        teeth()
            .for_each(|at| assert_eq!(filesystem.write(file, at, &at.to_le_bytes()).unwrap(), 8));
        filesystem.change_space(file, 10 * MIB, 30 * MIB, SpaceChange::Punch).unwrap();
        image.close_and_judge(&filesystem);

        let filesystem = image.open();
        for at in teeth() {
            let mut found = [1; 8];
            filesystem.read(file, at, &mut found).unwrap();
            assert_eq!(
                u64::from_le_bytes(found),
                if (10 * MIB..40 * MIB).contains(&at) { 0 } else { at }
            );
        }
        assert_eq!(filesystem.change(file, &Changes::new().with_size(0)).unwrap().allocated, 0);
        assert_eq!(filesystem.statistics().unwrap().free_blocks, free);
    }
}

#[test]
fn several_writers_keep_their_files_contiguous() {
    let (image, filesystem) = fresh(120 * MIB, 4096);
    let files = ["a", "b", "c"].map(|name| new_file(&filesystem, name));
    for offset in (0..16 * MIB).step_by(16 << 10) {
        files
            .iter()
            .for_each(|&file| assert!(filesystem.write(file, offset, &[1; 16 << 10]).is_ok()));
    }
    filesystem.close().unwrap();
    let Some(extents) = image.debugfs("dump_extents -l b") else { return };
    assert!(extents.lines().count() < 20, "{extents}");
}

#[test]
fn links_reach_their_limits() {
    let image = Image::formatted(
        200 * MIB,
        &FormatOptions::new().with_block_size(1024).with_inodes(70_000),
    );
    let filesystem = image.open();
    let (root, file) = (filesystem.root(), new_file(&filesystem, "file"));
    for index in 1..65_000 {
        filesystem.link(file, root, format!("l{index}").as_bytes()).unwrap();
        filesystem.create(root, format!("d{index}").as_bytes(), &NewNode::directory()).unwrap();
    }
    assert!(matches!(filesystem.link(file, root, b"one more"), Err(Error::TooManyLinks)));
    assert_eq!(filesystem.metadata(root).unwrap().links, 1);
    image.close_and_judge(&filesystem);
}

#[test]
fn the_suggested_size_holds_what_it_was_asked_to() {
    for (block_size, nodes, blocks_each) in
        [(4096, 1, 0), (4096, 20_000, 0), (1024, 9000, 3), (4096, 2, 17_000)]
    {
        let options = FormatOptions::new().with_block_size(block_size).with_inodes(nodes);
        let data = vec![1; blocks_each * block_size as usize];
        let size = options.size_for(nodes * data.len() as u64, nodes);
        assert!(size >= options.minimum_size());
        let image = Image::formatted(size, &options);
        let filesystem = image.open();
        for index in 0..nodes {
            let file = new_file(&filesystem, &format!("{index:0255}"));
            assert_eq!(filesystem.write(file, 0, &data).unwrap(), data.len());
        }
    }
}
