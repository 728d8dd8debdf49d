//! No edit takes the last way in, or leaves an old passphrase working.

use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_volume::{
    Error, ErrorKind, Format, Integrity, LuksHeader, OpenOptions, Passphrase, VolumeKey,
};
use serde_json::json;

use crate::support::*;

fn header(disk: &Arc<MemoryDevice>) -> LuksHeader<Arc<MemoryDevice>> {
    LuksHeader::read(disk.clone()).unwrap()
}

fn slots_of(disk: &Arc<MemoryDevice>, passphrase: impl Into<Passphrase>) -> Vec<u32> {
    match header(disk).find_slots(&passphrase.into(), None) {
        Err(Error::WrongPassphrase) => Vec::new(),
        found => found.unwrap().indices(),
    }
}

fn remove(disk: &Arc<MemoryDevice>, text: impl Into<Passphrase>) -> Result<(), Error> {
    let opened = header(disk).find_slots(&text.into(), None)?;
    header(disk).remove_passphrase(&opened)
}

fn change(disk: &Arc<MemoryDevice>, old: impl Into<Passphrase>) -> Result<u32, Error> {
    let opened = header(disk).find_slots(&old.into(), None)?;
    header(disk).change_passphrase(&opened, &"new".into(), &cheap())
}

#[test]
fn removing_a_slot_takes_a_passphrase_that_remains() {
    for format in BOTH {
        let disk = with_slots(format, &["lost", "lost too"]);
        let (before, first) = (disk.to_vec(), header(&disk).find_slots(&"first".into(), None));
        let (first, lost) = (first.unwrap(), header(&disk).find_slots(&"lost".into(), None));
        assert_refused(header(&disk).remove_slot(0, &first), ErrorKind::InvalidInput, "remains");
        assert!(disk.to_vec() == before);
        header(&disk).remove_slot(1, &first).unwrap();
        let stale = header(&disk).remove_slot(0, &lost.unwrap());
        assert_refused(stale, ErrorKind::InvalidInput, "remains");
    }
}

#[test]
fn an_ignored_slot_is_a_way_in_only_if_it_is_named() {
    let disk = with_slots(Format::Luks2, &["spare"]);
    set_json(&disk, "keyslots/1/priority", 0);
    assert_refused(remove(&disk, "first"), ErrorKind::InvalidInput, "last passphrase");
    let words = "were tried; key slot 1 has the priority";
    let unnamed = OpenOptions::new().unlock(&disk, &passphrase("spare"));
    assert_refused(unnamed, ErrorKind::WrongKey, words);

    let spare = |named| header(&disk).find_slots(&"spare".into(), named).unwrap();
    assert_refused(header(&disk).remove_slot(0, &spare(None)), ErrorKind::InvalidInput, "remains");
    header(&disk).remove_slot(0, &spare(Some(1))).unwrap();
    assert!(open(&disk).unwrap_err().to_string().starts_with("key slot 1 has the priority"));
}

#[test]
fn a_slot_that_only_a_tpm_opens_is_no_way_in_and_its_token_goes_with_it() {
    let disk = with_slots(Format::Luks2, &["sealed", "sealed too"]);
    set_json(&disk, "tokens/4", json!({"type": "systemd-tpm2", "keyslots": ["1"]}));
    set_json(&disk, "tokens/5", json!({"type": "clevis", "keyslots": ["2"]}));
    assert_refused(remove(&disk, "first"), ErrorKind::InvalidInput, "last passphrase");
    remove(&disk, "sealed").unwrap();
    change(&disk, "sealed too").unwrap();
    assert_eq!(json(&disk)["tokens"], json!({}));
    remove(&disk, "first").unwrap();
}

#[test]
fn a_change_or_a_removal_covers_every_slot_of_the_passphrase() {
    for format in BOTH {
        let thrice = || {
            let disk = with_slots(format, &["first", "other", "first"]);
            if format == Format::Luks2 {
                set_json(&disk, "keyslots/0/priority", 0);
            }
            disk
        };
        let disk = thrice();
        let index = change(&disk, "first").unwrap();
        assert_eq!(slot_of(&disk, "new"), Some(index));
        assert_eq!((slots_of(&disk, "first"), slots_of(&disk, "other")), (vec![], vec![2]));
        assert_eq!(header(&disk).info().key_slots.len(), 2);

        let disk = thrice();
        remove(&disk, "first").unwrap();
        assert_eq!((slots_of(&disk, "first"), slots_of(&disk, "other")), (vec![], vec![2]));

        let disk = with_slots(format, &["first"]);
        assert_refused(remove(&disk, "first"), ErrorKind::InvalidInput, "last passphrase");
        assert_eq!(slots_of(&disk, "first"), [0, 1]);
    }
}

