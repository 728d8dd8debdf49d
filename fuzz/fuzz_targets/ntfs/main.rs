//! An NTFS image: checking, listing and reading it. A panic in the `ntfs` crate is a finding too,
//! although the library would catch it.
#![no_main]

mod seed;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_fuzz::{Input, target};
use sectorlock_ntfs::{FileKind, Filesystem, NodeId, Ntfs, OpenOptions};

target!(run, || vec![seed::seed()]);

const SIZE: usize = 64 << 10;
const MAX_NAMES: usize = 40;

fn run(bytes: &[u8]) -> Option<()> {
    let mut image = vec![0; SIZE];
    Input::parse(bytes).device(SIZE as u64).read_at(0, &mut image).unwrap();
    image[3..11].copy_from_slice(b"NTFS    ");
    let opened = Ntfs::open(MemoryDevice::from_bytes(&image), &OpenOptions::new());
    let fs = &opened.map_err(|error| error.to_string()).ok()?;
    let report = fs.check(&mut |_, _| ()).ok()?;
    let _ = (fs.summary(), fs.statistics());
    (walk(fs) > 5 && report.problems.is_empty()).then_some(())
}

/// Reads what can be reached, and counts it. Any error will do, but every call must return.
fn walk(fs: &dyn Filesystem) -> usize {
    let (mut nodes, mut next) = (vec![fs.root()], 0);
    while let Some(&id) = nodes.get(next) {
        next += 1;
        let _ = fs.read_dir(id, 0, &mut |entry| {
            let _ = fs.lookup(id, entry.name);
            if !matches!(entry.name, b"." | b"..") {
                nodes.push(entry.id);
            }
            nodes.len() < MAX_NAMES
        });
        let _ = fs.read_link(id);
        if let Ok(metadata) = fs.metadata(id)
            && metadata.kind == FileKind::File
        {
            read(fs, id, metadata.size);
        }
        nodes.truncate(MAX_NAMES);
    }
    nodes.len()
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
