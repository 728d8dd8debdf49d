//! A BitLocker volume, whose keys the input has in the clear: describing, unlocking and reading it.
#![no_main]

mod seal;
mod seeds;

use std::sync::Arc;

use sectorlock_block::BlockDevice;
use sectorlock_fuzz::{Input, Order, exercise, read_sector, target};
use sectorlock_volume::{Credential, OpenOptions, Source};

target!(run, seeds::seeds);

/// The choices are the size, a place to read, and then the secret.
fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let (size, place) = (input.choices.below(u64::MAX), input.choices.below(u64::MAX));
    let sealed = Vec::from_iter(input.pieces.iter().map(|(_, piece)| seal::piece(piece)));
    input.pieces.iter_mut().zip(&sealed).for_each(|((_, piece), sealed)| *piece = sealed);
    let disk = Arc::new(input.device(size));

    let options = OpenOptions::of(Source::BitLocker);
    let info = options.inspect(&disk).map_err(|error| error.to_string()).ok()?.info()?;
    info.warnings.iter().for_each(|warning| drop(warning.to_string()));
    let _ = options.unlock(&disk, &Credential::VolumeKey(seeds::volume_key()));
    let volume =
        options.open(disk, &Credential::Passphrase(input.choices.0.to_vec().into())).ok()?;
    exercise(&volume, Order::MustWrite);

    // A request that crosses from one kind of content to another equals its sectors, read singly.
    let sector = volume.sector_size() as u64;
    let offsets = [0, 1, 2, 3].map(|index| (place / sector + index) * sector);
    let singly: Option<Vec<_>> = offsets.iter().map(|&at| read_sector(&volume, at)).collect();
    let mut whole = vec![0xa5; offsets.len() * sector as usize];
    let together = volume.read_at(offsets[0], &mut whole).ok().map(|()| whole);
    assert!(together == singly.map(|sectors| sectors.concat()));
    Some(())
}
