//! Listing a directory while it changes.

use std::collections::BTreeMap;

use sectorlock_ext4::{Filesystem, FormatOptions};
use sectorlock_testkit::Rng;

use crate::image::{Image, MIB, new_file};

#[test]
fn a_name_that_stays_is_listed_exactly_once() {
    let indexed = || Some(Image::formatted(40 * MIB, &FormatOptions::new().with_block_size(1024)));
    let linear = Image::made_by_mke2fs(40 * MIB, "-t ext4 -b 1024 -O ^dir_index");
    // The smallest gains its index in mid-listing, and the largest its second level.
    for (image, count) in [(indexed(), 8), (indexed(), 1000), (linear, 200)] {
        let Some(image) = image else { continue };
        let (filesystem, mut rng) = (image.open(), Rng::with_seed(1));
        let root = filesystem.root();
        let name = |kind: &str, index: usize| format!("{kind} {index:060}");
        for index in 0..count {
            new_file(&filesystem, &name("stays", index));
        }
        let (mut seen, mut cursor, mut added) = (BTreeMap::<Vec<u8>, u32>::new(), 0, 0);
        loop {
            let (before, mut room) = (cursor, 3);
            let listed = filesystem.read_dir(root, cursor, &mut |entry| {
                *seen.entry(entry.name.to_vec()).or_default() += 1;
                (cursor, room) = (entry.next, room - 1);
                room > 0
            });
            if listed.map(|()| cursor).unwrap() == before {
                break;
            }
            for _ in (0..6).take((count * 2).max(40) - added) {
                new_file(&filesystem, &name("passes", added));
                added += 1;
                let _ = filesystem.unlink(root, name("passes", rng.usize(..added * 2)).as_bytes());
            }
        }
        assert!(seen.values().all(|&times| times == 1));
        assert_eq!(seen.keys().filter(|name| name.starts_with(b"stays")).count(), count);
        image.close_and_judge(&filesystem);
    }
}
