//! A new volume key in place.

mod cryptsetup;
mod keys;
mod power_cuts;
mod refusals;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_testkit::{campaign, common_ciphers, seeded_bytes};
use sectorlock_volume::{
    CreateOptions, LuksHeader, OpenOptions, Passphrase, ReadOnly, ReencryptHooks, ReencryptOptions,
    Reencryption, Result, Volume,
};

use crate::support::*;

const HEADER: u64 = 2 * MIB;
const PAYLOAD: u64 = 256 << 10;
const HOTZONE: u64 = 48 << 10;
/// Between them is a hole that takes in a whole hotzone, and parts of two more.
const WRITTEN: [Range<u64>; 2] = [0..80 << 10, 160 << 10..PAYLOAD];

#[derive(Default)]
struct Hooks {
    stop_at: Option<u64>,
    recovery_key: Option<Passphrase>,
}

impl ReencryptHooks for Hooks {
    fn goes_on(&mut self, done: u64, _total: u64) -> bool {
        self.stop_at.is_none_or(|stop| done < stop)
    }

    fn keep_recovery_key(&mut self, key: &Passphrase) -> io::Result<()> {
        self.recovery_key = Some(key.clone());
        Ok(())
    }
}

fn options() -> ReencryptOptions {
    ReencryptOptions::new().with_hotzone_size(HOTZONE)
}

fn to_cipher(name: &str) -> ReencryptOptions {
    options().with_cipher(name.parse().unwrap())
}

fn in_cipher(name: &str, sector_size: usize) -> CreateOptions {
    luks2().with_cipher(name.parse().unwrap()).with_sector_size(sector_size)
}

fn contents(range: &Range<u64>) -> Vec<u8> {
    seeded_bytes(range.start, (range.end - range.start) as usize)
}

fn fill(volume: &Volume) {
    WRITTEN.iter().for_each(|range| volume.write_at(range.start, &contents(range)).unwrap());
}

fn filled(options: CreateOptions) -> Arc<MemoryDevice> {
    let disk = formatted(HEADER + PAYLOAD, options);
    fill(&Volume::open(disk.clone(), "first").unwrap());
    disk
}

#[track_caller]
fn assert_whole(volume: &Volume) {
    assert_eq!(volume.size(), PAYLOAD);
    for range in &WRITTEN {
        let found = read(volume, range.start, range.end - range.start);
        let wrong = found.iter().zip(contents(range)).position(|(&found, byte)| found != byte);
        assert_eq!(wrong.map(|at| range.start + at as u64), None);
    }
}

fn plan(
    data: Arc<dyn BlockDevice>,
    header: Option<Arc<dyn BlockDevice>>,
    options: &ReencryptOptions,
    passphrases: &[&str],
) -> Result<Reencryption> {
    let mut plan = Reencryption::plan(data, header, options)?;
    for &text in passphrases {
        plan.accept(plan.try_passphrase(&text.into(), None)?);
    }
    Ok(plan)
}

/// With the passphrase `first`. Tells whether it finished.
fn reencrypt(
    disk: Arc<dyn BlockDevice>,
    options: &ReencryptOptions,
    stop_at: Option<u64>,
) -> Result<bool> {
    plan(disk, None, options, &["first"])?.run(&mut Hooks { stop_at, ..Hooks::default() })
}

fn is_reencrypting(header: &dyn BlockDevice) -> bool {
    LuksHeader::read(header).unwrap().info().abilities.read_only == Some(ReadOnly::Reencrypting)
}

fn has_hotzone(header: &dyn BlockDevice) -> bool {
    let has_it = |copy| read(header, copy, COPY).windows(15).any(|it| it == b"in-reencryption");
    has_it(0) && has_it(COPY)
}

#[test]
fn every_written_sector_gets_a_new_key_and_holes_stay() {
    let disk = filled(luks2().with_label("kept"));
    let (before, (header, old_key)) = (disk.to_vec(), unlocked(MemoryDevice::clone(&disk)));
    assert!(reencrypt(disk.clone(), &options(), None).unwrap());

    let volume = open(&disk).unwrap();
    assert_whole(&volume);
    assert!(!volume.is_read_only() && unlocked(&disk).1 != old_key);
    assert_eq!(
        (volume.info().uuid, volume.info().label),
        (header.info().uuid, header.info().label)
    );
    for offset in (0..PAYLOAD).step_by(512) {
        let now = read(&disk, HEADER + offset, 512);
        match WRITTEN.iter().any(|range| range.contains(&offset)) {
            true => assert!(!before[(HEADER + offset) as usize..].starts_with(&now), "{offset}"),
            false => assert_eq!(now, [0; 512], "{offset}"),
        }
    }
}

#[test]
fn one_volume_goes_through_every_cipher_and_reads_whole_at_each_stop() {
    let disk = filled(luks2());
    let mut sector_size = 4096;
    for (name, bits) in common_ciphers().into_iter().step_by(campaign(3, 1)) {
        let options = to_cipher(&name).with_key_bits(bits);
        assert!(!reencrypt(disk.clone(), &options, Some(1)).unwrap());
        let volume = open(&disk).unwrap();
        assert_whole(&volume);
        assert!(volume.is_read_only() && volume.write_at(0, &[0; 4096]).is_err());
        assert!(volume.info().details[0].1.starts_with("unfinished, at 18%"), "{name}");

        assert!(reencrypt(disk.clone(), &options, None).unwrap());
        let volume = open(&disk).unwrap();
        assert_whole(&volume);
        if name.contains("cbc") {
            sector_size = 512;
        }
        let info = volume.info();
        assert_eq!((info.cipher, info.key_bits, info.sector_size), (name, Some(bits), sector_size));
    }
}

#[test]
fn a_payload_of_many_chunks_and_a_fixed_size_keeps_both_its_size_and_what_follows() {
    let size = 5 * MIB + 512;
    let disk = formatted(HEADER + 6 * MIB, luks2().with_sector_size(512));
    set_json(&disk, "segments/0/size", size.to_string());
    patch(&disk, HEADER + size, b"not ours");
    let data = seeded_bytes(1, size as usize);
    Volume::open(disk.clone(), "first").unwrap().write_at(0, &data).unwrap();
    let options = ReencryptOptions::new().with_hotzone_size(3 * MIB);
    for stop_at in [Some(1), None] {
        assert_eq!(reencrypt(disk.clone(), &options, stop_at).unwrap(), stop_at.is_none());
        let volume = OpenOptions::new().open(disk.clone(), &passphrase("first")).unwrap();
        assert!(volume.size() == size && read(&volume, 0, size) == data);
    }
    assert_eq!(read(&disk, HEADER + size, 8), b"not ours");
}
