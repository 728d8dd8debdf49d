//! The backups of the superblock and descriptors, and what e2fsck makes of a damaged filesystem.

use sectorlock_block::BlockDevice;
use sectorlock_ext4::{
    Ext4, Filesystem, FormatOptions, NewNode, Restored, Structure, format, prepare_for_e2fsck,
};
use sectorlock_simulator::{Tree, read_tree};
use sectorlock_testkit::{seeded_bytes, tool};

use crate::image::{Image, MIB, new_file};

/// As an encrypted device is before anything has been written to it.
fn formatted_over_noise(size: u64, block_size: u32) -> Image {
    let (image, noise) = (Image::blank(size), seeded_bytes(1, 6 << 20));
    for group in (0..size).step_by(128 << 20) {
        let length = noise.len().min((size - group) as usize);
        image.device().write_at(group, &noise[..length]).unwrap();
    }
    format(image.device(), &FormatOptions::new().with_block_size(block_size)).unwrap();
    image
}

fn tree_of(filesystem: &Ext4) -> Tree {
    read_tree(filesystem, filesystem.root()).unwrap()
}

fn fill(image: &Image) -> Tree {
    let filesystem = image.open();
    let folder = filesystem.create(filesystem.root(), b"folder", &NewNode::directory()).unwrap().id;
    for index in 0..150 {
        let file = filesystem.create(folder, format!("{index:0200}").as_bytes(), &NewNode::file());
        filesystem.write(file.unwrap().id, 0, &seeded_bytes(index, 100)).unwrap();
    }
    tree_of(&filesystem)
}

fn lose(image: &Image, sectors: &[u64]) {
    for &sector in sectors {
        image.device().write_at(sector * 4096, &seeded_bytes(sector, 4096)).unwrap();
    }
}

/// Gives what it printed, and its exit code.
fn e2fsck(image: &Image, flags: &str) -> Option<(String, i32)> {
    let mut command = tool("e2fsck")?;
    let output = command.env("LC_ALL", "C").args(flags.split(' ')).arg(&image.path).output();
    let output = output.unwrap();
    Some((String::from_utf8_lossy(&output.stdout).into(), output.status.code().unwrap()))
}

/// Reads through the backups, and then has them restored for e2fsck.
#[track_caller]
fn assert_survives(image: &Image, tree: &Tree, sectors: &[u64]) {
    lose(image, sectors);
    let filesystem = image.open();
    let reason = filesystem.read_only_reason().unwrap();
    assert!(reason.contains("backup") && tree_of(&filesystem) == *tree, "{sectors:?}: {reason}");
    drop(filesystem);
    assert_ne!(prepare_for_e2fsck(image.device()).unwrap(), Restored::default());
    let Some((report, code)) = e2fsck(image, "-fy") else { return };
    assert!(code <= 1 && report.matches("? yes").count() < 40, "{sectors:?}: {report}");
    image.assert_clean();
    assert!(tree_of(&image.open()) == *tree, "{sectors:?}");
    assert_eq!(prepare_for_e2fsck(image.device()).unwrap(), Restored::default());
}

#[test]
fn any_size_survives_the_loss_of_its_superblock_its_descriptors_or_both() {
    let least = FormatOptions::new().minimum_size();
    for size in [least + MIB, 128 * MIB, 128 * MIB + 8192, 140 * MIB, 1500 * MIB] {
        let image = formatted_over_noise(size, 4096);
        let tree = fill(&image);
        for sectors in [&[0][..], &[1], &[0, 1]] {
            assert_survives(&image, &tree, sectors);
        }
    }
    for (size, block_size) in [(3 * MIB, 1024), (20 * MIB, 1024), (8 * MIB, 2048)] {
        let image = formatted_over_noise(size, block_size);
        assert_survives(&image, &fill(&image), &[0]);
    }
}

#[test]
fn the_smallest_filesystem_has_a_backup_that_e2fsck_takes() {
    let image = formatted_over_noise(FormatOptions::new().minimum_size(), 4096);
    new_file(&image.open(), "kept");
    lose(&image, &[0, 1]);
    let Some((report, code)) = e2fsck(&image, "-fy -b 1024 -B 4096") else { return };
    assert_eq!(code, 1, "{report}");
    image.assert_clean();
    assert!(tree_of(&image.open()).keys().any(|path| path.ends_with(b"kept")));
}

