use std::sync::{Arc, Mutex};

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_testkit::{BadSectorDevice, run, scratch_folder, seeded_bytes, tool};
use sectorlock_volume::{
    ErrorKind, HeaderState, Keyfiles, NewVeraCrypt, NewVolume, OpenOptions, Protection, Role,
    TrueCryptOptions, Warning,
};

use super::public;
use crate::support::{MIB, assert_refused, new_file, passphrase, patch, read};

fn cheapest() -> TrueCryptOptions {
    TrueCryptOptions::either(1).with_hash("sha512")
}

fn new() -> NewVeraCrypt {
    NewVeraCrypt::new(1)
}

fn opening(options: TrueCryptOptions) -> OpenOptions {
    OpenOptions::of(options)
}

fn container(options: NewVeraCrypt) -> Arc<MemoryDevice> {
    let disk = Arc::new(MemoryDevice::new(MIB));
    NewVolume::from(options).create(disk.clone(), &"outer".into()).unwrap();
    disk
}

#[test]
fn cryptsetup_finds_the_keys_in_all_four_headers() {
    let folder = scratch_folder();
    let (path, keyfile) = (folder.path().join("disk"), seeded_bytes(1, 3000));
    let disk = Arc::new(new_file(&path, MIB));
    std::fs::write(folder.path().join("keyfile"), &keyfile).unwrap();
    let keyfiles = Keyfiles::new().with_keyfile(&*keyfile).unwrap();
    let (options, making) =
        (cheapest().with_keyfiles(keyfiles.clone()), new().with_keyfiles(keyfiles));
    for (hidden, making) in [(false, making.clone()), (true, making.with_hidden_size(65536))] {
        let secret = if hidden { "long ".repeat(20) } else { "outer".to_owned() };
        let role = if hidden { Role::Hidden } else { Role::Outer(Protection::ReadOnly) };
        let made =
            NewVolume::from(making).create(disk.clone(), &secret.as_str().into()).unwrap().info();
        let key = opening(options.clone().with_role(role)).unlock(&disk, &passphrase(&secret));
        let key = hex::encode(key.unwrap().key.expose());
        std::fs::write(folder.path().join("typed"), secret).unwrap();
        for backup in [None, Some("--tcrypt-backup")] {
            let Some(mut cryptsetup) = tool("cryptsetup") else { return };
            let flags =
                "tcryptDump -q disk --dump-volume-key --veracrypt-pim 1 -h sha512 -d keyfile";
            cryptsetup.current_dir(&folder).args(flags.split(' ')).args(backup);
            cryptsetup.stdin(std::fs::File::open(folder.path().join("typed")).unwrap());
            let dump = run(cryptsetup.args(hidden.then_some("--tcrypt-hidden")));
            let dump = String::from_iter(dump.split_whitespace());
            assert!(dump.contains(&key), "{dump}");
            assert!(dump.contains(&format!("offset:{}", made.payload_offset / 512)), "{dump}");
        }
    }
}

#[test]
fn a_protected_hidden_volume_survives_the_outer_one() {
    let disk = container(new());
    let making = NewVolume::from(new().with_cipher("serpent-aes").unwrap().with_hidden_size(65536));
    let hidden = making.create(disk.clone(), &"hidden".into()).unwrap();
    hidden.write_at(0, &[7; 65536]).unwrap();

    let in_role = |role| opening(cheapest().with_role(role));
    let found = in_role(Role::Hidden).unlock(&disk, &passphrase("hidden")).unwrap().info;
    let protecting = in_role(Role::Outer(Protection::Protect(found.payload_range())));
    let outer = protecting.open(disk.clone(), &passphrase("outer")).unwrap();
    let start = found.payload_offset - outer.info().payload_offset;
    for offset in (0..outer.size() - 512).step_by(512) {
        let reaches = (start - 512..start + 65536).contains(&offset);
        match outer.write_at(offset, &[1; 1024]) {
            Ok(()) => assert!(!reaches),
            Err(error) => assert!(reaches && error.to_string().contains("hidden volume")),
        }
    }
    assert!(outer.discard(start, 512).unwrap_err().to_string().contains("hidden volume"));
    assert_eq!(read(&hidden, 0, 65536), [7; 65536]);
}

