//! Containers and key backups that earlier releases made, which every later one must open.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sectorlock_container::keys::backup::{KeyBackup, WrapKey};
use sectorlock_container::keys::{Evidence, Recovery};
use sectorlock_container::volume::{
    self, Credential, Protection, Role, TrueCryptOptions, VolumeKey,
};
use sectorlock_container::{OpenOptions, Payload, Storage, block};
use sectorlock_testkit::{run, tool};

use crate::support::{MIB, Scratch, overwrite_at, passphrase};

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0").join(name)
}

fn unpack(scratch: &Scratch, name: &str) -> Option<PathBuf> {
    let (packed, image) = (released(&format!("{name}.xz")), scratch.path(name));
    run(tool("xz")?.arg("-dc").arg(packed).stdout(File::create(&image).unwrap()));
    Some(image)
}

#[track_caller]
fn assert_whole_and_writable(payload: &Payload) {
    let container = payload.open_filesystem().unwrap();
    assert_eq!(container.read("notes.txt").unwrap(), b"Made by sectorlock 0.1.0\n");
    let numbers: String = (1..=300).map(|number| format!("{number}\n")).collect();
    assert_eq!(container.read("folder/A long name, café.txt").unwrap(), numbers.as_bytes());
    container.write("folder/new.txt", b"later").unwrap();
    container.close().unwrap();

    let report = payload.check(&mut |_| {}).unwrap();
    assert!(report.is_clean(), "{report:?}");
    assert_eq!(report.files, 3);
}

/// Writes the sectors of zeros that were left out to keep the image small.
fn restore_blank_sectors(payload: &Payload) {
    let device = payload.device();
    let mut sector = vec![0; payload.volume().info().sector_size];
    let zeros = sector.clone();
    for offset in (0..device.size()).step_by(sector.len()) {
        match device.read_at(offset, &mut sector) {
            Err(block::Error::Authentication { .. }) => device.write_at(offset, &zeros).unwrap(),
            other => other.unwrap(),
        }
    }
}

#[test]
fn key_backups_open_the_default_container_with_its_header_and_without() {
    let wrap_key = WrapKey::new(b"the wrap key is thirty-two bytes").unwrap();
    for name in ["aes256-cbc.xml", "aes256-gcm.xml", "kw-aes256.xml"] {
        let backup = KeyBackup::parse(&fs::read(released(name)).unwrap()).unwrap();
        let backup = backup.unwrapped(&wrap_key).unwrap();
        for evidence in [Evidence::Header, Evidence::Filesystem] {
            let scratch = Scratch::new();
            let Some(image) = unpack(&scratch, "default.img") else { return };
            if evidence == Evidence::Filesystem {
                overwrite_at(&image, 0, &vec![0; 2 * MIB as usize]);
            }
            let storage = Storage::open(&image, &OpenOptions::new()).unwrap();
            let recovery = Recovery::new(&storage, &backup).unwrap();
            assert_eq!(recovery.evidence(), evidence);
            assert_whole_and_writable(&recovery.unlock().unwrap());
        }
    }
}

#[test]
fn authenticated_containers_open() {
    let key = VolumeKey::new(fs::read(released("hmac.volume-key")).unwrap());
    for (name, credential) in
        [("aegis.img", Credential::from(passphrase())), ("hmac.img", key.into())]
    {
        let scratch = Scratch::new();
        let Some(image) = unpack(&scratch, name) else { return };
        let storage = Storage::open(image, &OpenOptions::new()).unwrap();
        let payload = storage.unlock(&credential).unwrap();
        restore_blank_sectors(&payload);
        assert_whole_and_writable(&payload);
    }
}

#[test]
fn a_veracrypt_container_with_fat_opens() {
    let scratch = Scratch::new();
    let Some(image) = unpack(&scratch, "veracrypt.img") else { return };
    let volume = volume::OpenOptions::of(
        TrueCryptOptions::veracrypt(1).with_role(Role::Outer(Protection::NoHidden)),
    );
    let storage = Storage::open(image, &OpenOptions::new().with_volume(volume)).unwrap();
    assert_whole_and_writable(&storage.unlock(&passphrase().into()).unwrap());
}
