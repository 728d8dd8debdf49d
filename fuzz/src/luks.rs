//! What is done with a LUKS header of either version.

use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_volume::{
    CreateOptions, Credential, KdfOptions, LuksHeader, OpenOptions, Passphrase, Unlocked, Volume,
};

use crate::{Choices, Order, exercise, read_sector};

/// The smallest header and a little payload, with room for an integrity journal.
pub const SIZE: u64 = 4 << 20;
const PASSPHRASES: [&str; 3] = ["first", "second", "new"];

type Header<'a> = LuksHeader<&'a MemoryDevice>;

/// A volume with two passphrases.
pub fn create<V>(options: CreateOptions<V>, second_kdf: &KdfOptions) -> Arc<MemoryDevice> {
    let disk = Arc::new(MemoryDevice::new(SIZE));
    options.with_kdf(KdfOptions::minimal()).create(disk.clone(), &PASSPHRASES[0].into()).unwrap();
    let mut header = LuksHeader::read(&*disk).unwrap();
    let key = unlock(&header, PASSPHRASES[0]).unwrap().key;
    header.add_key(&key, &PASSPHRASES[1].into(), None, second_kdf).unwrap();
    disk
}

/// The choices of a seed: the size, then one action.
pub fn choices(detached: bool, action: usize) -> Vec<u8> {
    [&(SIZE as u32).to_le_bytes()[..], &[detached.into(), 0, 0, action as u8, 0, 0, 0]].concat()
}

pub fn run(disk: MemoryDevice, mut choices: Choices<'_>) -> Option<()> {
    let detached = choices.flag();
    let disk = Arc::new(disk.with_sector_size(choices.pick(&[512, 4096])));
    let (options, data) = match detached {
        true => (
            OpenOptions::new().with_header(disk.clone()).unwrap(),
            Arc::new(MemoryDevice::new(SIZE)),
        ),
        false => (OpenOptions::new(), disk.clone()),
    };
    let mut header = LuksHeader::read(&*disk).map_err(|error| error.to_string()).ok()?;
    let info = header.info();
    info.warnings.iter().for_each(|warning| drop(warning.to_string()));
    let passphrase = choices.pick(&PASSPHRASES[..2]);
    let Unlocked { key, key_slot, .. } = unlock(&header, passphrase)?;
    let by_key = Credential::VolumeKey(key.clone());
    let open = || options.open(data.clone(), &by_key).ok();
    let first_sector = |volume: Volume| read_sector(&volume, 0);

    if let Some(volume) = open() {
        exercise(&volume, Order::MustWrite);
    }
    header = LuksHeader::read(&*disk).expect("writing the payload spoilt the header");
    assert!(unlock(&header, passphrase).is_some(), "writing the payload spoilt a key slot");
    let payload = open().and_then(first_sector);

    let (action, index) = (choices.byte() % 5, u32::from(choices.byte()));
    let (new, kdf) = (Passphrase::from(PASSPHRASES[2]), KdfOptions::minimal());
    let opens = |passphrase, slot| {
        let found = LuksHeader::read(&*disk).unwrap().unlock(&credential(passphrase), slot);
        found.is_ok_and(|found| found.key == key)
    };
    let made = match action {
        0 => header.add_key(&key, &new, choices.flag().then_some(index), &kdf).ok(),
        1 => header.change_key(&key, &new, index, &kdf).ok(),
        2 => {
            let remaining = header.find_slots(&passphrase.into(), None).ok()?;
            header.remove_slot(index, &remaining).ok().and(None)
        }
        3 => back_up(&header, &disk, passphrase).and(None),
        _ => None,
    };
    assert!(made.is_none_or(|slot| opens(PASSPHRASES[2], Some(slot))), "the new key is lost");
    let was_its_turn = matches!(action, 1 | 2) && key_slot == Some(index);
    assert!(was_its_turn || opens(passphrase, key_slot), "another key is lost");
    assert!(payload.is_none() || payload == open().and_then(first_sector), "the payload changed");
    payload.map(drop)
}

fn credential(passphrase: &str) -> Credential {
    Credential::Passphrase(passphrase.into())
}

fn unlock(header: &Header<'_>, passphrase: &str) -> Option<Unlocked> {
    header.unlock(&credential(passphrase), None).ok()
}

/// A backup must open by itself, and mend a header whose first sectors are lost.
fn back_up(header: &Header<'_>, disk: &MemoryDevice, passphrase: &str) -> Option<()> {
    let backup = MemoryDevice::new(0);
    header.backup(&backup).unwrap();
    let backup = LuksHeader::read(&backup).unwrap();
    assert!(unlock(&backup, passphrase).is_some());
    let damaged = disk.clone();
    damaged.write_at(0, &[0; 4096]).ok()?;
    backup.restore_to(&damaged).ok()?;
    assert!(unlock(&LuksHeader::read(&damaged).unwrap(), passphrase).is_some());
    Some(())
}
