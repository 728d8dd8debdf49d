//! Volumes that Linux and other programs wrote.

use std::collections::BTreeMap;
use std::fs;

use sectorlock_block::BlockDevice;
use sectorlock_testkit::{Fixture, campaign, kernel_fixture, manifest, sha256_hex, shared, unpack};
use sectorlock_volume::{
    Credential, ErrorKind, Integrity, KeySlot, LuksHeader, LuksOptions, OpenOptions, Passphrase,
    PlainOptions, VolumeKey, Warning,
};

use crate::support::{assert_refused, cheap, file, of_format, passphrase, read, standalone};

fn kernel_fixtures(wanted: impl Fn(&BTreeMap<String, String>) -> bool) -> Vec<Fixture> {
    let rows = manifest("fixtures/kernel/manifest.tsv").unwrap_or_default();
    let names = rows.iter().filter(|row| wanted(row)).map(|row| &row["file"]);
    names.filter_map(|name| kernel_fixture(name.trim_end_matches(".img.xz"))).collect()
}

fn options_for(fixture: &Fixture) -> OpenOptions {
    let words = Vec::from_iter(fixture.row["open"].split(' '));
    let flag = |name| words.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
    if let Some(header) = flag("--header") {
        let header = unpack(&format!("fixtures/kernel/{header}.xz"), fixture.folder.path());
        return OpenOptions::of(LuksOptions::new().with_header(file(&header.unwrap())));
    }
    let Some(cipher) = flag("--cipher") else { return OpenOptions::new() };
    let plain = PlainOptions::new()
        .with_cipher(cipher.parse().unwrap())
        .with_key_bits(flag("--key-size").unwrap().parse().unwrap())
        .with_hash(flag("--hash").unwrap())
        .with_sector_size(flag("--sector-size").unwrap().parse().unwrap())
        .with_iv_large_sectors(words.contains(&"--iv-large-sectors"));
    OpenOptions::of(plain)
}

#[test]
fn the_kernels_volumes_give_their_keys_and_plaintext() {
    let plain = |row: &BTreeMap<_, String>| !row["dm_table"].contains("integrity");
    let fixtures = kernel_fixtures(plain);
    assert!(fixtures.is_empty() || fixtures.len() >= 17);
    for fixture in fixtures {
        let (row, options) = (&fixture.row, options_for(&fixture));
        let (name, table) = (&row["file"], Vec::from_iter(row["dm_table"].split(' ')));
        let credential = passphrase(Fixture::PASSPHRASE);
        let key = options.unlock(&file(&fixture.path), &credential).expect(name).key;
        assert_eq!(hex::encode(key.expose()), table[4], "{name}");

        let volume = options.open(file(&fixture.path), &credential).expect(name);
        let info = volume.info();
        assert_eq!((volume.size() / 512).to_string(), table[1], "{name}");
        assert_eq!(info.cipher, table[3], "{name}");
        assert_eq!((info.payload_offset / 512).to_string(), table[7], "{name}");
        let is_torn = |warning: &Warning| matches!(warning, Warning::TornSectors { .. });
        assert!(info.warnings.iter().all(is_torn), "{name}: {:?}", info.warnings);
        let tears = info.sector_size > 512 && !info.cipher.contains("xts");
        assert_eq!(info.warnings.len(), usize::from(tears), "{name}");
        let plaintext = read(&volume, 0, row["plaintext_bytes"].parse().unwrap());
        assert_eq!(sha256_hex(&plaintext), row["plaintext_sha256"], "{name}");
    }
}