#[test]
fn a_slot_that_was_not_tried_stops_a_change_or_a_removal() {
    let disk = with_slots(Format::Luks2, &["other"]);
    let (opened, key) = (header(&disk).find_slots(&"first".into(), None), unlocked(&disk).1);
    header(&disk).add_key(&key, &"first".into(), None, &cheap()).unwrap();
    let removed = header(&disk).remove_passphrase(&opened.unwrap());
    assert_refused(removed, ErrorKind::InvalidInput, "meantime");

    set_json(&disk, "keyslots/2/kdf/hash", "sm3");
    assert_refused(remove(&disk, "first"), ErrorKind::InvalidInput, "may open key slot 2");
    assert_refused(change(&disk, "first"), ErrorKind::InvalidInput, "may open key slot 2");
    let named = header(&disk).find_slots(&"first".into(), Some(0)).unwrap();
    assert_eq!(named.untried()[0].0, 2);
    header(&disk).remove_passphrase(&named).unwrap();
}

#[test]
fn a_recovery_key_outlives_a_change_whether_or_not_it_is_marked() {
    for (format, is_marked) in
        [(Format::Luks1, false), (Format::Luks2, false), (Format::Luks2, true)]
    {
        let (disk, recovery) = (container(format), Passphrase::recovery().unwrap());
        let key = unlocked(&disk).1;
        header(&disk).add_key(&key, &recovery, None, &cheap()).unwrap();
        if format == Format::Luks2 && !is_marked {
            set_json(&disk, "tokens", json!({}));
        }
        assert_eq!(header(&disk).info().is_recovery_slot(1), is_marked);
        assert_eq!(change(&disk, recovery.clone()).unwrap(), 2);
        if is_marked {
            assert_eq!(header(&disk).change_key(&key, &"new".into(), 1, &cheap()).unwrap(), 3);
        }
        assert_eq!(slots_of(&disk, recovery.clone()), [1]);
        remove(&disk, recovery).unwrap();
        assert!(header(&disk).info().tokens.is_empty());
    }
}

#[test]
fn a_volume_that_is_made_with_a_recovery_key_has_its_token() {
    let disk = Arc::new(MemoryDevice::new(3 * MIB));
    luks2().create(disk.clone(), &Passphrase::recovery().unwrap()).unwrap();
    assert_eq!(
        json(&disk)["tokens"],
        json!({"0": {"type": "systemd-recovery", "keyslots": ["0"]}})
    );
}

#[test]
fn a_key_that_only_shares_the_digest_is_not_taken_or_stored() {
    let plain = luks2().with_key_bits(256);
    for (making, cipher) in [
        (plain.clone(), "aes-xts-plain64"),
        (plain, "sm4-xts-plain64"),
        (luks2().with_integrity(Integrity::HmacSha256), "aes-xts-plain64"),
    ] {
        let disk = formatted(8 * MIB, making);
        let key = unlocked(&disk).1;
        set_json(&disk, "keyslots", json!({}));
        set_json(&disk, "digests/0/keyslots", json!([]));
        set_json(&disk, "segments/0/encryption", cipher);
        // HMAC hashes a key that is longer than its block.
        let hashed = <sha2::Sha256 as sha2::Digest>::digest(key.expose());
        let short = if key.len() > 64 { &hashed[..] } else { key.expose() };
        for zeros in usize::from(short == key.expose())..=32 {
            let twin = VolumeKey::new([short, &vec![0; zeros]].concat());
            let added = header(&disk).add_key(&twin, &"new".into(), None, &cheap());
            assert_refused(added, ErrorKind::WrongKey, "padded");
            assert_refused(header(&disk).unlock(&twin.into(), None), ErrorKind::WrongKey, "padded");
        }
        header(&disk).add_key(&key, &"new".into(), None, &cheap()).unwrap();
    }
}