#[test]
fn the_backup_stands_in_for_a_damaged_header() {
    let disk = container(new());
    patch(&disk, 300, b"damage");
    let unlocked = opening(cheapest()).unlock(&disk, &passphrase("outer")).unwrap();
    assert_eq!(unlocked.info.warnings, [Warning::BackupHeader]);

    let Some(disk) = public("truecrypt/tc_5-sha512-xts-serpent-twofish-aes-hidden") else { return };
    patch(&disk, 65536, &[0; 512]);
    let options = opening(TrueCryptOptions::truecrypt().with_role(Role::Hidden));
    let volume = options.open(disk, &passphrase("bbbbbbbbbbbb")).unwrap();
    assert_eq!(read(&volume, 39, 4), 0xcafe_babe_u32.to_le_bytes());
}

#[test]
fn the_backup_stands_in_for_a_header_that_cannot_be_read() {
    let disk = BadSectorDevice((*container(new())).clone().with_read_only(true), 0..1);
    let unlocked = opening(cheapest()).unlock(&disk, &passphrase("outer")).unwrap();
    assert_eq!(unlocked.info.warnings, [Warning::BackupHeader]);
    opening(cheapest().with_backup_header(true)).unlock(&disk, &passphrase("outer")).unwrap();
    // With another passphrase, the sector that was lost might have opened.
    assert_refused(opening(cheapest()).unlock(&disk, &passphrase("other")), ErrorKind::Io, "bad");
}

#[test]
fn a_header_inside_its_own_data_opens_only_when_detached() {
    let whole = container(new());
    let shorter = Arc::new(MemoryDevice::new(MIB - 512));
    patch(&shorter, shorter.size() - (128 << 10), &read(&whole, 0, 512));
    let opened = opening(cheapest()).open(shorter.clone(), &passphrase("outer"));
    assert_refused(opened, ErrorKind::Damaged, "its data covers it");
    opening(cheapest().with_header(shorter)).open(whole, &passphrase("outer")).unwrap();
}

#[test]
fn the_search_reports_its_steps_and_stops_at_the_first_fit() {
    let disk = container(new().with_hash("sha256"));
    let names = Arc::new(Mutex::new(Vec::new()));
    let seen = names.clone();
    let options = opening(TrueCryptOptions::either(1));
    let options = options.with_kdf_observer(move |kdf| seen.lock().unwrap().push(kdf.name));
    options.unlock(&disk, &passphrase("outer")).unwrap();
    let names = names.lock().unwrap();
    assert!(names.contains(&"sha512") && names.contains(&"sha256") && !names.contains(&"argon2id"));
}

#[test]
fn refusals_name_their_causes() {
    let disk = container(new());
    let unlock = |options| opening(options).unlock(&disk, &passphrase("outer"));
    for wrong in [
        TrueCryptOptions::either(2).with_hash("sha512"),
        cheapest().with_role(Role::Hidden),
        cheapest().with_keyfiles(Keyfiles::new().with_keyfile(&b"x"[..]).unwrap()),
    ] {
        assert_refused(unlock(wrong), ErrorKind::WrongKey, "The PIM, the keyfiles");
    }
    assert_refused(unlock(TrueCryptOptions::either(u32::MAX)), ErrorKind::InvalidInput, "at most");
    assert_refused(unlock(cheapest().with_hash("md5")), ErrorKind::Unsupported, "md5");
    assert!(matches!(opening(cheapest()).inspect(&disk), Ok(HeaderState::Encrypted)));
    let cut = MemoryDevice::from_bytes(&disk.to_vec()[..500 << 10]);
    let opened = opening(cheapest()).open(cut, &passphrase("outer"));
    assert_refused(opened, ErrorKind::Damaged, "truncated");

    assert_refused(NewVolume::from(new()).plan(256 << 10), ErrorKind::InvalidInput, "minimum");
    let too_large = NewVolume::from(new().with_hidden_size(MIB));
    assert_refused(too_large.plan(MIB), ErrorKind::InvalidInput, "not fit");
    assert_refused(new().with_cipher("des"), ErrorKind::InvalidInput, "aes-twofish");
    let long = NewVolume::from(new()).create(disk.clone(), &"x".repeat(129).into());
    assert_refused(long, ErrorKind::InvalidInput, "128 bytes");
}

#[test]
fn a_hidden_volume_is_planned_by_its_size_and_does_not_show_in_debug_output() {
    let making = NewVolume::from(new().with_hidden_size(65536));
    assert_eq!(making.plan_for_payload(65536).unwrap().info.payload_size, 65536);
    let disk = container(new());
    let volume = making.create(disk.clone(), &"second".into()).unwrap();
    assert_eq!(volume.payload_size_in(disk.size()), 65536);
    let shown = format!("{making:?} {volume:?}");
    for secret in ["hidden", "65536", "16000", &volume.info().payload_offset.to_string()] {
        assert!(!shown.contains(secret), "{shown}");
    }
}
