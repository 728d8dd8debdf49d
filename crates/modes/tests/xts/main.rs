//! XTS against published vectors and the `xts-mode` crate.

use aes::{Aes128, cipher::KeyInit};
use sectorlock_modes::{SectorCipher, Tweaks, xts::XtsAes};
use sectorlock_testkit::seeded_bytes;

#[test]
fn agrees_with_xts_mode() {
    let key = seeded_bytes(1, 32);
    let half = |half| Aes128::new_from_slice(half).unwrap();
    let reference = xts_mode::Xts128::new(half(&key[..16]), half(&key[16..]));
    let xts = XtsAes::new(&key).unwrap();
    for size in [16, 17, 512, 520] {
        let plain = seeded_bytes(2, 3 * size);
        let (mut ours, mut theirs) = (plain.clone(), plain.clone());
        xts.encrypt(&mut ours, size, Tweaks::counter(9)).unwrap();
        reference.encrypt_area(&mut theirs, size, 9, xts_mode::get_tweak_default);
        assert_eq!(ours, theirs);
        xts.decrypt(&mut ours, size, Tweaks::counter(9)).unwrap();
        assert_eq!(ours, plain);
    }
}
