//! A LUKS2 header in mid-reencryption, with its hotzone's record: reading, recovering and finishing.
#![no_main]

use std::io;
use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice, Unaligned};
use sectorlock_fuzz::luks2::{COPY, copy_at, mirror, seal};
use sectorlock_fuzz::{Input, pattern, target};
use sectorlock_testkit::PowerCutDevice;
use sectorlock_volume::{
    CreateOptions, KdfOptions, LuksHeader, Passphrase, ReencryptHooks, ReencryptOptions,
    Reencryption, Volume,
};

target!(run, seeds);

const HEADER: u64 = 2 << 20;
const BLOCK: usize = 4096;
const SIZE: u64 = HEADER + 3 * BLOCK as u64;
const PASSPHRASE: &str = "first";

/// Goes on for so many steps.
struct Steps(u8);

impl ReencryptHooks for Steps {
    fn goes_on(&mut self, _done: u64, _total: u64) -> bool {
        self.0 = self.0.saturating_sub(1);
        self.0 > 0
    }

    fn keep_recovery_key(&mut self, _key: &Passphrase) -> io::Result<()> {
        Ok(())
    }
}

fn reencrypt(disk: Arc<dyn BlockDevice>, options: &ReencryptOptions, steps: u8) -> Option<bool> {
    let options = options.clone().with_hotzone_size(BLOCK as u64);
    let mut plan = Reencryption::plan(disk, None, &options).ok()?;
    plan.accept(plan.try_passphrase(&PASSPHRASE.into(), None).ok()?);
    plan.run(&mut Steps(steps)).ok()
}

fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let (passes_damage, steps) = (input.choices.flag(), input.choices.byte());
    let disk = Arc::new(input.device(SIZE));
    mirror(&disk);
    seal(&disk, 0);
    seal(&disk, COPY);
    let info = LuksHeader::read(&disk).map_err(|error| error.to_string()).ok()?.info();
    let ciphertext = || blocks(&disk, info.payload_offset);
    let plaintext = || Some(blocks(&Volume::open(disk.clone(), PASSPHRASE).ok()?, 0));
    let (before, old_ciphertext) = (plaintext()?, ciphertext());
    let has_journal = copy_at(&disk, 0)?.windows(7).any(|word| word == b"journal");

    let options = ReencryptOptions::new().with_damage_passed(passes_damage);
    let outcome = reencrypt(disk.clone(), &options, steps);
    let after = plaintext().expect("it no longer opens");
    let states = before.iter().zip(after).zip(old_ciphertext.into_iter().zip(ciphertext()));
    for ((before, after), (old, new)) in states {
        // What was never written is left alone. In a hotzone, a journal is what says so.
        let has_hole = old.as_ref().is_none_or(|old| old.chunks(512).any(|it| it == [0; 512]));
        let mut pairs = old.iter().zip(&new).flat_map(|(a, b)| a.chunks(512).zip(b.chunks(512)));
        let is_left = has_hole || (has_journal && pairs.any(|(old, new)| old == new));
        assert!(before.is_none() || is_left || *before == after, "the payload changed");
    }
    if outcome? {
        assert!(LuksHeader::read(&disk).unwrap().info().requirements.is_empty());
    }
    Some(())
}

/// The first few whole blocks from `start`, each if it can be read.
fn blocks(device: &dyn BlockDevice, start: u64) -> Vec<Option<Vec<u8>>> {
    let read = |index: u64| {
        let mut block = vec![0; BLOCK];
        let offset = start + index * BLOCK as u64;
        Unaligned::new(device).read_at(offset, &mut block).ok().map(|()| block)
    };
    (0..(device.size().saturating_sub(start) / BLOCK as u64).min(4)).map(read).collect()
}

/// Each kind of record, cut off before the work, and in each of its hotzones.
fn seeds() -> Vec<Vec<u8>> {
    let kinds = [
        ("aes-xts-plain64", 4096, "aes-xts-plain64"),
        ("aes-xts-plain64", 4096, "aes-cbc-essiv:sha256"),
        ("aes-cbc-plain", 512, "aes-xts-plain64"),
        ("aes-hctr2-plain64", 4096, "aes-xts-plain64"),
    ];
    let mut seeds = Vec::new();
    for (old, sector_size, new) in kinds {
        let (disk, kdf) = (Arc::new(MemoryDevice::new(SIZE)), KdfOptions::minimal());
        let options = CreateOptions::new().with_cipher(old.parse().unwrap()).with_kdf(kdf.clone());
        let volume = options.with_sector_size(sector_size).create(disk.clone(), &PASSPHRASE.into());
        volume.unwrap().write_at(0, &pattern(1, 3 * BLOCK)).unwrap();
        let mut header = LuksHeader::read(&disk).unwrap();
        let key = header.unlock(&PASSPHRASE.into(), None).unwrap().key;
        header.add_key(&key, &Passphrase::recovery().unwrap(), None, &kdf).unwrap();
        let options = ReencryptOptions::new().with_cipher(new.parse().unwrap());
        reencrypt(disk.clone(), &options, 0).unwrap();

        let disk = Arc::new(PowerCutDevice::new(MemoryDevice::clone(&disk)));
        reencrypt(disk.clone(), &options, u8::MAX).unwrap();
        let payload = |disk: &MemoryDevice| blocks(disk, HEADER);
        let writes = (1..disk.moment()).filter(|&moment| {
            disk.is_flush(moment)
                && payload(&disk.cut(moment - 1, 0)) != payload(&disk.cut(moment + 1, 0))
        });
        for moment in [0].into_iter().chain(writes) {
            let ranges = [0..COPY, 2 * COPY..8 * COPY, HEADER..SIZE];
            seeds.push(Input::of_device(&[0, u8::MAX], &disk.cut(moment, moment as u64), ranges));
        }
    }
    seeds
}
