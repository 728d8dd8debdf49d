//! A power cut or a failed write at every moment of a key change.

use std::io;

use sectorlock_block::MemoryDevice;
use sectorlock_testkit::{PowerCutDevice, campaign};
use sectorlock_volume::{Format, LuksHeader, Result, VolumeKey};

use crate::support::*;

type Edit = fn(&mut LuksHeader<&PowerCutDevice>, &VolumeKey) -> Result<u32>;

const CHANGE: Edit = |header, key| header.change_key(key, &"new".into(), 0, &cheap());

/// Which of the passphrases open `disk`. Every listed slot must open with one of them.
fn working(disk: &MemoryDevice, key: &VolumeKey) -> Vec<&'static str> {
    let header = LuksHeader::read(disk).unwrap();
    let opener = |index| {
        let opens = |text: &&str| {
            header.unlock(&passphrase(text), Some(index)).is_ok_and(|found| found.key == *key)
        };
        ["first", "new"].into_iter().find(opens).expect("a listed slot is dead")
    };
    header.info().key_slots.iter().map(|slot| opener(slot.index)).collect()
}

/// Cuts the power throughout `edit`, which must leave one of `allowed`, and at the end the last.
fn cut_throughout(start: &MemoryDevice, edit: Edit, allowed: &[&[&str]]) {
    let disk = PowerCutDevice::new(start.clone());
    let (mut header, key) = unlocked(&disk);
    edit(&mut header, &key).unwrap();
    for moment in 0..=disk.moment() {
        for seed in 0..campaign(6, 200) {
            let found = working(&disk.cut(moment, seed), &key);
            let allowed =
                if moment == disk.moment() { &allowed[allowed.len() - 1..] } else { allowed };
            assert!(allowed.contains(&&found[..]), "{found:?} at moment {moment}, seed {seed}");
        }
    }
}

#[test]
fn a_change_leaves_the_old_or_the_new_passphrase() {
    cut_throughout(&container(Format::Luks1), CHANGE, &[&["first"], &["first", "new"], &["new"]]);
    cut_throughout(&container(Format::Luks2), CHANGE, &[&["first"], &["new"]]);
}

#[test]
fn so_does_a_change_to_a_header_with_one_good_copy() {
    for damaged in [0, COPY] {
        let disk = container(Format::Luks2);
        // In the padding, which a torn rewrite may well leave as it is.
        patch(&disk, damaged + 9000, &[1; 4096]);
        cut_throughout(&disk, CHANGE, &[&["first"], &["new"]]);
    }
}

#[test]
fn adding_and_removing_never_list_a_dead_slot() {
    // LUKS1's entry for slot 6 lies across two sectors.
    let add: Edit = |header, key| header.add_key(key, &"new".into(), Some(6), &cheap());
    let remove: Edit =
        |header, _| header.remove_slot(6, &header.find_slots(&"first".into(), None)?).map(|()| 6);
    for format in BOTH {
        let disk = container(format);
        cut_throughout(&disk, add, &[&["first"], &["first", "new"]]);
        let (mut header, key) = unlocked(&disk);
        header.add_key(&key, &"new".into(), Some(6), &cheap()).unwrap();
        cut_throughout(&disk, remove, &[&["first", "new"], &["first"]]);
    }
}

#[test]
fn a_duplicate_is_gone_before_the_new_passphrase_works() {
    let change: Edit = |header, _| {
        let old = header.find_slots(&"first".into(), None)?;
        header.change_passphrase(&old, &"new".into(), &cheap())
    };
    for format in BOTH {
        let disk = with_slots(format, &["first"]);
        let allowed: [&[&str]; 4] = [&["first", "new"], &["first", "first"], &["first"], &["new"]];
        cut_throughout(&disk, change, &allowed[usize::from(format == Format::Luks2)..]);
    }
}

#[test]
fn a_failed_write_is_reported_and_loses_nothing() {
    for format in BOTH {
        let start = container(format);
        for moment in 0.. {
            let disk = PowerCutDevice::new(MemoryDevice::clone(&start));
            disk.fail_at(moment, io::ErrorKind::StorageFull);
            let (mut header, key) = unlocked(&disk);
            let result = CHANGE(&mut header, &key);
            assert!(!working(&disk.snapshot(), &key).is_empty());
            if result.is_ok() {
                assert_eq!(moment, disk.moment(), "a failure went unreported");
                break;
            }
        }
    }
}
