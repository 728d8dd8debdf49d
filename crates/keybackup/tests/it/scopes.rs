use sectorlock_keybackup::modes::{self, SectorCipher, Tweaks};
use sectorlock_keybackup::{Error, KeyBackup, KeyScope, KeySet};
use sectorlock_testkit::{reference_xts, seeded_bytes};

const UNIT: usize = 520;

fn backup(seed: u64, start: u128, length: u128) -> KeyBackup {
    let scope = KeyScope::new(start, UNIT, length).unwrap();
    KeyBackup::new(&seeded_bytes(seed, 64), scope).unwrap()
}

/// A unit of zeros under the key of `seed`, by an independent XTS.
fn reference(seed: u64, tweak: u128) -> Vec<u8> {
    reference_xts(&seeded_bytes(seed, 64), &[0; UNIT], UNIT, &[tweak.to_le_bytes()])
}

fn encrypt(cipher: &dyn SectorCipher, units: usize, tweaks: Tweaks<'_>) -> modes::Result<Vec<u8>> {
    let mut data = vec![0; units * UNIT];
    let result = cipher.encrypt(&mut data, UNIT, tweaks);
    assert!(result.is_ok() || data.iter().all(|&byte| byte == 0), "a refusal changed the data");
    result.map(|()| data)
}

fn outside(tweak: u128) -> modes::Result<Vec<u8>> {
    Err(modes::Error::OutOfScope { tweak })
}

#[test]
fn a_cipher_takes_its_scope_and_nothing_else() {
    let start = (1 << 64) + 5;
    let cipher = backup(1, start, 2).cipher().unwrap();
    let expected = [reference(1, start), reference(1, start + 1)].concat();
    assert_eq!(encrypt(&cipher, 2, Tweaks::counter(start)), Ok(expected));
    assert_eq!(encrypt(&cipher, 3, Tweaks::counter(start)), outside(start + 2));
    assert_eq!(encrypt(&cipher, 2, Tweaks::counter(start - 1)), outside(start - 1));
    assert_eq!(encrypt(&cipher, 2, Tweaks::list(&[start, 5].map(u128::to_le_bytes))), outside(5));
    let wrong_size = cipher.decrypt(&mut [0; 512], 512, Tweaks::counter(start));
    assert!(matches!(wrong_size, Err(modes::Error::UnitSize { size: 512, .. })));

    let last = backup(1, u128::MAX, 1).cipher().unwrap();
    assert_eq!(encrypt(&last, 1, Tweaks::counter(u128::MAX)), Ok(reference(1, u128::MAX)));
}

#[test]
fn a_stepped_scope_holds_only_its_own_tweaks() {
    let scope = backup(1, 3, 2).scope().with_tweak_step(8).unwrap();
    let cipher = KeyBackup::new(&seeded_bytes(1, 64), scope).unwrap().cipher().unwrap();
    let expected = [reference(1, 3), reference(1, 11)].concat();
    assert_eq!(encrypt(&cipher, 2, Tweaks::stepped(3, 8)), Ok(expected));
    assert_eq!(encrypt(&cipher, 2, Tweaks::counter(3)), outside(4));
    assert_eq!(encrypt(&cipher, 3, Tweaks::stepped(3, 8)), outside(19));
    assert!(KeyScope::new(u128::MAX - 7, 16, 2).unwrap().with_tweak_step(8).is_err());
}

#[test]
fn what_xts_cannot_run_gives_no_cipher() {
    let cipher = |key: &[u8], bits| KeyBackup::new(key, KeyScope::from_bits(0, bits, 1)?)?.cipher();
    let key = seeded_bytes(1, 32);
    assert!(cipher(&key, 128 << 20).is_ok());
    assert!(matches!(cipher(&key, 130), Err(Error::Invalid { element: "DataUnitSize", .. })));
    assert!(matches!(cipher(&key, (128 << 20) + 8), Err(Error::Cipher(_))));
    assert!(matches!(cipher(&[1; 32], 128), Err(Error::Cipher(modes::Error::EqualKeyHalves))));
}

