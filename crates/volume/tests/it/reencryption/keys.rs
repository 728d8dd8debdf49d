//! What becomes of key slots, tokens and backups.

use sectorlock_volume::{Error, ErrorKind};
use serde_json::json;

use super::*;

fn with_keys(options: CreateOptions, more: &[Passphrase]) -> Arc<MemoryDevice> {
    let disk = filled(options);
    let (mut header, key) = unlocked(&disk);
    for new in more {
        header.add_key(&key, new, None, &cheap_argon2()).unwrap();
    }
    disk
}

#[test]
fn given_passphrases_keep_their_slots_and_the_rest_are_overwritten() {
    let disk = with_keys(luks2(), &["dropped", "second", "first"].map(Passphrase::from));
    let tokens = json!({
        "0": {"type": "systemd-tpm2", "keyslots": ["1"]},
        "1": {"type": "systemd-fido2", "keyslots": ["2"], "fido2-salt": "c2FsdA=="},
        "2": {"type": "policy", "keyslots": [], "limit": [1.5, null]},
    });
    set_json(&disk, "tokens", tokens.clone());
    set_json(&disk, "keyslots/2/priority", 2);
    let (before, old) = (disk.to_vec(), json(&disk));

    let job = plan(disk.clone(), None, &options(), &["first", "second", "first"]).unwrap();
    assert_eq!(job.dropped_slots(), [1]);
    assert!(!job.run(&mut Hooks { stop_at: Some(1), ..Hooks::default() }).unwrap());
    let slots = || ["first", "second", "dropped"].map(|text| slot_of(&disk, text));
    assert_eq!(slots(), [Some(0), Some(2), None]);
    assert!(
        plan(disk.clone(), None, &options(), &["second"])
            .unwrap()
            .run(&mut Hooks::default())
            .unwrap()
    );

    assert_eq!(slots(), [Some(0), Some(2), None]);
    let new = json(&disk);
    assert_eq!(Vec::from_iter(new["keyslots"].as_object().unwrap().keys()), ["0", "2", "3"]);
    assert_eq!(new["tokens"], json!({"1": tokens["1"], "2": tokens["2"]}));
    assert_eq!(new["keyslots"]["2"]["priority"], 2);
    for cost in ["type", "time", "memory", "cpus"] {
        assert_eq!(new["keyslots"]["2"]["kdf"][cost], old["keyslots"]["2"]["kdf"][cost]);
    }
    assert_eq!((new["digests"].as_object().unwrap().len(), &new["config"]), (1, &old["config"]));
    let after = disk.to_vec();
    let material = before[..HEADER as usize].chunks(512).zip(after.chunks(512)).skip(64);
    assert!(material.into_iter().all(|(old, new)| old == [0; 512] || old != new));
}

#[test]
fn a_recovery_key_is_replaced_even_in_a_full_header() {
    let old = Passphrase::recovery().unwrap();
    let roomy = (with_keys(luks2(), std::slice::from_ref(&old)), options());
    // The second needs a journal and a longer key, for which there is just room.
    let more = [old.clone(), "first".into(), "first".into(), "first".into()];
    let full =
        (with_keys(in_cipher("aes-hctr2-plain64", 4096), &more), to_cipher("aes-xts-plain64"));
    for (disk, options) in [roomy, full] {
        let opens = |key: &Passphrase| OpenOptions::new().unlock(&disk, &key.clone().into());
        let job = plan(disk.clone(), None, &options, &["first"]).unwrap();
        assert!(matches!(job.try_passphrase(&old, None), Err(Error::RecoveryKeyNotCarried)));
        assert!(job.replaces_recovery_key() && job.dropped_slots().is_empty());
        job.run(&mut Hooks { stop_at: Some(1), ..Hooks::default() }).unwrap();
        assert!(matches!(opens(&old), Err(Error::RecoveryKeyNotCarried)));

        let mut hooks = Hooks::default();
        plan(disk.clone(), None, &options, &["first"]).unwrap().run(&mut hooks).unwrap();
        let new = opens(&hooks.recovery_key.unwrap()).unwrap();
        assert!(new.key_slot == Some(1) && new.info.is_recovery_slot(1));
        assert_eq!(new.info.tokens.len(), 1);
        assert!(matches!(opens(&old), Err(Error::WrongPassphrase)));
        assert_whole(&open(&disk).unwrap());
    }
}

#[test]
fn a_backup_from_before_is_restored_only_by_force() {
    let (disk, backup) = (filled(luks2()), MemoryDevice::new(0));
    LuksHeader::read(&disk).unwrap().backup(&backup).unwrap();
    let saved = LuksHeader::read(&backup).unwrap();
    reencrypt(disk.clone(), &options(), Some(1)).unwrap();
    assert_refused(saved.restore_to(&disk), ErrorKind::Unsupported, "mid-reencryption");
    let unfinished = LuksHeader::read(&disk).unwrap().backup(&MemoryDevice::new(0));
    assert_refused(unfinished, ErrorKind::Unsupported, "mid-reencryption");
    reencrypt(disk.clone(), &options(), None).unwrap();
    assert_refused(saved.restore_to(&disk), ErrorKind::Exists, "another volume key");
    let as_header = Reencryption::plan(disk.clone(), Some(Arc::new(backup.clone())), &options());
    assert_refused(as_header, ErrorKind::InvalidInput, "a header of its own");
    saved.force_restore_to(&disk).unwrap();
}
