use std::fs;

use sectorlock_container::block::{BlockDevice, MemoryDevice};
use sectorlock_container::{CheckReport, OpenOptions};
use sectorlock_testkit::{BadSectorDevice, seeded_bytes};

use crate::support::*;

const HEADER: u64 = 2 * MIB;

/// A container named `c` with two files, and its image as `image`.
fn populated() -> Scratch {
    let scratch = Scratch::new();
    let container = scratch.container();
    container.write("photos/one", seeded_bytes(1, 50_000)).unwrap();
    container.write("other", b"fine").unwrap();
    let payload = container.payload().clone();
    container.close().unwrap();
    decrypt(&payload, scratch.path("image")).unwrap();
    scratch
}

/// Where debugfs says that a file's first block is, in the payload.
fn offset_of(scratch: &Scratch, path: &str) -> Option<u64> {
    let block = debugfs(&scratch.path("image"), &[&format!("bmap {path} 0")])?;
    Some(block.trim().parse::<u64>().unwrap() * 4096)
}

fn check(scratch: &Scratch) -> CheckReport {
    let before = fs::read(scratch.path("c")).unwrap();
    let report = unlock(&scratch.path("c"), &OpenOptions::new()).check(&mut |_| {}).unwrap();
    assert!(fs::read(scratch.path("c")).unwrap() == before, "the check wrote");
    report
}

fn names(report: &CheckReport, path: &str) -> bool {
    report.problems.iter().any(|problem| problem.path.as_deref() == Some(path.as_bytes()))
}

#[test]
fn a_sound_container_is_clean_until_a_header_copy_is_damaged() {
    let scratch = populated();
    let report = check(&scratch);
    assert!(report.is_clean(), "{report:?}");
    assert_eq!((report.filesystem, report.files, report.directories), (Some("ext4"), 2, 3));

    overwrite_at(&scratch.path("c"), 4200, b"damage");
    let report = check(&scratch);
    assert!(!report.is_clean() && report.problems.is_empty());
    assert_eq!(report.header_problems.len(), 1);
}

#[test]
fn a_damaged_directory_is_named() {
    let scratch = populated();
    let Some(offset) = offset_of(&scratch, "photos") else { return };
    overwrite_at(&scratch.path("c"), HEADER + offset + 2000, b"damage");
    let report = check(&scratch);
    assert!(!report.is_clean() && names(&report, "/photos"), "{report:?}");
}

#[test]
fn a_damaged_destroyed_or_truncated_filesystem_is_not_clean() {
    let harms: [fn(&std::path::Path); 3] = [
        |path| overwrite_at(path, HEADER + 1024 + 16, b"damage"),
        |path| overwrite_at(path, HEADER, &[0; 4096]),
        |path| set_length(path, 12 * MIB),
    ];
    for (index, harm) in harms.into_iter().enumerate() {
        let scratch = populated();
        harm(&scratch.path("c"));
        let report = check(&scratch);
        assert!(!report.problems.is_empty(), "{index}: {report:?}");
    }
}

fn check_worn(scratch: &Scratch, offset: u64) -> CheckReport {
    let disk = MemoryDevice::from_bytes(&fs::read(scratch.path("c")).unwrap()).with_read_only(true);
    let worn = BadSectorDevice(disk, HEADER + offset..HEADER + offset + 8192);
    unlock_device(worn).check(&mut |_| {}).unwrap()
}

#[test]
fn unreadable_sectors_are_listed_with_their_file() {
    let scratch = populated();
    let Some(offset) = offset_of(&scratch, "photos/one") else { return };
    let report = check_worn(&scratch, offset);
    assert_eq!(report.bad_sectors, [offset, offset + 4096]);
    assert!(names(&report, "/photos/one") && report.problems.len() == 1, "{report:?}");
}

#[test]
fn without_a_filesystem_every_sector_is_read() {
    let scratch = Scratch::new();
    let payload = scratch.create("c", &quick().with_size(8 * MIB).with_filesystem(None)).unwrap();
    payload.device().write_at(0, &[0; 4096]).unwrap();
    drop(payload);
    assert!(check(&scratch).is_clean());
    let report = check_worn(&scratch, 6 * MIB - 8192);
    assert_eq!((report.filesystem, report.bad_sector_count, report.is_clean()), (None, 2, false));
}
