//! Key backups of containers, through the library.

use std::sync::Arc;

use sectorlock_container::block::{BlockDevice, MemoryDevice};
use sectorlock_container::keys::backup::modes::{SectorCipher, Tweaks};
use sectorlock_container::keys::backup::{KeyBackup, KeyScope};
use sectorlock_container::keys::{Error, Evidence, Recovery, check_export, export};
use sectorlock_container::volume::Credential;
use sectorlock_container::{Access, CreateOptions, ErrorKind, OpenOptions, Storage};
use sectorlock_testkit::{kernel_fixture, seeded_bytes, sha256_hex};

use crate::support::*;

const HEADER: usize = 2 << 20;

fn credential() -> Credential {
    passphrase().into()
}

fn backup_of(storage: &Storage) -> KeyBackup {
    export(&storage.unlock_key(&credential()).unwrap()).unwrap()
}

/// A container that holds the file `note`, and its backup.
fn vault(options: CreateOptions) -> (Storage, KeyBackup) {
    let storage = Storage::from_device(Arc::new(MemoryDevice::new(16 << 20)), &OpenOptions::new());
    let made = create_in(&storage, &options).unwrap();
    if let Ok(container) = made.payload.open_filesystem() {
        container.write("note", b"kept").unwrap();
        container.close().unwrap();
    }
    let backup = backup_of(&storage);
    (storage, backup)
}

fn headerless_vault() -> (Storage, KeyBackup) {
    let (storage, backup) = vault(quick());
    storage.device().write_at(0, &vec![0; HEADER]).unwrap();
    (storage, backup)
}

fn note_in(storage: &Storage, backup: &KeyBackup) -> Vec<u8> {
    let payload = Recovery::new(storage, backup).unwrap().unlock().unwrap();
    payload.open_filesystem().unwrap().read("note").unwrap()
}

#[test]
fn a_backup_alone_decrypts_what_linux_wrote() {
    for (name, step) in [
        ("luks1-aes-xts-plain64", 1),
        ("luks1-aes-xts-plain-256", 1),
        ("luks2-aes-xts-512", 1),
        ("luks2-aes-xts-4096", 8),
    ] {
        let Some(fixture) = kernel_fixture(name) else { return };
        let storage = Storage::open(&fixture.path, &OpenOptions::new()).unwrap();
        let backup = backup_of(&storage);
        assert_eq!(backup.has_32_bit_tweaks(), name.ends_with("plain-256"));

        let (scope, cipher) = (backup.scope(), backup.cipher().unwrap());
        assert_eq!(scope.tweak_step(), step);
        let offset = backup.payload_offset().unwrap() as usize;
        let mut payload = bytes_of(storage.device()).split_off(offset);
        assert_eq!(payload.len() as u128 * 8, scope.units() * scope.unit_bits());
        cipher
            .decrypt(&mut payload, cipher.unit_size(), Tweaks::stepped(scope.start(), step))
            .unwrap();
        assert_eq!(sha256_hex(&payload), fixture.row["plaintext_sha256"], "{name}");

        storage.device().write_at(0, &vec![0; offset]).unwrap();
        let recovery = Recovery::new(&storage, &backup).unwrap();
        assert_eq!(recovery.evidence(), Evidence::Filesystem);
        assert!(bytes_of(&recovery.unlock().unwrap().device()) == payload, "{name}");
    }
}

#[test]
fn what_the_format_cannot_hold_is_refused_by_name() {
    for (name, named) in [
        ("luks1-aes-cbc-essiv", "aes-cbc-essiv:sha256"),
        ("luks2-serpent-xts", "serpent-xts-plain64"),
        ("luks2-xts-hmac-sha256-512", "hmac(sha256) authentication"),
    ] {
        let Some(fixture) = kernel_fixture(name) else { return };
        let storage = Storage::open(&fixture.path, &OpenOptions::new()).unwrap();
        let info = storage.inspect().unwrap().info().unwrap();
        let error = check_export(&info).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[test]
fn the_header_decides_while_there_is_one() {
    let (storage, backup) = vault(quick().with_filesystem(None));
    assert_eq!(Recovery::new(&storage, &backup).unwrap().evidence(), Evidence::Header);
    let wrong = KeyBackup::new(&seeded_bytes(1, 64), backup.scope()).unwrap();
    assert!(matches!(Recovery::new(&storage, &wrong), Err(Error::WrongBackup)));
    let shorter = KeyBackup::new(&backup.key().unwrap()[..32], backup.scope()).unwrap();
    assert!(matches!(Recovery::new(&storage, &shorter), Err(Error::WrongBackup)));
}

#[test]
fn without_a_header_a_wrong_key_offset_or_step_is_refused() {
    let (storage, backup) = headerless_vault();
    let before = bytes_of(storage.device());
    let (key, scope) = (backup.key().unwrap(), backup.scope());
    let placed =
        |key, scope, offset| KeyBackup::new(key, scope).unwrap().with_payload_offset(offset);
    for wrong in [
        placed(&seeded_bytes(1, 64), scope, HEADER as u64),
        placed(key, scope, HEADER as u64 + 4096),
        placed(key, scope, u64::MAX),
        // The superblock alone would pass this one.
        placed(key, scope.with_tweak_step(1).unwrap(), HEADER as u64),
        KeyBackup::new(key, KeyScope::new(u128::MAX, 512, 1).unwrap()).unwrap(),
        KeyBackup::new(key, KeyScope::from_bits(0, 1 << 66, 1).unwrap()).unwrap(),
        KeyBackup::new(key, KeyScope::new(0, 520, 100).unwrap()).unwrap(),
    ] {
        let error = Recovery::new(&storage, &wrong).unwrap_err();
        assert!(matches!(error, Error::Unconfirmed { .. }), "{wrong:?}: {error}");
    }
    assert!(bytes_of(storage.device()) == before);
    assert_eq!(note_in(&storage, &backup), b"kept");
}

#[test]
fn a_backup_that_lost_its_comments_still_finds_the_payload() {
    let (storage, backup) = headerless_vault();
    // A short scope stands for a container that has grown since.
    let bare = KeyBackup::new(backup.key().unwrap(), KeyScope::new(0, 4096, 100).unwrap());
    let bare = bare.unwrap();
    assert_eq!(note_in(&storage, &bare), b"kept");
    let size = |backup| Recovery::new(&storage, backup).unwrap().unlock().unwrap().device().size();
    assert_eq!(size(&bare), size(&backup));
}

#[test]
fn an_unverified_backup_only_reads() {
    let (storage, backup) = vault(quick().with_filesystem(None));
    storage.unlock(&credential()).unwrap().device().write_at(8192, &[7; 4096]).unwrap();
    storage.device().write_at(0, &vec![0; HEADER]).unwrap();
    assert_eq!(Recovery::new(&storage, &backup).unwrap_err().kind(), ErrorKind::WrongKey);
    let refusal = Recovery::unverified(&storage, &backup).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);

    let reading = OpenOptions::new().with_access(Access::ReadOnly);
    let storage = Storage::from_device(storage.device().clone(), &reading);
    let recovery = Recovery::unverified(&storage, &backup).unwrap();
    let device = recovery.unlock().unwrap().device();
    assert!(device.is_read_only() && recovery.evidence() == Evidence::Unverified);
    assert_eq!(bytes_of(&device)[8192..][..4096], [7; 4096]);
}
