use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_testkit::seeded_bytes;
use sectorlock_volume::{ErrorKind, Format, LuksHeader, LuksOptions, OpenOptions};

use crate::support::*;

fn backup_of(disk: &MemoryDevice) -> MemoryDevice {
    let (header, backup) = (LuksHeader::read(disk).unwrap(), MemoryDevice::new(0));
    header.backup(&backup).unwrap();
    assert_eq!(backup.size(), header.backup_size());
    backup
}

fn restore(backup: &MemoryDevice, disk: &MemoryDevice) -> sectorlock_volume::Result<()> {
    LuksHeader::read(backup).unwrap().restore_to(disk)
}

fn forced(backup: &MemoryDevice, disk: &MemoryDevice) -> sectorlock_volume::Result<()> {
    LuksHeader::read(backup)?.force_restore_to(disk)
}

#[test]
fn a_backup_mends_a_lost_header_or_stands_in_for_it() {
    for format in BOTH {
        let disk = container(format);
        let data = seeded_bytes(1, 4096);
        sectorlock_volume::Volume::open(disk.clone(), "first").unwrap().write_at(0, &data).unwrap();
        let backup = backup_of(&disk);
        disk.write_at(0, &vec![0; 2 << 20]).unwrap();

        let detached = OpenOptions::of(LuksOptions::new().with_header(backup.clone()));
        let volume = detached.open(disk.clone(), &passphrase("first"));
        assert_eq!(read(&volume.unwrap(), 0, 4096), data);
        restore(&backup, &disk).unwrap();
        assert_eq!(read(&open(&disk).unwrap(), 0, 4096), data);

        let empty = MemoryDevice::new(0);
        restore(&backup, &empty).unwrap();
        assert!(empty.to_vec() == backup.to_vec());
    }
}

#[test]
fn restoring_over_something_else_needs_force() {
    let backup = backup_of(&container(Format::Luks2));
    let foreign = Arc::new(MemoryDevice::from_bytes(&seeded_bytes(1, 3 << 20)));
    for (disk, words) in [(container(Format::Luks2), "another volume"), (foreign, "no LUKS header")]
    {
        let before = disk.to_vec();
        assert_refused(restore(&backup, &disk), ErrorKind::Exists, words);
        assert!(disk.to_vec() == before);
        forced(&backup, &disk).unwrap();
        assert!(disk.to_vec() == [&backup.to_vec(), &before[2 << 20..]].concat());
    }
}

#[test]
fn a_backup_from_before_a_new_volume_key_needs_force() {
    for format in BOTH {
        let making = in_format(format, luks1().with_uuid("12345678-1234-4234-8234-123456789abc"));
        let disk = Arc::new(MemoryDevice::new(3 * MIB));
        making.create(disk.clone(), &"first".into()).unwrap();
        let backup = backup_of(&disk);
        making.create(disk.clone(), &"first".into()).unwrap();
        let before = disk.to_vec();
        assert_refused(restore(&backup, &disk), ErrorKind::Exists, "another volume key");
        assert!(disk.to_vec() == before);
    }
}

#[test]
fn a_bad_backup_or_another_layout_is_refused_even_with_force() {
    let disk = container(Format::Luks2);
    let before = disk.to_vec();
    let larger = formatted(5 * MIB, luks2().with_header_size(3 * MIB));
    assert_refused(forced(&larger, &disk), ErrorKind::InvalidInput, "offset");
    let short = MemoryDevice::from_bytes(&before[..1 << 20]);
    assert_refused(forced(&short, &disk), ErrorKind::Damaged, "truncated");
    let blank = MemoryDevice::new(MIB);
    assert_refused(forced(&blank, &disk), ErrorKind::Unrecognised, "no LUKS");
    assert!(disk.to_vec() == before);
}

#[test]
fn a_backup_whose_key_slots_are_blank_does_not_replace_working_ones() {
    for format in BOTH {
        let disk = container(format);
        let (backup, before) = (backup_of(&disk), disk.to_vec());
        patch(&backup, 64 << 10, &[0; 4096]);
        assert_refused(restore(&backup, &disk), ErrorKind::Exists, "the only key slots");
        assert!(disk.to_vec() == before);
    }
}

#[test]
fn a_backup_that_overlaps_a_key_change_fails() {
    for format in BOTH {
        let disk = container(format);
        let (reader, (mut editor, key)) = (LuksHeader::read(&disk).unwrap(), unlocked(&disk));
        editor.change_key(&key, &"second".into(), 0, &cheap()).unwrap();
        assert_refused(reader.backup(&MemoryDevice::new(0)), ErrorKind::InvalidInput, "meantime");
    }
}
