//! The open volume as a block device and as a stream.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use sectorlock_block::{BlockDevice, Error, MemoryDevice};
use sectorlock_testkit::{Rng, reference_xts, seeded_bytes};
use sectorlock_volume::{
    Credential, ErrorKind, Format, OpenOptions, PlainOptions, Volume, VolumeKey,
};

use crate::support::*;

fn headerless(disk: &Arc<MemoryDevice>, plain: PlainOptions, key: &[u8]) -> Volume {
    let key = Credential::VolumeKey(VolumeKey::new(key));
    OpenOptions::of(plain).open(disk.clone(), &key).unwrap()
}

#[test]
fn long_runs_with_any_tweaks_match_another_xts() {
    let key = seeded_bytes(1, 64);
    let layouts = [(4096, 0, 8), (512, u128::from(u64::MAX) - 9, 1), (520, 1 << 100, 3)];
    for (sector_size, first, step) in layouts {
        let disk = Arc::new(MemoryDevice::new(6 * MIB));
        let plain = PlainOptions::new()
            .with_sector_size(sector_size)
            .with_offset(1000)
            .with_tweaks(first, step);
        let volume = headerless(&disk, plain, &key);
        let (start, data) =
            (3 * sector_size as u64, seeded_bytes(2, (5 << 20) / sector_size * sector_size));
        volume.write_at(start, &data).unwrap();
        assert!(read(&volume, start, data.len() as u64) == data);

        let numbers = (first..).step_by(step as usize).skip(3).take(data.len() / sector_size);
        let tweaks = Vec::from_iter(numbers.map(u128::to_le_bytes));
        let stored = read(&disk, 1000 + start, data.len() as u64);
        assert!(stored == reference_xts(&key, &data, sector_size, &tweaks));
    }
}

#[test]
fn the_key_and_the_description_open_a_payload_whose_header_is_gone() {
    let (disk, data) = (container(Format::Luks2), seeded_bytes(1, 16384));
    Volume::open(disk.clone(), "first").unwrap().write_at(8192, &data).unwrap();
    let found = OpenOptions::new().unlock(&disk, &passphrase("first")).unwrap();
    disk.write_at(0, &vec![0; 2 << 20]).unwrap();
    let info = found.info;
    let plain =
        PlainOptions::new().with_offset(info.payload_offset).with_sector_size(info.sector_size);
    let volume =
        headerless(&disk, plain.with_tweaks(info.first_tweak, info.tweak_step), found.key.expose());
    assert_eq!(read(&volume, 8192, 16384), data);
}

#[test]
fn plain_settings_are_checked() {
    let disk = MemoryDevice::new(MIB);
    let open =
        |plain, key: &[u8]| OpenOptions::of(plain).open(disk.clone(), &VolumeKey::new(key).into());
    let plain = PlainOptions::new;
    assert_eq!(open(plain().with_key_bits(256), &[1; 99]).unwrap().info().key_bits, Some(256));
    for (options, key_length, words) in [
        (plain().with_key_bits(512), 32, "64 are needed"),
        (plain(), 33, "not 264"),
        (plain().with_sector_size(4096).with_skip(1), 32, "of 8"),
        (plain().with_sector_size(0).with_tweaks(0, 1), 32, "not 0"),
    ] {
        assert_refused(open(options, &vec![1; key_length]), ErrorKind::InvalidInput, words);
    }
    assert_refused(open(plain().with_offset(u64::MAX), &[1; 32]), ErrorKind::Damaged, "truncated");
    let at_the_last_tweak = open(plain().with_tweaks(u128::MAX, 1), &[1; 32]).unwrap();
    assert!(at_the_last_tweak.read_at(512, &mut [0; 512]).is_err());
}

#[test]
fn threads_share_a_volume_inside_a_volume() {
    let outer = luks2().create(MemoryDevice::new(12 * MIB), &"a".into()).unwrap();
    let inner = &luks1().create(outer, &"b".into()).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                let mut rng = Rng::with_seed(thread);
                for round in 0..8 {
                    let data = seeded_bytes(round, 512 * rng.usize(..2048));
                    let offset = 2 * MIB * thread + 512 * rng.u64(..2048);
                    inner.write_at(offset, &data).unwrap();
                    assert!(read(inner, offset, data.len() as u64) == data);
                }
            });
        }
    });
}

#[test]
fn resizing_and_discarding_reach_the_device_and_spare_the_header() {
    let (disk, data) = (container(Format::Luks2), seeded_bytes(1, 8192));
    let volume = Volume::open(disk.clone(), "first").unwrap();
    volume.write_at(0, &data).unwrap();
    assert!(matches!(volume.write_at(MIB, &data), Err(Error::OutOfRange { .. })));
    assert!(matches!(volume.resize(MIB + 512), Err(Error::Unaligned { .. })));

    volume.resize(volume.payload_size_in(5 * MIB + 100)).unwrap();
    volume.write_at(2 * MIB, &data).unwrap();
    assert_eq!((disk.size(), volume.info().payload_size), (5 * MIB, 3 * MIB));
    assert_eq!(read(&open(&disk).unwrap(), 2 * MIB, 8192), data);
    disk.resize(9 * MIB).unwrap();
    volume.resize(4 * MIB).unwrap();
    assert_eq!(disk.size(), 9 * MIB);
    volume.resize(8192).unwrap();
    assert_eq!(disk.size(), 2 * MIB + 8192);

    volume.discard(0, 4096).unwrap();
    assert_eq!(read(&disk, 2 * MIB, 4096), [0; 4096]);
    assert_eq!(read(&open(&disk).unwrap(), 4096, 4096), data[4096..]);

    set_json(&disk, "segments/0/size", "4096");
    assert!(matches!(open(&disk).unwrap().resize(8192), Err(Error::Unsupported(_))));
}

#[test]
fn a_read_only_volume_changes_nothing() {
    let options = OpenOptions::new().with_read_only(true);
    let volume = options.open(container(Format::Luks1), &passphrase("first")).unwrap();
    for result in [volume.write_at(0, &[0; 512]), volume.resize(512), volume.discard(0, 512)] {
        assert!(matches!(result, Err(Error::ReadOnly)));
    }
}

#[test]
fn a_stream_acts_as_a_file_of_fixed_size() {
    let mut stream = open(&container(Format::Luks2)).unwrap().into_stream();
    let mut model = Vec::new();
    stream.read_to_end(&mut model).unwrap();
    assert_eq!(model.len() as u64, MIB);
    let mut rng = Rng::with_seed(1);
    for seed in 0..50 {
        let (offset, data) = (rng.usize(..30_000), seeded_bytes(seed, rng.usize(..10_000)));
        stream.seek(SeekFrom::Start(offset as u64)).unwrap();
        stream.write_all(&data).unwrap();
        model[offset..][..data.len()].copy_from_slice(&data);
    }
    assert!(read(stream.get_ref(), 0, MIB) == model);

    assert_eq!(stream.seek(SeekFrom::End(-2)).unwrap(), MIB - 2);
    assert_eq!(stream.write(b"abc").unwrap(), 2);
    assert_eq!(stream.write(b"c").unwrap_err().kind(), io::ErrorKind::StorageFull);
    stream.seek(SeekFrom::Current(5)).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    assert!(stream.seek(SeekFrom::Current(i64::MIN)).is_err());
}
