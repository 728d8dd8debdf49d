//! Power cuts: while writing, closing and growing, and again while recovering.

use std::io;
use std::sync::Arc;

use sectorlock_block::{BlockDevice, Error, MemoryDevice};
use sectorlock_integrity::{JournalState, OpenOptions};
use sectorlock_testkit::{PowerCutDevice, Rng, campaign};

use crate::support::{AEGIS, Rig, contents};

const SECTORS: usize = 96;

/// Which write each sector last had. Versions only rise, and fill their sector.
type Versions = [u8; SECTORS];

fn versions(device: &dyn BlockDevice) -> Versions {
    let (bytes, size) = (contents(device), device.sector_size());
    std::array::from_fn(|index| {
        let sector = &bytes[index * size..][..size];
        assert!(sector == vec![sector[0]; size]);
        sector[0]
    })
}

/// One opening of `disk`. Gives the recorder, and what was durable from each moment on.
fn record(
    rig: &Rig,
    disk: MemoryDevice,
    rng: &mut Rng,
    steps: usize,
) -> (Arc<PowerCutDevice>, Vec<(usize, Versions)>) {
    let recorder = Arc::new(PowerCutDevice::new(disk));
    let device = rig.open_on(recorder.clone(), &OpenOptions::new());
    let size = device.sector_size();
    let mut current = versions(&device);
    let mut durable = vec![(0, current)];
    let newest = current.into_iter().max().unwrap();
    for version in (newest + 1..).take(steps) {
        let first = rng.usize(..SECTORS);
        let count = rng.usize(1..=SECTORS - first);
        device.write_at((first * size) as u64, &vec![version; count * size]).unwrap();
        current[first..first + count].fill(version);
        match rng.u8(..10) {
            0..4 => device.flush().unwrap(),
            4 => device.checkpoint().unwrap(),
            _ => continue,
        }
        durable.push((recorder.moment(), current));
    }
    drop(device);
    durable.push((recorder.moment(), current));
    (recorder, durable)
}

/// Cuts a recording at every moment, and goes on from some of the remains.
fn cut_everywhere(rig: &Rig, disk: MemoryDevice, rng: &mut Rng, steps: usize, depth: u32) {
    let (recorder, durable) = record(rig, disk, rng, steps);
    for moment in 0..=recorder.moment() {
        let remains = recorder.cut(moment, rng.u64(..));
        let device = rig.open_on(remains.clone(), &OpenOptions::new());
        assert_ne!(device.journal_state(), JournalState::Damaged);
        let (_, floor) = durable.iter().rfind(|(since, _)| *since <= moment).unwrap();
        let found = versions(&device);
        assert!(found.iter().zip(floor).all(|(found, floor)| found >= floor), "at {moment}");
        if depth > 0 && rng.usize(..recorder.moment()) < 5 {
            cut_everywhere(rig, remains, rng, 2, depth - 1);
        }
    }
}

#[test]
fn no_cut_parts_a_sector_from_its_tag_or_loses_a_flushed_one() {
    for seed in 0..campaign(1, 40) {
        for (size, section) in [(512, 44 << 10), (4096, 132 << 10)] {
            for sections in [1, 2, 3, 7] {
                let options = AEGIS.options(size).with_journal_size(sections * section);
                let rig = Rig::new(AEGIS, &options, (SECTORS * size) as u64);
                assert_eq!(rig.layout.journal_size(), sections * section);
                let rng = &mut Rng::with_seed(seed * 100 + sections);
                cut_everywhere(&rig, (*rig.disk).clone(), rng, 30, 2);
            }
        }
    }
}

/// The risk that the option states, and proof that these cuts can part the two.
#[test]
fn without_the_journal_a_cut_can_destroy_a_sector() {
    let rig = Rig::new(AEGIS, &AEGIS.options(4096), 4096);
    let recorder = Arc::new(PowerCutDevice::new((*rig.disk).clone()));
    let device = rig.open_on(recorder.clone(), &OpenOptions::new().with_journal(false));
    device.write_at(0, &[1; 4096]).unwrap();
    assert!((0..20).any(|seed| {
        let device = rig.open_on(recorder.cut(recorder.moment(), seed), &OpenOptions::new());
        matches!(device.read_at(0, &mut [0; 4096]), Err(Error::Authentication { .. }))
    }));
}

#[test]
fn a_cut_while_growing_leaves_every_sector_readable_and_growing_again_finishes() {
    let rig = Rig::new(AEGIS, &AEGIS.options(4096), 64 << 10);
    let recorder = Arc::new(PowerCutDevice::new((*rig.disk).clone()));
    let device = rig.open_on(recorder.clone(), &OpenOptions::new());
    device.write_at(0, &[9; 64 << 10]).unwrap();
    device.flush().unwrap();
    let start = recorder.moment();
    device.resize(600 << 10).unwrap();
    let mut expected = vec![9; 64 << 10];
    expected.resize(600 << 10, 0);
    for (moment, seed) in (start..=recorder.moment()).flat_map(|at| (0..4).map(move |s| (at, s))) {
        let device = rig.open_on(recorder.cut(moment, seed), &OpenOptions::new());
        assert!(contents(&device) == expected[..device.size() as usize]);
        device.resize(600 << 10).unwrap();
        assert!(contents(&device) == expected);
    }
}

#[test]
fn after_one_failure_nothing_more_is_written_and_reads_go_on() {
    let rig = Rig::new(AEGIS, &AEGIS.options(512).with_journal_size(1 << 20), 8192);
    // A commit is a write to the journal, a flush, and the data and the tags going home.
    for failing in 0..4 {
        let recorder = Arc::new(PowerCutDevice::new((*rig.disk).clone()));
        let device = rig.open_on(recorder.clone(), &OpenOptions::new());
        device.write_at(0, &[5; 8192]).unwrap();
        recorder.fail_at(recorder.moment() + failing, io::ErrorKind::StorageFull);
        assert!(device.flush().is_err());
        let moment = recorder.moment();
        for error in [device.flush().unwrap_err(), device.write_at(0, &[6; 512]).unwrap_err()] {
            assert_eq!(io::Error::from(error).kind(), io::ErrorKind::StorageFull);
        }
        assert_eq!(contents(&device), [5; 8192]);
        drop(device);
        assert_eq!(recorder.moment(), moment);
        contents(&rig.open_on(recorder.snapshot(), &OpenOptions::new()));
    }
}
