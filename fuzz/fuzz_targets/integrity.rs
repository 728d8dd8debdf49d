//! A dm-integrity superblock and journal: reading through the journal, replaying it, and resizing.
#![no_main]

use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_fuzz::{Input, pattern, read_sector, target};
use sectorlock_integrity::{
    Checksum, ChecksumAlgorithm, FormatOptions, IntegrityDevice, JournalState, Layout, OpenOptions,
    Result, SectorAuthenticator, Sectors,
};

target!(run, seeds);

const DEVICE_SIZE: u64 = 1 << 40;
/// Opening reads the whole journal.
const MAX_JOURNAL: u64 = 512 << 10;
const JOURNAL: u64 = 4096;
const SECTORS_SEEN: u64 = 8;

/// Passes every sector, so that a mutated journal still shows its blocks.
struct Trusting(usize);

impl SectorAuthenticator for Trusting {
    fn tag_size(&self) -> usize {
        self.0
    }

    fn seal(&self, _: Sectors, plain: &[u8], sealed: &mut [u8], tags: &mut [u8]) -> Result<()> {
        sealed.copy_from_slice(plain);
        tags.fill(0);
        Ok(())
    }

    fn open(&self, _: Sectors, _: &mut [u8], _: &[u8]) -> Result<()> {
        Ok(())
    }
}

fn open(options: &OpenOptions, disk: &Arc<MemoryDevice>, checked: bool) -> Option<IntegrityDevice> {
    let layout = Layout::read(disk, 0).ok()?;
    let tags: Box<dyn SectorAuthenticator> = match checked {
        true => Box::new(Checksum::new(ChecksumAlgorithm::Crc32c, &[], &layout).ok()?),
        false => Box::new(Trusting(layout.tag_size())),
    };
    options.open(disk.clone(), &layout, tags).ok()
}

fn view(device: &IntegrityDevice) -> Vec<Option<Vec<u8>>> {
    let size = device.sector_size() as u64;
    (0..SECTORS_SEEN).map(|sector| read_sector(device, sector * size)).collect()
}

fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let disk = Arc::new(input.device(DEVICE_SIZE));
    let choices = &mut input.choices;
    let layout = Layout::read(&disk, 0).map_err(|error| error.to_string()).ok()?;
    assert!(layout.data_offset(u64::MAX) < layout.device_size());
    assert!(layout.capacity(layout.device_size()) >= layout.size());
    (layout.journal_size() <= MAX_JOURNAL).then_some(())?;
    let mut lap = 1;
    change_commit_ids(&disk, &layout, |found, place| {
        lap = if (1..=4).contains(&found) { found } else { lap };
        if found <= 4 { commit_id(lap, place) } else { found }
    });

    let (checked, options) = (choices.flag(), OpenOptions::new().with_journal(choices.flag()));
    let mut expected = view(&open(&options.clone().with_read_only(true), &disk, checked)?);
    let device = open(&options, &disk, checked)?;
    let size = device.sector_size();
    for _ in 0..=choices.byte() % 4 {
        let sector = u64::from(choices.byte()) % SECTORS_SEEN.min(layout.size() / size as u64);
        let data = pattern(choices.byte(), size);
        device.write_at(sector * size as u64, &data).unwrap();
        expected[sector as usize] = Some(data);
        assert!(view(&device) == expected, "a write changed another sector");
        device.flush().unwrap();
    }
    let killed = open(&options, &Arc::new((*disk).clone()), checked).expect("a kill spoilt it");
    assert!(view(&killed) == expected, "a kill after a flush lost data");

    if choices.flag() && layout.size() >= SECTORS_SEEN * size as u64 {
        device.resize(layout.size() + 4096).unwrap();
        device.resize(layout.size()).unwrap();
    }
    device.checkpoint().unwrap();
    let reopened = open(&options, &disk, checked).expect("closing spoilt it");
    assert_eq!(reopened.journal_state(), JournalState::Clean);
    assert!(view(&reopened) == expected, "closing lost data");
    Some(())
}

fn commit_id(lap: u64, place: u64) -> u64 {
    (0x1111_1111_1111_1111 * lap) ^ place
}

/// In an input, a journal sector ends with its lap from 1 to 4, or with 0 for the lap of the sector
/// before. That stands for its commit id, which no mutation would hit upon.
fn change_commit_ids(disk: &MemoryDevice, layout: &Layout, mut to: impl FnMut(u64, u64) -> u64) {
    let superblock = read_sector(disk, 0).unwrap();
    let sections = u32::from_le_bytes(*superblock[12..].first_chunk().unwrap());
    let mut journal = vec![0; layout.journal_size() as usize];
    disk.read_at(JOURNAL, &mut journal).unwrap();
    let section_size = journal.len() / sections as usize;
    for (section, bytes) in (0..).zip(journal.chunks_mut(section_size)) {
        for (sector, bytes) in (0..).zip(bytes.chunks_mut(512)) {
            let id = bytes.last_chunk_mut().unwrap();
            *id = to(u64::from_le_bytes(*id), section << 32 | sector).to_le_bytes();
        }
    }
    disk.write_at(JOURNAL, &journal).unwrap();
}

/// Long tags make short sections. Each seed is killed after some flushes.
fn seeds() -> Vec<Vec<u8>> {
    let shapes = [(400, 512, 1, 1), (400, 512, 3, 4), (400, 512, 4, 2), (240, 1024, 5, 13)];
    let shapes = shapes.into_iter().chain([(400, 4096, 2, 0), (32, 512, 2, 3)]);
    let seeds = (0..).zip(shapes).map(|(index, (tag_size, size, sections, flushes))| {
        let options =
            FormatOptions::new(tag_size).with_sector_size(size).with_salted(index % 2 == 1);
        let section =
            options.clone().with_journal_size(0).plan(DEVICE_SIZE).unwrap().journal_size();
        let options = options.with_journal_size(sections * section);
        let disk = Arc::new(MemoryDevice::new(options.device_size_for(32 << 10).unwrap()));
        let layout = options.plan(disk.size()).unwrap();
        layout.format(&disk, &Trusting(tag_size), &mut |_, _| {}).unwrap();
        let device = open(&OpenOptions::new(), &disk, false).unwrap();
        for flush in 0..flushes {
            let mut data = vec![0; size];
            data[0] = flush + 1;
            device.write_at(u64::from(flush % 3) * size as u64, &data).unwrap();
            device.flush().unwrap();
        }
        let (killed, mut previous) = ((*disk).clone(), 0);
        change_commit_ids(&killed, &layout, |id, place| {
            let lap = (1..=4).find(|&lap| commit_id(lap, place) == id).unwrap();
            if std::mem::replace(&mut previous, lap) == lap { 0 } else { lap }
        });
        let choices = [index / 4, 1, 1, 0, 1, 5, 2, index];
        Input::of_device(&choices, &killed, [0..JOURNAL, JOURNAL..JOURNAL + layout.journal_size()])
    });
    seeds.collect()
}