#[test]
fn the_backups_follow_growth() {
    let image = formatted_over_noise(6 * MIB, 4096);
    let tree = fill(&image);
    for size in [40 * MIB, 1000 * MIB] {
        image.device().resize(size).unwrap();
        image.open().grow().unwrap();
        assert_survives(&image, &tree, &[0, 1]);
        assert_eq!(image.open().summary().size, size);
    }
    // The first backups are lost too, and one in a later group serves.
    lose(&image, &[1024, 1025, 32768, 32769]);
    assert_survives(&image, &tree, &[0, 1]);
}

#[test]
fn other_layouts_have_their_descriptors_found() {
    for (size, arguments) in
        [(300, "-t ext4"), (300, "-t ext3"), (300, "-t ext4 -O meta_bg,^resize_inode")]
    {
        let Some(image) = Image::made_by_mke2fs(size * MIB, &format!("{arguments} -b 4096")) else {
            return;
        };
        assert_survives(&image, &fill(&image), &[0, 1]);
    }
    // As release 0.1.0 left a small one.
    let image = formatted_over_noise(8 * MIB, 4096);
    let tree = fill(&image);
    lose(&image, &[1024, 1025]);
    assert_survives(&image, &tree, &[1]);
}

#[test]
fn e2fsck_alone_finds_no_noise_in_the_inode_tables() {
    let image = formatted_over_noise(140 * MIB, 4096);
    let tree = fill(&image);
    lose(&image, &[0]);
    let Some((report, _)) = e2fsck(&image, "-fy") else { return };
    assert!(!report.contains("garbage") && report.matches("? yes").count() < 20, "{report}");
    assert!(tree_of(&image.open()) == tree);
}

#[test]
fn the_tables_of_a_large_filesystem_are_zeroed_a_few_at_a_time() {
    let image = formatted_over_noise(20 * 128 * MIB, 4096);
    let tree = fill(&image);
    let zeroed = || {
        let groups = sectorlock_testkit::run(tool("dumpe2fs")?.arg(&image.path));
        Some(groups.matches("ITABLE_ZEROED").count())
    };
    // Each step is 8 MiB, and each table has 4.
    for steps in 0..=10 {
        let Some(count) = zeroed() else { return };
        assert_eq!(count, 2 * steps);
        image.open().initialise_lazily().unwrap();
    }
    lose(&image, &[0]);
    let Some((report, _)) = e2fsck(&image, "-fy") else { return };
    assert!(!report.contains("garbage"), "{report}");
    assert!(tree_of(&image.open()) == tree);
}

#[test]
fn a_journal_whose_inode_is_lost_is_still_replayed() {
    let image = formatted_over_noise(8 * MIB, 4096);
    let Some(place) = image.debugfs("imap <8>") else { return };
    let block = place.split("at block ").nth(1).and_then(|rest| rest.split(',').next());
    let crashed = image.open();
    new_file(&crashed, "only in the journal");
    crashed.sync().unwrap();
    let tree = tree_of(&crashed);
    crashed.set_read_only("the power is cut");
    lose(&image, &[block.unwrap().parse().unwrap()]);

    let reading = sectorlock_ext4::OpenOptions::new().with_read_only(true);
    assert!(tree_of(&Ext4::open(image.device(), &reading).unwrap()) == tree);
    assert!(prepare_for_e2fsck(image.device()).unwrap().journal_inode);
    e2fsck(&image, "-fy");
    assert!(tree_of(&image.open()) == tree);
}

#[test]
fn what_e2fsck_leaves_in_a_damaged_log_is_neither_replayed_nor_called_damage() {
    let commit_and_crash = |image: &Image, prefix: &str, commits: u32, names_each: u32| {
        let filesystem = image.open();
        assert_eq!(filesystem.read_only_reason(), None);
        for name in 0..commits * names_each {
            let (root, folder) = (filesystem.root(), NewNode::directory());
            filesystem.create(root, format!("{prefix}{name}").as_bytes(), &folder).unwrap();
            if name % names_each == names_each - 1 {
                filesystem.sync().unwrap();
            }
        }
        let tree = tree_of(&filesystem);
        filesystem.set_read_only("the power is cut");
        tree
    };
    // Some of these lengths end where a stale transaction begins.
    for names in 1..=24 {
        let image = Image::formatted(6 * MIB, &FormatOptions::new());
        let Some(place) = image.debugfs("bmap <8> 1") else { return };
        commit_and_crash(&image, "old", 8, 1);
        lose(&image, &[place.lines().last().unwrap().parse().unwrap()]);
        assert_eq!(image.open().missing_changes().unwrap().structure, Structure::Journal);
        e2fsck(&image, "-fy");
        let tree = commit_and_crash(&image, "new", 1, names);
        let filesystem = image.open();
        assert_eq!(filesystem.read_only_reason(), None, "{names}");
        assert!(tree_of(&filesystem) == tree, "{names}");
    }
}
