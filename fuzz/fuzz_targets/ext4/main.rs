//! An ext2, ext3 or ext4 image with its journal: recovering, checking, reading and changing it.
//!
//! In a build for fuzzing every checksum is zero, so all of them match.
#![no_main]

mod seeds;

use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_ext4::{Ext4, Filesystem, OpenOptions, Result, Timestamp};
use sectorlock_fuzz::filesystem::{MAX_NAMES, assert_still_sound, make_changes, problems, walk};
use sectorlock_fuzz::{Input, target};

target!(run, seeds::seeds);

const MAX_SIZE: u64 = 32 << 20;

fn open(disk: &Arc<MemoryDevice>, read_only: bool) -> Result<Ext4> {
    let options = OpenOptions::new().with_fixed_time(Timestamp::default());
    Ext4::open(disk.clone(), &options.with_read_only(read_only))
}

fn run(bytes: &[u8]) -> Option<()> {
    let mut input = Input::parse(bytes);
    let size = input.choices.below(MAX_SIZE);
    let (disk, mut choices) = (Arc::new(input.device(size)), input.choices);
    let _ = sectorlock_ext4::probe(&disk);
    let filesystem = open(&disk, choices.flag()).map_err(|error| error.to_string()).ok()?;
    let was_sound = problems(&filesystem).is_ok_and(|found| found.is_empty());
    let names = walk(&filesystem);
    for id in filesystem.all_nodes().into_iter().take(MAX_NAMES) {
        let _ = filesystem.salvage_dir(id);
    }
    make_changes(&filesystem, &names, choices);
    let is_writable = filesystem.read_only_reason().is_none();
    if filesystem.close().is_ok() && was_sound && is_writable {
        assert_still_sound(open(&disk, true));
    }
    (names.len() > 3).then_some(())
}
