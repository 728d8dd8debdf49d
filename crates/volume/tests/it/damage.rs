//! Damaged, truncated and foreign input.

use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_testkit::{BadSectorDevice, PowerCutDevice, Rng, campaign, seeded_bytes};
use sectorlock_volume::{
    Credential, ErrorKind, Format, HeaderCopy, LuksHeader, OpenOptions, Volume, VolumeKey, Warning,
};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn wrong_keys_and_other_files_are_told_apart() {
    for format in BOTH {
        let disk = container(format);
        assert_refused(Volume::open(disk.clone(), "first\n"), ErrorKind::WrongKey, "passphrase");
        let (_, key) = unlocked(&disk);
        let by_key = |key| OpenOptions::new().open(disk.clone(), &Credential::VolumeKey(key));
        assert_refused(by_key(VolumeKey::random(64).unwrap()), ErrorKind::WrongKey, "not the key");
        assert_eq!(by_key(key).unwrap().key_slot(), None);
    }
    for bytes in [vec![], b"LUKS".to_vec(), vec![0; 5 << 20], seeded_bytes(1, 100_000)] {
        let disk = MemoryDevice::from_bytes(&bytes).with_sector_size(1);
        assert_refused(open(&disk), ErrorKind::Unrecognised, "no LUKS header");
    }
    let luks2 = of_format("luks2").inspect(&container(Format::Luks1));
    assert_refused(luks2, ErrorKind::Unrecognised, "is a LUKS1 volume, not LUKS2");
}

#[test]
fn a_key_with_zeros_appended_is_not_the_key() {
    let key = seeded_bytes(1, 32);
    let disk = formatted(3 * MIB, luks2().with_volume_key(VolumeKey::new(&key)));
    let padded = Credential::VolumeKey([key, vec![0; 32]].concat().into());
    assert_refused(OpenOptions::new().open(disk, &padded), ErrorKind::WrongKey, "not the key");
}

#[test]
fn truncation_is_named_wherever_it_falls() {
    for format in BOTH {
        let bytes = container(format).to_vec();
        let cut = |size: u64| MemoryDevice::from_bytes(&bytes[..size as usize]).with_sector_size(1);
        for size in [8, 500, 4096, 10_000, COPY, 20_000, 100_000, MIB, 2 * MIB, 2 * MIB + 511] {
            assert_refused(open(&cut(size)), ErrorKind::Damaged, "truncated");
        }
        let warnings = open(&cut(2 * MIB + 4096 + 100)).unwrap().info().warnings;
        assert!(
            matches!(warnings[..], [Warning::PartialSector { bytes: 100, .. }]),
            "{warnings:?}"
        );
    }
    let disk = container(Format::Luks2);
    set_json(&disk, "segments/0/size", (2 * MIB).to_string());
    assert_refused(open(&disk), ErrorKind::Damaged, "needs at least 4194304");
}

#[test]
fn one_damaged_copy_is_survived_untouched_and_mended_by_an_edit() {
    let sound = container(Format::Luks2);
    for (start, copy) in [(0, HeaderCopy::Primary), (COPY, HeaderCopy::Secondary)] {
        // The magic, version, size, sequence number, checksum name, offset, checksum and JSON.
        for offset in [0, 7, 8, 14, 23, 72, 263, 448, 4096, COPY - 1] {
            let damaged = MemoryDevice::clone(&sound);
            patch(&damaged, start + offset, &[read(&sound, start + offset, 1)[0] ^ 3]);
            let disk = Arc::new(PowerCutDevice::new(damaged));
            let volume = Volume::open(disk.clone(), "first").unwrap();
            let [Warning::DamagedHeaderCopy { copy: named, .. }] = volume.info().warnings[..]
            else {
                panic!("{offset}: {volume:?}")
            };
            assert_eq!(named, copy, "{offset}");
            assert_eq!(disk.moment(), 0);

            let (mut header, key) = unlocked(&disk);
            header.add_key(&key, &"second".into(), None, &cheap()).unwrap();
            assert_eq!(header.info().warnings, []);
        }
    }
    patch(&sound, 5000, b"x");
    patch(&sound, COPY + 5000, b"x");
    assert_refused(open(&sound), ErrorKind::Damaged, "checksum");
}

#[test]
fn the_newer_copy_counts() {
    for (start, copy) in [(0, HeaderCopy::Primary), (COPY, HeaderCopy::Secondary)] {
        let disk = container(Format::Luks2);
        let old = read(&disk, start, COPY);
        let (mut header, key) = unlocked(&disk);
        header.change_key(&key, &"second".into(), 0, &cheap()).unwrap();
        disk.write_at(start, &old).unwrap();
        let warnings = Volume::open(disk, "second").unwrap().info().warnings;
        let [Warning::OutdatedHeaderCopy { copy: named, .. }] = warnings[..] else {
            panic!("{warnings:?}")
        };
        assert_eq!(named, copy);
    }
}

