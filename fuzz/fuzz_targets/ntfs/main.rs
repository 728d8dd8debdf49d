//! An NTFS image: checking, listing and reading it. A panic in the `ntfs` crate is a finding too,
//! although the library would catch it.
#![no_main]

mod seed;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_fuzz::filesystem::{problems, walk};
use sectorlock_fuzz::{Input, target};
use sectorlock_ntfs::{FileKind, Filesystem, NodeId, Ntfs, OpenOptions};

target!(run, || vec![seed::seed()]);

const SIZE: usize = 64 << 10;

fn run(bytes: &[u8]) -> Option<()> {
    let mut image = vec![0; SIZE];
    Input::parse(bytes).device(SIZE as u64).read_at(0, &mut image).unwrap();
    image[3..11].copy_from_slice(b"NTFS    ");
    let opened = Ntfs::open(MemoryDevice::from_bytes(&image), &OpenOptions::new());
    let fs = &opened.map_err(|error| error.to_string()).ok()?;
    let is_sound = problems(fs).ok()?.is_empty();
    let _ = (fs.summary(), fs.statistics());
    let names = walk(fs);
    let nodes = names.iter().filter_map(|name| fs.metadata(name.id).ok());
    nodes.filter(|node| node.kind == FileKind::File).for_each(|file| read(fs, file.id, file.size));
    (names.len() > 5 && is_sound).then_some(())
}

/// A copy leaves out what is called a hole, so that must read as zeros.
fn read(fs: &dyn Filesystem, id: NodeId, size: u64) {
    for offset in [0, size / 2, size.saturating_sub(700)] {
        let mut buffer = [1; 1500];
        let _ = fs.read(id, offset, &mut buffer);
        let Ok(hole) = fs.seek_hole(id, offset) else { continue };
        assert!((offset..=size).contains(&hole));
        let end = fs.seek_data(id, hole).unwrap_or(size);
        if hole < size {
            assert!(end > hole, "a copy does not advance");
            let zeros = &mut buffer[..(end - hole).min(1500) as usize];
            assert_eq!(fs.read(id, hole, zeros).unwrap(), zeros.len());
            assert!(zeros.iter().all(|&byte| byte == 0), "a hole has data");
        }
    }
}