#[test]
fn the_kernels_authenticated_volumes_give_their_plaintext_before_and_after_a_replay() {
    let fixtures = kernel_fixtures(|row| row["dm_table"].contains("integrity"));
    assert!(fixtures.is_empty() || fixtures.len() >= 10);
    for Fixture { path, row, folder: _folder } in fixtures {
        let (name, table) = (&row["file"], Vec::from_iter(row["dm_table"].split(' ')));
        let options = match table[2] {
            "integrity" => standalone(Integrity::Crc32c),
            _ => OpenOptions::new(),
        };
        for _ in ["overlaid", "replayed"] {
            let volume = options.open(file(&path), &passphrase(Fixture::PASSPHRASE)).expect(name);
            assert_eq!((volume.size() / 512).to_string(), table[1], "{name}");
            let info = options.inspect(&file(&path)).unwrap().info().unwrap();
            assert_eq!(info.payload_size, volume.size(), "{name}");
            assert_eq!(volume.info().warnings, [], "{name}");
            let plaintext = read(&volume, 0, row["plaintext_bytes"].parse().unwrap());
            assert_eq!(sha256_hex(&plaintext), row["plaintext_sha256"], "{name}");
            volume.write_at(0, &plaintext[..4096]).unwrap();
        }
    }
}

#[test]
fn a_header_with_no_spare_area_refuses_a_change() {
    let Some(fixture) = kernel_fixture("luks2-aes-xts-512") else { return };
    let before = fs::read(&fixture.path).unwrap();
    let mut header = LuksHeader::read(file(&fixture.path)).unwrap();
    let key = header.unlock(&passphrase(Fixture::PASSPHRASE), None).unwrap().key;
    let words = "no spare key slot area";
    assert_refused(header.check_change_key(&cheap()), ErrorKind::InvalidInput, words);
    let changed = header.change_key(&key, &"new".into(), 0, &cheap());
    assert_refused(changed, ErrorKind::InvalidInput, words);
    assert!(fs::read(&fixture.path).unwrap() == before);
}

#[test]
fn other_programs_volumes_give_their_keys_and_plaintext() {
    let Some(rows) = manifest("fixtures/public/manifest.tsv") else { return };
    let rows = Vec::from_iter(rows.iter().filter(|row| row["format"].starts_with("luks")));
    assert!(rows.len() >= 18);
    for row in rows {
        let (name, folder) = (&row["file"], tempfile::tempdir().unwrap());
        let Some(path) = unpack(&format!("fixtures/public/{name}"), folder.path()) else { return };
        let recorded = VolumeKey::from(hex::decode(&row["volume_key"]).unwrap());
        let options = of_format(&row["format"]);
        let info = options.inspect(&file(&path)).expect(name).info().unwrap();
        assert_eq!(info.uuid.as_ref(), Some(&row["uuid"]));
        assert_eq!(info.payload_offset.to_string(), row["data_offset"], "{name}");
        assert_eq!(info.payload_size.to_string(), row["data_size"], "{name}");

        // Six rows take seconds each, so the quick run opens those by their volume key alone.
        let slow =
            |slot: &KeySlot| slot.kdf.iterations.max(slot.kdf.memory_kib.unwrap_or(0)) > 500_000;
        if campaign(!info.key_slots.iter().any(slow), true) {
            let secret = match row["keyfiles"].as_str() {
                "" => Passphrase::new(&row["password"]),
                keyfile => {
                    fs::read(shared(&format!("fixtures/public/{keyfile}")).unwrap()).unwrap().into()
                }
            };
            let unlocked = options.unlock(&file(&path), &secret.into()).expect(name);
            assert_eq!(unlocked.key, recorded, "{name}");
            assert!(row["note"].starts_with(&format!("key slot {}", unlocked.key_slot.unwrap())));
        }

        let volume = options.open(file(&path), &Credential::VolumeKey(recorded)).expect(name);
        if !row["plaintext_sha256"].is_empty() {
            let plaintext = read(&volume, 0, volume.size());
            assert_eq!(sha256_hex(&plaintext), row["plaintext_sha256"], "{name}");
        }
        if let Some(serial) = row["fs_serial"].strip_prefix("FAT ") {
            let found = u32::from_le_bytes(read(&volume, 39, 4).try_into().unwrap());
            assert_eq!(format!("{found:08X}"), serial.replace('-', ""), "{name}");
        }
    }
}