#[test]
fn a_set_gives_each_unit_its_own_key() {
    let set = KeySet::new(&[backup(3, 30, 10), backup(1, 0, 10), backup(2, 10, 10)]).unwrap();
    assert_eq!(set.scopes().map(|scope| scope.start()).collect::<Vec<_>>(), [0, 10, 30]);
    let across = [reference(1, 8), reference(1, 9), reference(2, 10)].concat();
    assert_eq!(encrypt(&set, 3, Tweaks::counter(8)), Ok(across));
    let listed = [reference(3, 39), reference(1, 0), reference(3, 30)].concat();
    assert_eq!(encrypt(&set, 3, Tweaks::list(&[39, 0, 30].map(u128::to_le_bytes))), Ok(listed));
    assert_eq!(encrypt(&set, 13, Tweaks::counter(8)), outside(20));
    assert_eq!(encrypt(&set, 2, Tweaks::counter(39)), outside(40));

    let smaller = KeyBackup::new(&seeded_bytes(2, 32), KeyScope::new(10, 512, 10).unwrap());
    let mixed = KeySet::new(&[backup(1, 0, 10), smaller.unwrap()]).unwrap();
    assert!(mixed.encrypt(&mut [0; 512], 512, Tweaks::counter(10)).is_ok());
    assert!(matches!(encrypt(&mixed, 2, Tweaks::counter(9)), Err(modes::Error::UnitSize { .. })));
}

#[test]
fn a_set_refuses_overlaps_and_reused_keys() {
    let with = |last| KeySet::new(&[backup(1, 10, 10), backup(2, 50, 10), last]);
    assert!(matches!(
        with(backup(3, 19, 2)),
        Err(Error::OverlappingScopes { earlier: 0, later: 2, .. })
    ));
    assert!(matches!(
        with(backup(3, 0, 11)),
        Err(Error::OverlappingScopes { earlier: 0, later: 2, .. })
    ));
    assert!(matches!(
        with(backup(3, 40, 100)),
        Err(Error::OverlappingScopes { earlier: 1, later: 2, .. })
    ));
    assert!(matches!(with(backup(2, 20, 10)), Err(Error::KeyReused { earlier: 1, later: 2, .. })));
    assert!(matches!(KeySet::new([]), Err(Error::EmptySet)));
}

/// Table 4.2 of Alam's thesis on IEEE 1619.
#[test]
fn the_bound_matches_the_published_table() {
    let of_blocks = |log2: u32| KeyScope::new(0, 512, 1 << (log2 - 5)).unwrap();
    for (blocks, bound) in [(26, -72.7521), (36, -52.7521), (46, -32.7521), (56, -12.7521)] {
        assert!((of_blocks(blocks).advantage_log2() - bound).abs() < 0.0001);
    }
    assert!(!of_blocks(40).exceeds_recommended_size());
    assert!(KeyScope::new(0, 512, (1 << 35) + 1).unwrap().exceeds_recommended_size());
    let largest = KeyScope::from_bits(0, u128::MAX, u128::MAX).unwrap();
    assert!(largest.exceeds_recommended_size() && largest.advantage_log2() == 0.0);
}

#[test]
fn a_scope_that_outruns_32_bit_tweaks_gives_no_cipher() {
    let cipher = |units| backup(1, (1 << 32) - 8, units).with_32_bit_tweaks(true).cipher();
    assert!(cipher(8).is_ok());
    assert!(cipher(9).unwrap_err().to_string().contains("32 bits"));
}

#[test]
fn a_run_that_leaves_the_scope_is_refused_whole_inside_a_wrapper() {
    let key = seeded_bytes(1, 64);
    let backup = KeyBackup::new(&key, KeyScope::new(0, 4096, 1016).unwrap()).unwrap();
    let scoped = || backup.cipher().unwrap();
    let parallel = sectorlock_batch::Parallel::new(scoped());
    let cascade = modes::cascade::Cascade::new(scoped(), scoped());
    let set = sectorlock_batch::Parallel::new(KeySet::new([&backup]).unwrap());
    for cipher in [&parallel as &dyn SectorCipher, &cascade, &set] {
        let mut pages = vec![0; 1024 * 4096];
        let refusal = cipher.encrypt(&mut pages, 4096, Tweaks::counter(0));
        assert_eq!(refusal, Err(modes::Error::OutOfScope { tweak: 1016 }));
        assert!(pages.iter().all(|&byte| byte == 0));
    }
}
