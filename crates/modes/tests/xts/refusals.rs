use aes::Aes128;
use sectorlock_modes::xts::{UNIT_SIZES, Xts, XtsAes};
use sectorlock_modes::{Error, SectorCipher, Tweaks};
use sectorlock_testkit::seeded_bytes;

use crate::on_every_kernel;

#[test]
fn keys_of_other_lengths() {
    for length in (0..130).filter(|length| ![32, 48, 64].contains(length)) {
        let key = seeded_bytes(1, length);
        assert_eq!(XtsAes::new(&key).unwrap_err(), Error::KeyLength { length });
        assert_eq!(Xts::<Aes128>::new(&key).unwrap_err(), Error::KeyLength { length });
    }
}

#[test]
fn equal_halves_without_the_opt_in() {
    let mut key = seeded_bytes(2, 16).repeat(2);
    assert_eq!(XtsAes::new(&key).unwrap_err(), Error::EqualKeyHalves);
    assert_eq!(Xts::<Aes128>::new(&key).unwrap_err(), Error::EqualKeyHalves);
    assert!(XtsAes::new_allowing_equal_halves(&key).is_ok());
    assert!(Xts::<Aes128>::new_allowing_equal_halves(&key).is_ok());
    key[31] ^= 1;
    assert!(XtsAes::new(&key).is_ok());
}

#[test]
fn bad_requests_change_nothing() {
    let (zero, too_big) = (Tweaks::counter(0), UNIT_SIZES.max() + 1);
    let requests = [
        (30, 15, zero, Error::UnitSize { size: 15, allowed: UNIT_SIZES }),
        (0, too_big, zero, Error::UnitSize { size: too_big, allowed: UNIT_SIZES }),
        (32, 0, zero, Error::PartialUnit { length: 32, unit_size: 0 }),
        (1000, 512, zero, Error::PartialUnit { length: 1000, unit_size: 512 }),
        (32, 16, Tweaks::list(&[[0; 16]]), Error::TweakCount { tweaks: 1, units: 2 }),
        (32, 16, Tweaks::list(&[[0; 16]; 3]), Error::TweakCount { tweaks: 3, units: 2 }),
        (32, 16, Tweaks::counter(u128::MAX), Error::CounterOverflow),
        (48, 16, Tweaks::stepped(u128::MAX - 15, 8), Error::CounterOverflow),
    ];
    for xts in on_every_kernel(&seeded_bytes(3, 64)) {
        let xts: &dyn SectorCipher = &xts;
        for (length, size, tweaks, error) in requests {
            let (input, mut data) = (vec![1; length], vec![7; length]);
            assert_eq!(xts.encrypt(&mut data, size, tweaks), Err(error));
            assert_eq!(xts.decrypt_to(&input, &mut data, size, tweaks), Err(error));
            assert_eq!(data, vec![7; length]);
        }
        let unequal = xts.encrypt_to(&[0; 32], &mut [0; 16], 16, zero);
        assert_eq!(unequal, Err(Error::BufferLengths { input: 32, output: 16 }));
    }
}

#[test]
fn bit_lengths_that_do_not_fit() {
    let xts = XtsAes::new(&seeded_bytes(4, 32)).unwrap();
    for (bits, bytes) in [(0, 0), (127, 16), (128, 17), (137, 17), (usize::MAX, 17)] {
        let refusal = xts.encrypt_bits(&mut vec![0; bytes], bits, [0; 16]);
        assert_eq!(refusal, Err(Error::BitLength { bits, bytes }));
    }
}

#[test]
fn debug_output_does_not_depend_on_the_key() {
    let shown = |seed| {
        let key = seeded_bytes(seed, 32);
        format!("{:?} {:?}", XtsAes::new(&key).unwrap(), Xts::<Aes128>::new(&key).unwrap())
    };
    assert_eq!(shown(1), shown(2));
}
