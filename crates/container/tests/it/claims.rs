//! One storage has one writer, and is not formatted over what it holds.

use std::sync::Arc;

use sectorlock_container::block::{BlockDevice, MemoryDevice};
use sectorlock_container::{Contents, ErrorKind, OpenOptions, Storage, Target};
use sectorlock_testkit::seeded_bytes;

use crate::support::*;

#[test]
fn a_storage_is_not_unlocked_for_two_writers() {
    let scratch = Scratch::new();
    drop(scratch.container());
    let storage = Storage::open(scratch.path("c"), &OpenOptions::new()).unwrap();
    let (reader, key) = (storage.with_options(&reading()), passphrase().into());

    // Even its bare device can write.
    let device = storage.unlock(&key).unwrap().device();
    for other in [&storage, &storage.clone(), &reader] {
        assert_fails(other.unlock(&key), ErrorKind::InUse, "unlocked already");
    }
    let anew = quick().with_overwrite(true);
    assert_fails(create_in(&storage, &anew), ErrorKind::InUse, "");
    storage.unlock_key(&key).unwrap();
    drop(device);

    let readers = [reader.unlock(&key).unwrap(), reader.unlock(&key).unwrap()];
    assert_fails(storage.unlock(&key), ErrorKind::InUse, "unlocked already");
    drop(readers);
    storage.unlock(&key).unwrap();
}

#[test]
fn a_device_that_is_not_blank_is_formatted_only_on_request() {
    let damaged_header = b"LUKS\xba\xbe\0\x02".to_vec();
    let encrypted_header = seeded_bytes(1, 512);
    for (offset, old) in [(0, damaged_header), (0, encrypted_header), (23 * MIB, vec![1])] {
        let device = Arc::new(MemoryDevice::new(24 * MIB).with_sector_size(1));
        device.write_at(offset, &old).unwrap();
        let storage = Storage::from_device(device.clone(), &OpenOptions::new());
        let create = |options| create_in(&storage, &options);
        assert_fails(create(quick()), ErrorKind::InvalidInput, "other data already");
        let mut found = vec![0; old.len()];
        device.read_at(offset, &mut found).unwrap();
        assert_eq!(found, old);
        create(quick().with_overwrite(true)).unwrap();
    }
}

#[test]
fn closing_frees_the_lock_though_a_payload_is_kept() {
    let scratch = Scratch::new();
    let (path, kept) =
        (scratch.path("c"), scratch.create("c", &quick().with_size(16 * MIB)).unwrap());
    let is_free = || std::fs::File::open(&path).unwrap().try_lock().is_ok();
    for _ in 0..2 {
        let container = kept.open_filesystem().unwrap();
        container.write("file", b"ours").unwrap();
        assert!(!is_free());
        container.close().unwrap();
        assert!(is_free());
    }
    let other = open(&path);
    assert!(kept.open_filesystem().unwrap_err().to_string().contains("in use"));
    other.write("file", b"theirs").unwrap();
    other.close().unwrap();
    assert!(kept.open_filesystem().unwrap_err().to_string().contains("overwritten"));
    drop(kept);

    let storage = Storage::open(&path, &reading()).unwrap();
    let reader = || storage.unlock(&passphrase().into()).unwrap().open_filesystem().unwrap();
    let (first, second) = (reader(), reader());
    first.close().unwrap();
    assert!(!is_free());
    assert_eq!(second.read("file").unwrap(), b"theirs");
}

#[test]
fn a_plan_spares_a_container_that_was_made_since() {
    let storage = Storage::from_device(MemoryDevice::new(16 * MIB), &OpenOptions::new());
    let plan = || Target::on(&storage, &quick()).unwrap().plan(Contents::Files).unwrap();
    let [first, second, third] = [plan(), plan(), plan()];
    let made = first.run(&passphrase(), &mut |_| {}).unwrap();
    assert_fails(second.run(&"other".into(), &mut |_| {}), ErrorKind::InUse, "unlocked");
    drop(made);
    assert_fails(third.run(&"other".into(), &mut |_| {}), ErrorKind::InvalidInput, "already");
    assert_clean(&storage.unlock(&passphrase().into()).unwrap());
}
