//! Both wrappers against `xts-mode`, and how they treat pools and engines.

mod extended;
mod parallel;

use proptest::test_runner::{Config, RngSeed};
use sectorlock_modes::{SectorCipher, Tweaks};
use sectorlock_testkit::{campaign, reference_xts, seeded_bytes};

fn key() -> Vec<u8> {
    seeded_bytes(0, 64)
}

fn seeded(cases: u32) -> Config {
    let cases = campaign(cases, 30 * cases);
    Config { cases, rng_seed: RngSeed::Fixed(1619), failure_persistence: None, ..Config::default() }
}

/// Tries both directions, both kinds of buffer and both kinds of tweak, under [`key`].
fn assert_equals_xts_mode(cipher: &dyn SectorCipher, size: usize, units: usize, start: u64) {
    let listed =
        Vec::from_iter((u128::from(start)..).step_by(8).take(units).map(u128::to_le_bytes));
    let plain = seeded_bytes(start, size * units);
    let expected = reference_xts(&key(), &plain, size, &listed);

    let mut data = vec![0; plain.len()];
    cipher.encrypt_to(&plain, &mut data, size, Tweaks::stepped(start.into(), 8)).unwrap();
    assert!(data == expected, "encrypting {units} units of {size}");
    cipher.decrypt(&mut data, size, Tweaks::list(&listed)).unwrap();
    assert!(data == plain, "decrypting {units} units of {size}");
}
