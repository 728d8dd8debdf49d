//! A LUKS2 volume between the disk and the filesystem.

use std::sync::Arc;

use sectorlock_block::MemoryDevice;
use sectorlock_simulator::{Device, Stack};
use sectorlock_volume::{CreateOptions, KdfOptions, Volume};

pub(crate) const PASSPHRASE: &str = "correct horse";
const HEADER_SIZE: u64 = 2 << 20;

pub(crate) struct Luks(pub(crate) CreateOptions);

impl Luks {
    pub(crate) fn xts(sector_size: usize) -> Self {
        Self(CreateOptions::new().with_sector_size(sector_size))
    }
}

impl Stack for Luks {
    fn create(&self, size: u64) -> MemoryDevice {
        let disk = Arc::new(MemoryDevice::new(HEADER_SIZE + size));
        let options = self.0.clone().with_kdf(KdfOptions::minimal());
        options.create(disk.clone(), &PASSPHRASE.into()).unwrap();
        MemoryDevice::clone(&disk)
    }

    fn open(&self, disk: Device) -> Result<Device, String> {
        Ok(Arc::new(Volume::open(disk, PASSPHRASE).map_err(|error| error.to_string())?))
    }
}
