//! Copying a container's files into one of another size.

use std::fs;
use std::sync::Arc;

use sectorlock_container::block::{BlockDevice, MemoryDevice};
use sectorlock_container::fs::{FilesystemType, Metadata};
use sectorlock_container::volume::Integrity;
use sectorlock_container::{
    Container, Contents, CreateOptions, ErrorKind, OpenOptions, Payload, Result, Stage, Storage,
    Target,
};
use sectorlock_testkit::seeded_bytes;

use crate::support::*;
use crate::tree::{assert_same, plant};

fn refit(old: &Container, scratch: &Scratch, options: &CreateOptions) -> Result<Payload> {
    let plan = Target::at(scratch.path("new"), options)?.plan(Contents::FilesOf(old))?;
    Ok(plan.run(&passphrase(), &mut |_| {})?.payload)
}

#[test]
fn every_attribute_reaches_the_smaller_container() {
    const IMMUTABLE_AND_NO_DUMP: u32 = 0x50;
    let scratch = Scratch::new();
    plant(&scratch.folder("tree"));
    let options =
        quick().with_size(200 * MIB).with_label("papers").with_source(scratch.path("tree"));
    let old = Container::create(scratch.path("old"), PASSPHRASE, &options).unwrap();
    for path in ["triplet", "sub"] {
        let id = old.metadata(path).unwrap().id;
        old.filesystem().set_flags(id, IMMUTABLE_AND_NO_DUMP).unwrap();
    }
    let payload = refit(&old, &scratch, &quick()).unwrap();
    assert!(fs::metadata(scratch.path("new")).unwrap().len() < 16 * MIB);
    assert_clean(&payload);
    decrypt(&payload, scratch.path("image")).unwrap();
    if let Some(stat) = debugfs(&scratch.path("image"), &["stat sub/4097"]) {
        assert!(stat.contains("Flags: 0x80050"), "{stat}");
    }

    let new = payload.open_filesystem().unwrap();
    get(&new, "/", scratch.path("out")).unwrap();
    assert_same(&scratch.path("tree"), &scratch.path("out"));
    let times = |of: Metadata| [of.accessed, of.modified, of.changed, of.created];
    for path in ["/", "sub", "triplet", "sparse"] {
        assert_eq!(
            times(old.metadata(path).unwrap()),
            times(new.metadata(path).unwrap()),
            "{path}"
        );
    }
    let [old, new] = [old, new].map(|container| container.filesystem().summary());
    assert_eq!((old.label, old.uuid), (new.label, new.uuid));
}

#[test]
fn fat_stays_fat_tags_are_kept_and_too_small_a_size_leaves_nothing() {
    let tagged = quick_volume().with_integrity(Integrity::HmacSha256);
    let (scratch, data) = (Scratch::new(), seeded_bytes(1, 5 << 20));
    let options = quick().with_volume(tagged).with_filesystem(Some(FilesystemType::Fat));
    let old = Container::create(scratch.path("old"), PASSPHRASE, &options.with_size(64 * MIB));
    let old = old.unwrap();
    old.write("A folder/A long name.txt", &data).unwrap();
    assert_fails(refit(&old, &scratch, &quick().with_size(6 * MIB)), ErrorKind::InvalidInput, "");
    assert_eq!(names_in(scratch.root()), ["old"]);

    let new = refit(&old, &scratch, &quick().with_size(20 * MIB)).unwrap();
    assert_eq!(fs::metadata(scratch.path("new")).unwrap().len(), 20 * MIB);
    assert!(new.volume().info().integrity.is_some());
    let new = new.open_filesystem().unwrap();
    assert_eq!(new.filesystem().name(), "vfat");
    assert!(new.read("A folder/A long name.txt").unwrap() == data);
}

#[test]
fn a_copy_that_the_disk_has_changed_is_noticed() {
    let (_scratch, old) = Scratch::with_container();
    old.write("film", seeded_bytes(1, 8 << 20)).unwrap();
    let device = Arc::new(MemoryDevice::new(16 * MIB));
    let storage = Storage::from_device(device.clone(), &OpenOptions::new());
    let plan = Target::on(&storage, &quick()).unwrap().plan(Contents::FilesOf(&old)).unwrap();
    let outcome = plan.run(&passphrase(), &mut |progress| {
        if progress.stage == Stage::Syncing {
            device.write_at(12 * MIB, &[1; 4096]).unwrap();
        }
    });
    assert_fails(outcome, ErrorKind::Damaged, "/film: the copy differs");
}
