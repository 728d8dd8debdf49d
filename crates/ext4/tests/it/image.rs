//! A filesystem in a scratch file, where e2fsprogs can judge it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use sectorlock_block::{BlockDevice, FileDevice};
use sectorlock_ext4::{Ext4, FormatOptions, OpenOptions};
use sectorlock_testkit::assert_e2fsck_clean;
use tempfile::TempDir;

pub(crate) struct Image {
    pub(crate) path: PathBuf,
    _folder: TempDir,
}

impl Image {
    /// A sparse file of zeros.
    pub(crate) fn blank(size: u64) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("image");
        File::create(&path).unwrap().set_len(size).unwrap();
        Self { path, _folder: folder }
    }

    pub(crate) fn formatted(size: u64, options: &FormatOptions) -> Self {
        let image = Self::blank(size);
        sectorlock_ext4::format(image.device(), options).unwrap();
        image
    }

    pub(crate) fn device(&self) -> Arc<dyn BlockDevice> {
        let file = File::options().read(true).write(true).open(&self.path).unwrap();
        Arc::new(FileDevice::new(file).unwrap())
    }

    pub(crate) fn open(&self) -> Ext4 {
        Ext4::open(self.device(), &OpenOptions::new()).unwrap()
    }

    /// Both e2fsck and our own checker find nothing.
    #[track_caller]
    pub(crate) fn assert_clean(&self) {
        assert_e2fsck_clean(&self.path);
        let problems = self.open().check(&mut |_, _| ()).unwrap().problems;
        assert!(problems.is_empty(), "{problems:#?}");
    }
}
