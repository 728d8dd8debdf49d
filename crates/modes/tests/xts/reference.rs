//! Every kernel, both ways and through both kinds of buffer, equals `xts-mode`.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sectorlock_modes::xts::UNIT_SIZES;
use sectorlock_modes::{SectorCipher, Tweak, Tweaks};
use sectorlock_testkit::{campaign, reference_xts, seeded_bytes};

use crate::on_every_kernel;

/// `tweaks` must amount to `listed`. The data begins `seed % 64` bytes into its allocation.
fn compare(seed: u64, key_length: usize, size: usize, tweaks: Tweaks<'_>, listed: &[Tweak]) {
    let key = seeded_bytes(!seed, key_length);
    let start = seed as usize % 64;
    let plain = &seeded_bytes(seed, start + size * listed.len())[start..];
    let expected = reference_xts(&key, plain, size, listed);

    for xts in on_every_kernel(&key) {
        let case = format!("{xts:?}, {key_length}-byte key, {} units of {size}", listed.len());
        let mut allocation = vec![0xa5; start + plain.len() + 64];
        let data = &mut allocation[start..][..plain.len()];
        xts.encrypt_to(plain, data, size, tweaks).unwrap();
        assert!(data == expected, "encrypt_to: {case}");
        xts.decrypt(data, size, tweaks).unwrap();
        assert!(data == plain, "decrypt: {case}");
        xts.encrypt(data, size, tweaks).unwrap();
        assert!(data == expected, "encrypt: {case}");
        data.fill(0x5a);
        xts.decrypt_to(&expected, data, size, tweaks).unwrap();
        assert!(data == plain, "decrypt_to: {case}");
        allocation.drain(start..start + plain.len());
        assert!(allocation.iter().all(|&byte| byte == 0xa5), "wrote outside: {case}");
    }
}

fn compare_counted(
    seed: u64,
    key_length: usize,
    size: usize,
    units: usize,
    start: u128,
    step: u64,
) {
    let listed = (0..units as u128).map(|unit| (start + unit * u128::from(step)).to_le_bytes());
    compare(seed, key_length, size, Tweaks::stepped(start, step), &Vec::from_iter(listed));
}

#[test]
fn every_unit_size_up_to_two_of_the_widest_batches() {
    for size in 16..=1057 {
        for units in [1, 3] {
            compare_counted(size as u64, [32, 48, 64][size % 3], size, units, 7, 1);
        }
    }
}

#[test]
fn every_count_of_units_up_to_two_groups() {
    for units in 0..=130 {
        for size in [16, 31, 264] {
            compare_counted(units as u64, [32, 64][units % 2], size, units, 0, 8);
        }
    }
}

/// Each path of the widest kernel once, in little enough work for an emulator.
#[test]
fn boundaries_of_the_widest_batch() {
    let sizes =
        [16, 17, 63, 64, 81, 496, 511, 512, 513, 520, 527, 528, 529, 1024, 1039, 1057, 4104];
    let shapes = sizes.into_iter().flat_map(|size| [(size, 1), (size, 2)]);
    for (i, (size, units)) in shapes.chain([(17, 33), (31, 65), (520, 5)]).enumerate() {
        compare_counted(i as u64, [32, 48, 64][i % 3], size, units, u64::MAX.into(), 1);
    }
}

#[test]
fn the_largest_unit() {
    compare_counted(1, 32, campaign(1 << 17, UNIT_SIZES.max()) - 1, 1, 0, 1);
}

fn near(boundaries: &'static [usize], reach: usize) -> impl Strategy<Value = usize> {
    (select(boundaries), 0..=2 * reach).prop_map(move |(at, offset)| at + offset - reach)
}

fn unit_sizes() -> impl Strategy<Value = usize> {
    const SECTORS: &[usize] = &[512, 520, 528, 1024, 4096, 4104, 4160];
    prop_oneof![select(SECTORS), near(&[33, 128, 256, 512, 768, 1024, 1536, 4096, 8192], 17)]
}

fn unit_counts() -> impl Strategy<Value = usize> {
    near(&[2, 8, 16, 32, 64], 1)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: campaign(64, 4096),
        rng_seed: RngSeed::Fixed(1619),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn counters_across_carries(
        seed: u64,
        key_length in select(&[32, 48, 64][..]),
        size in unit_sizes(),
        units in unit_counts(),
        carry_at in select(&[8, 32, 64, 127][..]),
        step in select(&[0, 1, 8, u64::MAX][..]),
    ) {
        compare_counted(seed, key_length, size, units, (1 << carry_at) - 2, step);
    }

    #[test]
    fn lists_of_tweaks(
        seed: u64,
        key_length in select(&[32, 64][..]),
        size in unit_sizes(),
        units in unit_counts(),
    ) {
        let bytes = seeded_bytes(seed ^ 1, 16 * units);
        let listed = bytes.as_chunks().0;
        compare(seed, key_length, size, Tweaks::list(listed), listed);
    }
}

#[test]
fn a_counter_may_end_on_the_last_number() {
    compare_counted(5, 64, 520, 65, u128::MAX - 64, 1);
}
