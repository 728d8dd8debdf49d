//! A LUKS2 header, given its checksums afresh: opening, writing, key changes and backups.
#![no_main]

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_fuzz::luks2::{COPY, JSON, copy_at, mirror, seal};
use sectorlock_fuzz::{Input, luks, target};
use sectorlock_volume::{CreateOptions, Integrity, KdfOptions, LuksHeader};

target!(run, seeds);

fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let (mirrored, sealed) = (input.choices.flag(), input.choices.byte());
    let size = input.choices.below(luks::SIZE + 1);
    let disk = input.device(size);
    if mirrored {
        mirror(&disk);
    }
    for (bit, offset) in [0, COPY, 2 * COPY].into_iter().enumerate() {
        if sealed >> bit & 1 == 1 {
            seal(&disk, offset);
        }
    }
    luks::run(disk, input.choices)
}

/// What cryptsetup writes and we do not.
fn embellish(disk: &MemoryDevice) {
    let mut copy = copy_at(disk, 0).unwrap();
    let json = str::from_utf8(&copy[JSON..]).unwrap().trim_end_matches('\0').to_owned();
    let additions = [
        (r#""tokens":{"#, r#""3":{"type":"luks2-keyring","keyslots":["0","1"],"more":[1.5,null]}"#),
        (r#""config":{"#, r#""flags":["allow-discards"],"requirements":{"mandatory":[]},"#),
        (r#""1":{"#, r#""priority":2,"#),
    ];
    let json = additions.iter().fold(json, |json, (place, added)| {
        assert!(json.contains(place), "{place} is not in {json}");
        json.replacen(place, &format!("{place}{added}"), 1)
    });
    copy[JSON..][..json.len()].copy_from_slice(json.as_bytes());
    disk.write_at(0, &copy).unwrap();
}

fn seeds() -> Vec<Vec<u8>> {
    let with = |cipher: &str| CreateOptions::new().with_cipher(cipher.parse().unwrap());
    let kinds = [
        CreateOptions::new().with_label("label"),
        with("aes-cbc-essiv:sha256").with_sector_size(512),
        with("xchacha12,aes-adiantum-plain64"),
        with("aes-hctr2-plain64"),
        CreateOptions::new().with_integrity(Integrity::HmacSha256).with_sector_size(512),
        with("aegis128-random").with_integrity(Integrity::Aead).with_sector_size(512),
        CreateOptions::new(),
        CreateOptions::new(),
    ];
    let argon2 = KdfOptions::new().with_iterations(4).with_memory_kib(32).with_parallel(1);
    let seeds = kinds.into_iter().enumerate().map(|(index, options)| {
        let kdf = if index == 7 { argon2.clone() } else { KdfOptions::minimal() };
        let disk = luks::create(options, &kdf);
        let info = LuksHeader::read(&disk).unwrap().info();
        let mirrored = index != 6;
        if mirrored {
            embellish(&disk);
        }
        let tables = 0..if mirrored { COPY } else { 2 * COPY };
        let superblock = info.payload_offset..info.payload_offset + 512;
        let choices = [&[mirrored.into(), 0b11], &luks::choices(false, index)[..]].concat();
        Input::of_device(&choices, &*disk, [tables, 2 * COPY..4 * COPY, superblock])
    });
    seeds.collect()
}
