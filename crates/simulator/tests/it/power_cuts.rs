//! After any cut the container opens, all that was synced is there, and e2fsck finds nothing.

use sectorlock_simulator::run_power_cuts;
use sectorlock_testkit::campaign;

use crate::luks::Luks;

#[test]
fn xts_with_large_sectors_survives() {
    run_power_cuts(&Luks::xts(4096), 1, campaign(200, 7000), true).unwrap();
}

#[test]
fn xts_with_small_sectors_survives() {
    run_power_cuts(&Luks::xts(512), 3000, campaign(100, 3000), true).unwrap();
}
