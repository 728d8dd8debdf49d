//! A full filesystem, and a device that fails.

use std::io::ErrorKind;
use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_ext4::{Changes, Error, Ext4, Filesystem, NewNode, OpenOptions, Result};
use sectorlock_testkit::PowerCutDevice;

use crate::image::{Image, MIB, formatted_memory, fresh, new_file};

#[test]
fn blocks_run_out_and_come_back() {
    let (image, filesystem) = fresh(8 * MIB, 4096);
    let available = filesystem.statistics().unwrap().available_blocks as usize * 4096;
    for _ in 0..3 {
        let file = new_file(&filesystem, "filler");
        assert_eq!(filesystem.write(file, 0, &vec![1; 8 << 20]).unwrap(), available);
        assert!(matches!(filesystem.write(file, available as u64, b"x"), Err(Error::NoSpace)));
        let refused = filesystem.create(filesystem.root(), b"folder", &NewNode::directory());
        assert!(matches!(refused, Err(Error::NoSpace)));

        // Overwriting and cutting need no space.
        assert_eq!(filesystem.write(file, 5, b"changed").unwrap(), 7);
        filesystem.change(file, &Changes::new().with_size(available as u64 - 1)).unwrap();
        filesystem.unlink(filesystem.root(), b"filler").unwrap();
    }
    image.close_and_judge(&filesystem);
}

#[test]
fn the_last_free_blocks_can_be_written_when_their_map_needs_a_block_too() {
    let Some(image) = Image::made_by_mke2fs(8 * MIB, "-t ext3 -b 1024") else { return };
    let filesystem = image.open();
    let file = new_file(&filesystem, "filler");
    let mut size = 0;
    while let Ok(count) = filesystem.write(file, size, &vec![1; 1 << 20]) {
        size += count as u64;
    }
    assert_eq!(filesystem.statistics().unwrap().available_blocks, 0);
}

#[test]
fn inodes_run_out_and_come_back() {
    let (image, filesystem) = fresh(8 * MIB, 4096);
    for index in 0..filesystem.statistics().unwrap().free_inodes {
        new_file(&filesystem, &index.to_string());
    }
    let refused = filesystem.create(filesystem.root(), b"one more", &NewNode::file());
    assert!(matches!(refused, Err(Error::NoInodes)));
    filesystem.unlink(filesystem.root(), b"7").unwrap();
    new_file(&filesystem, "one more");
    image.close_and_judge(&filesystem);
}

/// Writes and syncs three files, counting those that were acknowledged, and closes.
fn work(filesystem: &Ext4, acknowledged: &mut u8) -> Result<()> {
    for index in 1..=3 {
        let file = filesystem.create(filesystem.root(), &[index], &NewNode::file())?.id;
        filesystem.write(file, 0, &[index; 5000])?;
        filesystem.sync()?;
        *acknowledged = index;
    }
    filesystem.close()
}

#[test]
fn each_failed_request_is_reported_and_nothing_is_written_after_it() {
    let fresh = formatted_memory(2 * MIB, 1024);
    for moment in 0.. {
        let device = Arc::new(PowerCutDevice::new(MemoryDevice::clone(&fresh)));
        device.fail_at(moment, ErrorKind::StorageFull);
        let filesystem = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
        let mut acknowledged = 0;
        let Err(error) = work(&filesystem, &mut acknowledged) else {
            return assert!(moment > 20 && moment == device.moment());
        };
        assert_eq!(std::io::Error::from(error).kind(), ErrorKind::StorageFull);
        assert!(matches!(filesystem.sync(), Err(Error::Failed(_))));
        let refused = filesystem.create(filesystem.root(), b"late", &NewNode::file());
        assert!(matches!(refused, Err(Error::ReadOnly)));
        assert!(matches!(filesystem.close(), Err(Error::Failed(_))));
        assert_eq!(device.moment(), moment);

        let recovered = Ext4::open(Arc::new(device.cut(moment, 1)), &OpenOptions::new()).unwrap();
        assert!(recovered.check(&mut |_, _| ()).unwrap().problems.is_empty());
        for index in 1..=acknowledged {
            let mut data = [0; 5000];
            recovered
                .read(recovered.lookup(recovered.root(), &[index]).unwrap().id, 0, &mut data)
                .unwrap();
            assert_eq!(data, [index; 5000]);
        }
    }
}

#[test]
fn reading_writes_nothing() {
    let fresh = formatted_memory(2 * MIB, 1024);
    work(&Ext4::open(fresh.clone(), &OpenOptions::new()).unwrap(), &mut 0).unwrap();
    let device = Arc::new(PowerCutDevice::new(MemoryDevice::clone(&fresh)));
    let filesystem = Ext4::open(device.clone(), &OpenOptions::new()).unwrap();
    sectorlock_simulator::read_tree(&filesystem, filesystem.root()).unwrap();
    assert!(matches!(
        filesystem.create(filesystem.root(), &[1], &NewNode::file()),
        Err(Error::Exists)
    ));
    filesystem.sync().unwrap();
    filesystem.close().unwrap();
    assert_eq!(device.moment(), 0);
}
