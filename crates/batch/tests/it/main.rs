//! Both wrappers against `xts-mode`, and how they treat pools and engines.

mod extended;
mod parallel;

use aes::Aes256;
use aes::cipher::KeyInit;
use proptest::test_runner::{Config, RngSeed};
use sectorlock_modes::{SectorCipher, Tweaks};
use sectorlock_testkit::{campaign, seeded_bytes};

fn key() -> Vec<u8> {
    seeded_bytes(0, 64)
}

fn seeded(cases: u32) -> Config {
    let cases = campaign(cases, 30 * cases);
    Config { cases, rng_seed: RngSeed::Fixed(1619), failure_persistence: None, ..Config::default() }
}

/// Tries both directions, both kinds of buffer and both kinds of tweak, under [`key`].
fn assert_equals_xts_mode(cipher: &dyn SectorCipher, size: usize, units: usize, start: u64) {
    let key = key();
    let half = |half| Aes256::new_from_slice(half).unwrap();
    let tweak = |unit: u128| (u128::from(start) + 8 * unit).to_le_bytes();
    let plain = seeded_bytes(start, size * units);
    let mut expected = plain.clone();
    let reference = xts_mode::Xts128::new(half(&key[..32]), half(&key[32..]));
    reference.encrypt_area(&mut expected, size, 0, |unit| tweak(unit).into());

    let listed = Vec::from_iter((0..units as u128).map(tweak));
    let mut data = vec![0; plain.len()];
    cipher.encrypt_to(&plain, &mut data, size, Tweaks::stepped(start.into(), 8)).unwrap();
    assert!(data == expected, "encrypting {units} units of {size}");
    cipher.decrypt(&mut data, size, Tweaks::list(&listed)).unwrap();
    assert!(data == plain, "decrypting {units} units of {size}");
}
