//! Power cuts beneath authenticated sectors, where a torn one would be a false alarm.

use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice};
use sectorlock_simulator::{Device, Stack, run_power_cuts};
use sectorlock_testkit::campaign;
use sectorlock_volume::{
    CreateOptions, Integrity, KdfOptions, LuksOptions, NewVolume, OpenOptions, Passphrase,
};

use crate::luks::PASSPHRASE;

struct Authenticated {
    options: CreateOptions,
    journal: bool,
}

impl Authenticated {
    fn new(cipher: &str, integrity: Integrity, sector_size: usize) -> Self {
        let options =
            CreateOptions::new().with_kdf(KdfOptions::minimal()).with_sector_size(sector_size);
        let options = options.with_cipher(cipher.parse().unwrap()).with_integrity(integrity);
        Self { options, journal: true }
    }
}

impl Stack for Authenticated {
    fn create(&self, size: u64) -> MemoryDevice {
        let size =
            NewVolume::from(self.options.clone()).plan_for_payload(size).unwrap().device_size;
        let disk = Arc::new(MemoryDevice::new(size));
        self.options.create(disk.clone(), &PASSPHRASE.into()).unwrap();
        MemoryDevice::clone(&disk)
    }

    /// Reads free space too, which the filesystem never would.
    fn open(&self, disk: Device) -> Result<Device, String> {
        let options = OpenOptions::of(LuksOptions::new().with_journal(self.journal));
        let volume = options.open(disk, &Passphrase::from(PASSPHRASE).into());
        let volume = volume.map_err(|error| error.to_string())?;
        let mut everything = vec![0; volume.size() as usize];
        volume.read_at(0, &mut everything).map_err(|error| error.to_string())?;
        Ok(Arc::new(volume))
    }
}

#[test]
fn hmac_with_large_sectors_survives() {
    let stack = Authenticated::new("aes-xts-plain64", Integrity::HmacSha256, 4096);
    run_power_cuts(&stack, 1, campaign(60, 2000), true).unwrap();
}

#[test]
fn gcm_with_small_sectors_survives() {
    let stack = Authenticated::new("aes-gcm-random", Integrity::Aead, 512);
    run_power_cuts(&stack, 3000, campaign(40, 1000), true).unwrap();
}

#[test]
fn without_the_journal_the_alarm_is_raised() {
    let stack = Authenticated::new("aegis128-random", Integrity::Aead, 512);
    let finding = run_power_cuts(&Authenticated { journal: false, ..stack }, 0, 200, false);
    assert!(finding.unwrap_err().to_string().contains("failed authentication"));
}
