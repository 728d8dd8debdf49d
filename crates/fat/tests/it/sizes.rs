//! The size that is suggested for some contents, around each change of type and of cluster size.

use std::sync::Arc;

use sectorlock_block::FileDevice;
use sectorlock_fat::{Contents, FormatOptions, format};
use sectorlock_testkit::scratch_folder;

use crate::support::{MIB, open};

#[test]
fn the_suggested_size_has_enough_clusters() {
    let folder = scratch_folder();
    let edges = [4060, 4090, 65_490, 65_530].map(|files| (files, 1));
    let large = [(1000, 8 * MIB + 1), (2_080_000, 1), (2_100_000, 1), (300_000, 30_000)];
    for (files, length) in edges.into_iter().chain(large) {
        let mut contents = Contents::default();
        (0..files).for_each(|_| contents.add_file(length));
        let file = std::fs::File::create_new(folder.path().join(files.to_string())).unwrap();
        file.set_len(FormatOptions::new().size_for(&contents).next_multiple_of(MIB)).unwrap();
        let device = Arc::new(FileDevice::new(file).unwrap());
        format(&device, &FormatOptions::new()).unwrap();
        let summary = open(&device).parameters().clone();
        let needed = files * length.div_ceil(summary.cluster_size.into());
        assert!(needed < summary.clusters.into(), "{files} files: {summary:?}");
    }
}