#[test]
fn what_we_lack_is_refused_by_name_and_nonsense_as_damage() {
    use ErrorKind::{Damaged, Unsupported};
    let cases = [
        ("config/requirements", json!({"mandatory": ["opal"]}), Unsupported, "\"opal\""),
        ("config/requirements", json!({"mandatory": ["a\x1b[2J"]}), Unsupported, "a\\u{1b}[2J"),
        ("segments/0/type", json!("linear"), Unsupported, "linear segment"),
        ("segments/0/encryption", json!("sm4-xts-plain64"), Unsupported, "sm4-xts-plain64"),
        ("segments/0/encryption", json!("cipher_null-ecb"), Unsupported, "cipher_null"),
        ("keyslots/0/area/encryption", json!("cipher_null-ecb"), Unsupported, "cipher_null"),
        ("keyslots/0/kdf/type", json!("scrypt"), Unsupported, "scrypt"),
        ("keyslots/0/af/hash", json!("sm3"), Unsupported, "sm3"),
        ("digests/0/type", json!("other"), Unsupported, "other digest"),
        ("digests/0/digest", json!(""), Damaged, "digest has 0 bytes"),
        ("keyslots/0/area/offset", json!("4096"), Damaged, "outside"),
        ("keyslots/0/area/size", json!("4096"), Damaged, "larger than its area"),
        ("segments/0/offset", json!("1048576"), Damaged, "inside its key slot area"),
        ("segments/0/sector_size", json!(0), Damaged, "not 0"),
    ];
    let sound = container(Format::Luks2);
    for (path, value, kind, words) in cases {
        let disk = MemoryDevice::clone(&sound);
        set_json(&disk, path, value);
        assert_refused(open(&disk), kind, words);
    }
    set_json(&sound, "keyslots/1", json(&sound)["keyslots"]["0"].clone());
    assert_refused(open(&sound), Damaged, "overlap");
    set_json_text(&sound, &format!("{{\"deep\":{}", "[".repeat(10_000)));
    assert_refused(open(&sound), Damaged, "JSON");

    let luks1 = container(Format::Luks1);
    patch(&luks1, 4, b"\xde\xad");
    assert_refused(open(&luks1), Unsupported, "mid-reencryption");
}

fn paths(value: &Value, prefix: &str) -> Vec<String> {
    let children = value.as_object().into_iter().flatten().flat_map(|(key, child)| {
        let path = format!("{prefix}{key}");
        paths(child, &format!("{path}/")).into_iter().chain([path])
    });
    children.collect()
}

/// Whatever a changed header is taken for, it must give the true key or none, and an edit must
/// leave the payload alone.
fn exercise(disk: &MemoryDevice, key: &VolumeKey, change: &str) {
    let Ok(mut header) = LuksHeader::read(disk) else { return };
    let _ = OpenOptions::new().check(disk);
    if let Ok(unlocked) = header.unlock(&passphrase("first"), None) {
        assert_eq!(unlocked.key, *key, "{change}");
        let _ = header.change_key(key, &"second".into(), 0, &cheap());
        assert!(read(disk, 2 * MIB, 4096) == [0; 4096], "{change}");
    }
}

#[test]
fn no_value_in_any_field_causes_a_panic() {
    let values = [
        json!(null),
        json!(0),
        json!(1),
        json!(-1),
        json!(u64::MAX),
        json!(""),
        json!("0"),
        json!(u64::MAX.to_string()),
        json!([]),
        json!({}),
    ];
    let mut rng = Rng::with_seed(1);
    for kdf in [cheap(), cheap_argon2()] {
        let sound = formatted(3 * MIB, luks2().with_kdf(kdf));
        let (_, key) = unlocked(&sound);
        for path in paths(&json(&sound), "") {
            for value in values.iter().filter(|_| campaign(rng.bool(), true)) {
                let disk = MemoryDevice::clone(&sound);
                set_json(&disk, &path, value.clone());
                exercise(&disk, &key, &format!("{path} = {value}"));
            }
        }
    }
    let sound = container(Format::Luks1);
    let (_, key) = unlocked(&sound);
    for offset in [4, 8, 40, 72, 104, 108, 164].into_iter().chain((208..304).step_by(4)) {
        for value in [0, 1, 8, 4095, u32::MAX] {
            let disk = MemoryDevice::clone(&sound);
            patch(&disk, offset, &value.to_be_bytes());
            exercise(&disk, &key, &format!("{offset} = {value}"));
        }
    }
}

#[test]
fn luks2_opens_when_its_first_sector_cannot_be_read() {
    let volume = Volume::open(BadSectorDevice(container(Format::Luks2), 0..512), "first").unwrap();
    assert!(matches!(volume.info().warnings[..], [Warning::DamagedHeaderCopy { .. }]));
}
