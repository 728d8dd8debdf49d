//! What holds for every mode, checked through the one trait.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sectorlock_modes::{Error, Tweak, Tweaks};
use sectorlock_testkit::{campaign, seeded_bytes};

use crate::catalogue::{LONGEST_ADIANTUM, Mode, all};

fn for_every_mode<S: Strategy>(cases: u32, inputs: S, check: impl Fn(&Mode, S::Value)) {
    for (mode, seed) in all().iter().zip(0..) {
        let cases = campaign(cases, 30 * cases);
        let rng_seed = RngSeed::Fixed(seed);
        let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&inputs, |input| {
            check(mode, input);
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{}: {failure}", mode.name));
    }
}

/// The nearest size at or below `requested` that the mode takes, or else its smallest.
fn nearest_size(mode: &Mode, requested: usize) -> usize {
    let sizes = mode.cipher.unit_sizes();
    requested.clamp(sizes.min(), sizes.max()) / sizes.multiple() * sizes.multiple()
}

/// A unit size and a count: many small units or a few large ones.
fn shapes() -> impl Strategy<Value = (usize, usize)> {
    prop_oneof![
        (1..100usize, 0..140usize),
        (100..1100usize, 0..40usize),
        (1100..9000usize, 1..6usize)
    ]
}

fn encrypted(mode: &Mode, plain: &[u8], size: usize, tweaks: Tweaks<'_>) -> Vec<u8> {
    let mut data = plain.to_vec();
    mode.cipher.encrypt(&mut data, size, tweaks).unwrap();
    data
}

fn assert_equals_second_implementation(mode: &Mode, requested: usize, tweaks: &[Tweak]) {
    let limit = if mode.name == "Adiantum" { LONGEST_ADIANTUM } else { requested };
    let size = nearest_size(mode, requested.min(limit));
    let plain = seeded_bytes(size as u64, size * tweaks.len());
    let mut data = encrypted(mode, &plain, size, Tweaks::list(tweaks));
    for ((ours, unit), tweak) in data.chunks(size).zip(plain.chunks(size)).zip(tweaks) {
        let theirs = (mode.second)(u128::from_le_bytes(*tweak), unit);
        assert!(ours == theirs, "{} differs at {size} bytes, tweak {tweak:x?}", mode.name);
    }
    mode.cipher.decrypt(&mut data, size, Tweaks::list(tweaks)).unwrap();
    assert!(data == plain, "{} does not decrypt {size} bytes", mode.name);
}

#[test]
fn equals_its_second_implementation_at_each_boundary() {
    let tweaks = [1, u128::MAX, (u128::MAX >> 64).swap_bytes()].map(u128::to_le_bytes);
    for mode in all() {
        for size in [16, 17, 31, 32, 496, 512, 520, 528, 544, 2048, 2064, 4096, 4112, 4129, 8192] {
            assert_equals_second_implementation(&mode, size, &tweaks);
        }
    }
}

#[test]
fn equals_its_second_implementation() {
    let inputs = (1..1200usize, prop::collection::vec(any::<Tweak>(), 1..12));
    for_every_mode(8, inputs, |mode, (size, tweaks)| {
        assert_equals_second_implementation(mode, size, &tweaks);
    });
}

#[test]
fn a_run_equals_its_sectors_and_decrypts() {
    for_every_mode(24, (shapes(), any::<u64>(), 0..9u64), |mode, ((size, count), start, step)| {
        let size = nearest_size(mode, size);
        let plain = seeded_bytes(start, size * count);
        let tweaks = Tweaks::stepped(start.into(), step);
        let mut data = encrypted(mode, &plain, size, tweaks);
        for ((sector, unit), i) in data.chunks(size).zip(plain.chunks(size)).zip(0..) {
            let number = u128::from(start) + i * u128::from(step);
            assert!(sector == encrypted(mode, unit, size, Tweaks::counter(number)), "unit {i}");
        }

        let mut output = vec![0xa5; plain.len()];
        mode.cipher.encrypt_to(&plain, &mut output, size, tweaks).unwrap();
        assert!(output == data, "encrypt_to");
        mode.cipher.decrypt_to(&data, &mut output, size, tweaks).unwrap();
        assert!(output == plain, "decrypt_to");
        mode.cipher.decrypt(&mut data, size, tweaks).unwrap();
        assert!(data == plain, "decrypt");
    });
}

#[test]
fn a_run_longer_than_one_group_equals_its_halves() {
    for mode in all() {
        let plain = seeded_bytes(3, 130 * 512);
        let mut data = encrypted(&mode, &plain, 512, Tweaks::counter(0));
        let (front, back) = data.split_at_mut(65 * 512);
        mode.cipher.decrypt(front, 512, Tweaks::counter(0)).unwrap();
        mode.cipher.decrypt(back, 512, Tweaks::counter(65)).unwrap();
        assert!(data == plain, "{}", mode.name);
    }
}

#[test]
fn a_bad_length_is_refused_and_changes_nothing() {
    let sizes = prop_oneof![0..40usize, 500..530usize, 0..9000usize];
    let inputs = (sizes, 0..3usize, prop_oneof![Just(0), 0..20usize]);
    for_every_mode(60, inputs, |mode, (size, count, extra)| {
        let plain = seeded_bytes(4, size * count + extra);
        let expected = match plain.len().checked_rem(size) {
            Some(0) => mode.cipher.unit_sizes().check(size),
            _ => Err(Error::PartialUnit { length: plain.len(), unit_size: size }),
        };
        let mut data = plain.clone();
        assert_eq!(mode.cipher.encrypt(&mut data, size, Tweaks::counter(0)), expected);
        assert!(expected.is_ok() || data == plain);
        assert_eq!(mode.cipher.decrypt(&mut data, size, Tweaks::counter(0)), expected);
        assert!(data == plain);
    });
}

#[test]
fn a_unit_past_the_limit_or_a_wrapping_counter_is_refused() {
    for Mode { name, cipher, .. } in all() {
        let allowed = cipher.unit_sizes();
        let size = allowed.max() + allowed.multiple();
        let refusal = cipher.encrypt(&mut [], size, Tweaks::counter(0));
        assert_eq!(refusal, Err(Error::UnitSize { size, allowed }), "{name}");
        let refusal = cipher.encrypt(&mut [0; 1024], 512, Tweaks::counter(u128::MAX));
        assert_eq!(refusal, Err(Error::CounterOverflow), "{name}");
    }
}
