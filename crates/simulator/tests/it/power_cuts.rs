//! After any cut the container opens, all that was synced is there, and e2fsck finds nothing.

use sectorlock_simulator::run_power_cuts;
use sectorlock_testkit::campaign;
use sectorlock_volume::CreateOptions;

use crate::luks::Luks;

#[test]
fn xts_with_large_sectors_survives() {
    run_power_cuts(&Luks::xts(4096), 1, campaign(200, 7000), true).unwrap();
}

#[test]
fn xts_with_small_sectors_survives() {
    run_power_cuts(&Luks::xts(512), 3000, campaign(100, 3000), true).unwrap();
}

#[test]
fn wide_block_ciphers_survive_at_their_default_sector_size() {
    for cipher in ["aes-hctr2-plain64", "xchacha12,aes-adiantum-plain64"] {
        let stack = Luks(CreateOptions::new().with_cipher(cipher.parse().unwrap()));
        run_power_cuts(&stack, 6000, campaign(40, 2000), true).unwrap();
    }
}

fn cbc(sector_size: usize) -> Luks {
    let options = CreateOptions::new().with_cipher("aes-cbc-essiv:sha256".parse().unwrap());
    Luks(options.with_sector_size(sector_size))
}

#[test]
fn cbc_with_small_sectors_survives() {
    run_power_cuts(&cbc(512), 9000, campaign(100, 2000), true).unwrap();
}

/// After a tear, the next 16 bytes are chained to ciphertext that is not there.
#[test]
fn cbc_with_large_sectors_is_seen_to_tear() {
    let finding = run_power_cuts(&cbc(4096), 1, 1000, false);
    println!("{}", finding.expect_err("the torn sectors went unnoticed"));
}
