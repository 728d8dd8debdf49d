//! A FreeOTFE header, which the input has in the clear: finding it, and reading the data.
#![no_main]

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_fuzz::{Choices, Order, exercise, pattern, target};
use sectorlock_volume::fuzzing::seal_freeotfe;
use sectorlock_volume::{Credential, FreeOtfeOptions, OpenOptions};

target!(run, seeds);

const HASHES: u8 = 11;
const SUITES: u8 = 47;

/// The input is choices, then the details block.
fn run(bytes: &[u8]) -> Option<()> {
    let mut choices = Choices(bytes);
    let (hash, suite) = (choices.byte() % HASHES, choices.byte() % SUITES);
    let (salt, detached) = (usize::from(choices.byte()), choices.flag());
    let [size, offset] = [(); 2].map(|()| u64::from_le_bytes(choices.array()));
    let settings = FreeOtfeOptions::new().with_salt_bits(8 * salt).with_offset(offset);

    let mut header = [&pattern(0, salt + 64), choices.0].concat();
    header.resize(512, 0);
    let with = (hash.into(), suite.into());
    let header = seal_freeotfe(*header.first_chunk()?, with, settings.clone(), b"passphrase")?;
    let (disk, options) = (MemoryDevice::new(size), OpenOptions::of(settings));
    let disk = disk.with_sector_size(1);
    let options = if detached {
        options.with_header(MemoryDevice::from_bytes(&header)).ok()?
    } else {
        disk.write_at(offset, &header).ok().map(|()| options)?
    };

    let credential = Credential::Passphrase("passphrase".into());
    let volume = options.open(disk.with_sector_size(512), &credential);
    let volume = volume.map_err(|error| error.to_string()).ok()?;
    assert!(volume.is_read_only());
    exercise(&volume, Order::MustWrite);
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |suite: u8, key_length| {
        let counted =
            |length| [&(8 * length as u32).to_be_bytes()[..], &pattern(3, length)].concat();
        let place = [1u64 << 40, 100 * u64::from(suite % 3)].map(u64::to_le_bytes).concat();
        // Every hash before the right one is tried with every suite, which is slow.
        let hash = if suite < HASHES { suite } else { 0 };
        let choices = [&[hash, suite, 32, suite % 2][..], &place].concat();
        let (layout, flags, size) = ([2 + suite % 3], [0, 0, 0, suite], (1u64 << 39).to_be_bytes());
        let keys = [counted(key_length), vec![b'Z'], counted(8), vec![suite % 6]].concat();
        [&choices[..], &layout, &flags, &size, &keys].concat()
    };
    let fitting = |suite| {
        let mut lengths = (8..=256).step_by(4).map(|length| seed(suite, length));
        lengths.find(|seed| run(seed).is_some()).expect("no length of key opens this suite")
    };
    (0..SUITES).map(fitting).collect()
}
