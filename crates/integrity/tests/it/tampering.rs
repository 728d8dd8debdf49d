//! Seeded changes to a closed volume.

use sectorlock_block::{BlockDevice, Error};
use sectorlock_testkit::{Rng, seeded_bytes};

use crate::support::{CONSTRUCTIONS, Construction, Rig, contents};

const SIZE: u64 = 128 << 10;

/// A sector's stored data and tag.
type Stored = [Vec<u8>; 2];

fn take(rig: &Rig, offset: u64) -> Stored {
    let layout = &rig.layout;
    [
        rig.peek(layout.data_offset(offset), layout.sector_size()),
        rig.peek(layout.tag_offset(offset), layout.tag_size()),
    ]
}

fn put(rig: &Rig, offset: u64, [data, tag]: &Stored) {
    rig.poke(rig.layout.data_offset(offset), data);
    rig.poke(rig.layout.tag_offset(offset), tag);
}

fn filled(construction: Construction, sector_size: usize, key: u64, data: &[u8]) -> Rig {
    let rig = Rig::with_key(construction, &construction.options(sector_size), SIZE, key);
    rig.open().write_at(0, data).unwrap();
    rig
}

/// 500 changes for each of ten constructions at two sizes of sector.
#[test]
fn ten_thousand_changes_are_all_caught() {
    let mut rng = Rng::with_seed(6);
    let data = seeded_bytes(6, SIZE as usize);
    for (construction, size) in CONSTRUCTIONS.into_iter().flat_map(|c| [(c, 512), (c, 4096)]) {
        let (rig, other) =
            (filled(construction, size, 1, &data), filled(construction, size, 2, &data));
        let (device, layout) = (rig.open(), &rig.layout);
        let (step, tag_size) = (size as u64, layout.tag_size() as u64);
        for change in 0..500 {
            let victim = rng.u64(1..SIZE / step - 1) * step;
            let partner = (victim + rng.u64(1..SIZE / step) * step) % SIZE;
            let saved = [victim, partner].map(|offset| take(&rig, offset));
            match change % 5 {
                0 => rig.flip(layout.data_offset(victim) + rng.u64(..step), rng.u8(..8)),
                1 => rig.flip(layout.tag_offset(victim) + rng.u64(..tag_size.min(16)), rng.u8(..8)),
                // The IV, where one is stored.
                2 => {
                    let place = rng.u64(tag_size.saturating_sub(12)..tag_size);
                    rig.flip(layout.tag_offset(victim) + place, rng.u8(..8));
                }
                3 => {
                    put(&rig, victim, &saved[1]);
                    put(&rig, partner, &saved[0]);
                }
                _ => put(&rig, victim, &take(&other, victim)),
            }

            let case = format!("{construction:?}, {size}-byte sectors, change {change}");
            let bad = if change % 5 == 3 { &[victim, partner][..] } else { &[victim] };
            for start in [victim - step, victim, victim + step, partner] {
                let mut sector = vec![1; size];
                let result = device.read_at(start, &mut sector);
                if bad.contains(&start) {
                    let caught =
                        matches!(result, Err(Error::Authentication { offset }) if offset == start);
                    assert!(caught && sector == vec![0; size], "{case}");
                } else {
                    assert!(result.is_ok() && sector == data[start as usize..][..size], "{case}");
                }
            }
            put(&rig, victim, &saved[0]);
            put(&rig, partner, &saved[1]);
        }
    }
}

#[test]
fn a_long_read_names_its_first_bad_sector_and_rewriting_heals_it() {
    for construction in CONSTRUCTIONS {
        let rig = Rig::new(construction, &construction.options(4096), 512 << 10);
        let data = seeded_bytes(3, 512 << 10);
        rig.open().write_at(0, &data).unwrap();
        let bad = [300 << 10, 400 << 10];
        bad.iter().for_each(|&offset| rig.flip(rig.layout.data_offset(offset) + 9, 0));

        let device = rig.open();
        for expected in bad {
            let mut buffer = vec![1; data.len()];
            let result = device.read_at(0, &mut buffer);
            assert!(matches!(result, Err(Error::Authentication { offset }) if offset == expected));
            assert!(buffer.iter().all(|&byte| byte == 0));
            device.write_at(expected, &data[expected as usize..][..4096]).unwrap();
        }
        drop(device);
        assert!(contents(&rig.open()) == data);
    }
}

/// The limit that the threat model states.
#[test]
fn an_older_copy_of_the_same_sector_passes() {
    for construction in CONSTRUCTIONS {
        let rig = filled(construction, 512, 1, &[1; 512]);
        let older = take(&rig, 0);
        rig.open().write_at(0, &[2; 512]).unwrap();
        put(&rig, 0, &older);
        assert_eq!(contents(&rig.open())[..512], [1; 512]);
    }
}
