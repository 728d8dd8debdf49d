//! A LUKS1 header, which has no checksum: opening, writing, key changes and backups.
#![no_main]

use sectorlock_fuzz::{Input, luks, target};
use sectorlock_volume::{CreateOptions, KdfOptions};

target!(run, seeds);

fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let size = input.choices.below(luks::SIZE + 1);
    luks::run(input.device(size), input.choices)
}

fn seeds() -> Vec<Vec<u8>> {
    let ciphers = [
        "aes-xts-plain64",
        "aes-cbc-essiv:sha256",
        "serpent-xts-plain",
        "camellia-lrw-benbi",
        "aes-cbc-plain64be",
    ];
    let seeds = ciphers.iter().enumerate().map(|(action, cipher)| {
        let options = CreateOptions::luks1().with_cipher(cipher.parse().unwrap());
        let disk = luks::create(options, &KdfOptions::minimal());
        Input::of_device(&luks::choices(false, action), &*disk, [0..4096, 4096..64 << 10])
    });
    seeds.collect()
}
