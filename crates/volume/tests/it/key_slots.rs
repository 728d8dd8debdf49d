use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_volume::{ErrorKind, Format, LuksHeader, LuksOptions, OpenOptions, VolumeKey};
use serde_json::json;

use crate::support::*;

#[test]
fn refusals_change_nothing() {
    use ErrorKind::{Exists, InvalidInput, WrongKey};
    for format in BOTH {
        let disk = container(format);
        let before = disk.to_vec();
        let ((mut header, key), new) = (unlocked(&disk), "new".into());
        let wrong = VolumeKey::random(64).unwrap();
        let first = header.find_slots(&"first".into(), None).unwrap();
        assert_refused(header.remove_passphrase(&first), InvalidInput, "last");
        assert_refused(header.remove_slot(0, &first), InvalidInput, "last");
        assert_refused(header.remove_slot(1, &first), InvalidInput, "slot 1 holds no key");
        assert_refused(header.change_key(&key, &new, 99, &cheap()), InvalidInput, "holds no key");
        assert_refused(header.add_key(&key, &new, Some(0), &cheap()), Exists, "slot 0");
        assert_refused(header.add_key(&key, &new, Some(32), &cheap()), InvalidInput, "not 32");
        assert_refused(header.add_key(&wrong, &new, None, &cheap()), WrongKey, "not the key");
        let too_cheap = cheap().with_iterations(1);
        assert_refused(header.check_change_key(&too_cheap), InvalidInput, "from 1000");
        assert!(disk.to_vec() == before);
    }
}

#[test]
fn a_full_header_refuses_a_change_until_a_key_is_removed() {
    for (format, words) in [(Format::Luks1, "every key slot"), (Format::Luks2, "no spare")] {
        let disk = container(format);
        let (mut header, key) = unlocked(&disk);
        for index in 1..8 {
            let added = header.add_key(&key, &index.to_string().into(), None, &cheap());
            assert_eq!(added.unwrap(), index);
        }
        let before = disk.to_vec();
        assert_refused(header.check_change_key(&cheap()), ErrorKind::InvalidInput, words);
        let changed = header.change_key(&key, &"new".into(), 0, &cheap());
        assert_refused(changed, ErrorKind::InvalidInput, words);
        assert!(disk.to_vec() == before);

        header.remove_passphrase(&header.find_slots(&"3".into(), None).unwrap()).unwrap();
        let index = header.change_key(&key, &"new".into(), 0, &cheap()).unwrap();
        let found = ["first", "3", "7", "new"].map(|text| slot_of(&disk, text));
        assert_eq!(found, [None, None, Some(7), Some(index)]);
    }
}

#[test]
fn a_full_json_area_is_refused_before_any_write() {
    let disk = container(Format::Luks2);
    set_json(&disk, "tokens/0", json!({"type": "big", "keyslots": [], "blob": "x".repeat(11_400)}));
    let before = disk.to_vec();
    let (mut header, key) = unlocked(&disk);
    let added = header.add_key(&key, &"second".into(), None, &cheap());
    assert_refused(added, ErrorKind::InvalidInput, "JSON area is full");
    assert!(disk.to_vec() == before);
    header.change_key(&key, &"second".into(), 0, &cheap()).unwrap();
}

#[test]
fn old_material_and_its_salt_are_overwritten() {
    for (format, area) in [(Format::Luks1, 4096), (Format::Luks2, 2 * COPY)] {
        for change in [true, false] {
            let disk = container(format);
            let material = read(&disk, area, 256_000);
            let salt = match format {
                Format::Luks1 => read(&disk, 216, 32),
                _ => json(&disk)["keyslots"]["0"]["kdf"]["salt"].as_str().unwrap().into(),
            };
            let (mut header, key) = unlocked(&disk);
            if change {
                header.change_key(&key, &"second".into(), 0, &cheap()).unwrap();
            } else {
                header.add_key(&key, &"second".into(), None, &cheap()).unwrap();
                header.remove_slot(0, &header.find_slots(&"second".into(), None).unwrap()).unwrap();
            }
            let after = read(&disk, area, 256_000);
            assert!(material.chunks(16).zip(after.chunks(16)).all(|(old, new)| old != new));
            assert!(!read(&disk, 0, 2 * COPY).windows(salt.len()).any(|bytes| bytes == salt));
        }
    }
}

#[test]
fn unknown_json_keeps_its_exact_text() {
    let disk = container(Format::Luks2);
    let value = r#"{"z":[1.10,123456789012345678901234567890,"\u00e9\/"],"a":null}"#;
    let places =
        ["", "config/", "segments/0/", "digests/0/", "keyslots/0/", "keyslots/0/kdf/", "tokens/3/"];
    set_json(&disk, "tokens/3", json!({"type": "other", "keyslots": ["0"]}));
    for place in places {
        set_json(&disk, &format!("{place}unknown"), "HERE");
    }
    set_json_text(&disk, &json_text(&disk).replace("\"HERE\"", value));

    let (mut header, key) = unlocked(&disk);
    header.add_key(&key, &"second".into(), None, &cheap()).unwrap();
    header.change_key(&key, &"third".into(), 0, &cheap_argon2()).unwrap();
    header.remove_slot(1, &header.find_slots(&"third".into(), None).unwrap()).unwrap();
    assert_eq!(json_text(&disk).matches(value).count(), places.len());
    assert_eq!(header.info().tokens[0].key_slots, [0]);
}

#[test]
fn the_volume_key_alone_adds_a_passphrase_when_no_slot_is_left() {
    let disk = container(Format::Luks2);
    let (_, key) = unlocked(&disk);
    set_json(&disk, "keyslots", json!({}));
    set_json(&disk, "digests/0/keyslots", json!([]));
    assert_refused(open(&disk), ErrorKind::WrongKey, "only its volume key");
    LuksHeader::read(&disk).unwrap().add_key(&key, &"".into(), None, &cheap()).unwrap();
    assert_eq!(slot_of(&disk, ""), Some(0));
}

#[test]
fn priorities_and_a_named_slot_decide_what_is_tried() {
    let disk = container(Format::Luks2);
    let (mut header, key) = unlocked(&disk);
    header.add_key(&key, &"first".into(), Some(5), &cheap()).unwrap();
    set_json(&disk, "keyslots/5/priority", 2);
    assert_eq!(slot_of(&disk, "first"), Some(5));
    set_json(&disk, "keyslots/5/priority", 1);
    set_json(&disk, "keyslots/0/priority", 0);
    assert_eq!(slot_of(&disk, "first"), Some(5));
    let named =
        OpenOptions::of(LuksOptions::new().with_key_slot(0)).open(disk, &passphrase("first"));
    assert_eq!(named.unwrap().key_slot(), Some(0));
}

#[test]
fn a_device_with_large_sectors_takes_edits() {
    for format in BOTH {
        let disk = MemoryDevice::clone(&container(format)).with_sector_size(4096);
        let (mut header, key) = unlocked(&disk);
        header.change_key(&key, &"first".into(), 0, &cheap()).unwrap();
        let volume = open(&disk).unwrap();
        let sector = vec![7; volume.sector_size()];
        volume.write_at(sector.len() as u64, &sector).unwrap();
        assert_eq!(read(&volume, sector.len() as u64, sector.len() as u64), sector);
    }
}
