//! Keys, limits and the traits beside `SectorCipher`.

use aes::{Aes128, Aes192, Aes256};
use cipher::consts::{U16, U32};
use cipher::tweak::{TweakBlockCipherDecrypt, TweakBlockCipherEncrypt};
use cipher::{Array, KeyInit};
use sectorlock_modes::cascade::Cascade;
use sectorlock_modes::narrow::{BitOrder, Cbc, Lrw, Xex};
use sectorlock_modes::research::{ElephantScc, Mcb, Scc, one_key_xts};
use sectorlock_modes::wide::{Adiantum, AnyTweak, Cmc, Elephant, Eme, Eme2, Hctr2, XChaCha, Xcb};
use sectorlock_modes::xts::{Xts, XtsAes};
use sectorlock_modes::{
    Aes, BlockCipher, Direction, Error, Result, SectorCipher, Tweaks, UnitSizes,
};
use sectorlock_testkit::seeded_bytes;

use crate::Rc6;

#[track_caller]
fn assert_key_lengths<T>(lengths: &[usize], new: impl Fn(&[u8]) -> Result<T>) {
    for length in 0..=130 {
        let expected = (!lengths.contains(&length)).then_some(Error::KeyLength { length });
        assert_eq!(new(&seeded_bytes(1, length)).err(), expected, "{length}");
    }
}

#[test]
fn other_key_lengths_are_refused() {
    assert_key_lengths(&[16, 24, 32], Cbc::<Aes>::new);
    assert_key_lengths(&[16], Eme::<Aes128>::new);
    assert_key_lengths(&[16], Hctr2::<Aes128>::new);
    assert_key_lengths(&[16], one_key_xts::<Aes128>);
    assert_key_lengths(&[32], Xcb::<Aes256>::new);
    assert_key_lengths(&[32], Cmc::<Aes128>::new);
    assert_key_lengths(&[32], Elephant::<Aes128>::new);
    assert_key_lengths(&[32], |key| Adiantum::<Aes256>::new(key, XChaCha::Rounds12));
    assert_key_lengths(&[], |key| Adiantum::<Aes128>::new(key, XChaCha::Rounds12));
    assert_key_lengths(&[32, 40, 48], |key| Lrw::<twofish::Twofish>::new(key, BitOrder::Linux));
    assert_key_lengths(&[48], Eme2::<Aes128>::new);
    assert_key_lengths(&[48], Mcb::<Aes128>::new);
    assert_key_lengths(&[48, 96], Scc::new);
    assert_key_lengths(&[64, 128], ElephantScc::star);
}

#[test]
fn debug_shows_no_key() {
    assert_eq!(format!("{:?}", Cbc::<Rc6<U32>>::new(&[7; 32]).unwrap()), "Cbc { .. }");
}

#[test]
fn a_short_unit_is_refused_under_any_tweak() {
    let modes: [&dyn AnyTweak; 4] = [
        &Adiantum::<Aes256>::new(&[1; 32], XChaCha::Rounds12).unwrap(),
        &Eme2::<Aes128>::new(&[1; 48]).unwrap(),
        &Hctr2::<Aes128>::new(&[1; 16]).unwrap(),
        &Xcb::<Aes128>::new(&[1; 16]).unwrap(),
    ];
    for (mode, size) in modes.into_iter().flat_map(|mode| [(mode, 0), (mode, 15)]) {
        let refusal = mode.process_unit(Direction::Decrypt, &mut vec![0; size], b"tweak");
        assert_eq!(refusal, Err(Error::UnitSize { size, allowed: mode.unit_sizes() }));
    }
}

#[test]
fn a_cascade_takes_the_sizes_that_both_layers_take() {
    let des = Cbc::<des::TdesEde3>::new(&[1; 24]).unwrap();
    let cascade = Cascade::new(des, Elephant::<Aes128>::new(&[2; 32]).unwrap());
    let cascade = Cascade::new(Eme::<Aes128>::new(&[3; 16]).unwrap(), cascade);
    assert_eq!(cascade.unit_sizes(), UnitSizes::new(512, 2048).multiples_of(512));
}

#[test]
fn xex_is_xts_under_equal_keys_one_block_later() {
    let aes = || Aes128::new(&[9; 16].into());
    let mut theirs = seeded_bytes(1, 16 + 512);
    let mut ours = theirs[16..].to_vec();
    xts_mode::Xts128::new(aes(), aes()).encrypt_sector(&mut theirs, xts_mode::get_tweak_default(5));
    Xex::from_cipher(aes()).encrypt(&mut ours, 512, Tweaks::counter(5)).unwrap();
    assert_eq!(ours, theirs[16..]);
}

#[test]
fn a_single_block_is_a_unit_of_its_own() {
    fn check<M>(mode: M)
    where
        M: SectorCipher + TweakBlockCipherEncrypt<BlockSize = U16, TweakSize = U16>,
        M: TweakBlockCipherDecrypt,
    {
        let (tweak, plain) = (*b"sixteen byte iv.", *b"one block of 16.");
        let mut unit = plain;
        mode.encrypt(&mut unit, 16, Tweaks::list(&[tweak])).unwrap();
        let mut block = Default::default();
        mode.encrypt_block_b2b(&tweak.into(), &plain.into(), &mut block);
        assert_eq!(block, unit);
        mode.decrypt_block(&tweak.into(), &mut block);
        assert_eq!(block, plain);
    }
    let key = seeded_bytes(1, 32);
    check(XtsAes::new(&key).unwrap());
    check(Xts::<Aes128>::new(&key).unwrap());
    check(Xex::<Aes256>::new(&key).unwrap());
    check(Lrw::<Aes128>::new(&key, BitOrder::Linux).unwrap());
}

#[test]
fn our_aes_is_the_aes_crates_at_every_length() {
    fn check<Ours, Theirs>(key: &[u8])
    where
        Ours: BlockCipher<BlockSize = U16> + KeyInit,
        Theirs: BlockCipher<BlockSize = U16> + KeyInit,
    {
        let (ours, theirs) =
            (Ours::new_from_slice(key).unwrap(), Theirs::new_from_slice(key).unwrap());
        for count in 0..70 {
            let plain = Array::slice_as_chunks(&seeded_bytes(2, 16 * count)).0.to_vec();
            let (mut expected, mut blocks) = (plain.clone(), vec![Array::default(); count]);
            theirs.encrypt_blocks(&mut expected);
            ours.encrypt_blocks_b2b(&plain, &mut blocks).unwrap();
            assert_eq!(blocks, expected);
            ours.decrypt_blocks(&mut blocks);
            assert_eq!(blocks, plain);
            for (block, plain) in expected.iter().zip(&plain).take(1) {
                ours.decrypt_block_b2b(block, &mut blocks[count - 1]);
                assert_eq!(blocks[count - 1], *plain);
            }
        }
    }
    check::<Aes, Aes128>(&seeded_bytes(1, 16));
    check::<Aes, Aes192>(&seeded_bytes(1, 24));
    check::<Aes, Aes256>(&seeded_bytes(1, 32));
}

#[test]
fn big_endian_ivs_end_where_an_eight_byte_block_does() {
    use sectorlock_modes::iv::{Benbi, IvScheme, Plain64Be, WithIv};

    let des = Cbc::<des::TdesEde3>::new(&[1; 24]).unwrap();
    // As in dm-crypt, `benbi` counts the cipher's own blocks, of which a sector has 64.
    for (scheme, iv) in [(&Plain64Be as &dyn IvScheme, 5_u64), (&Benbi, 5 * 64 + 1)] {
        let (mut found, mut expected, mut tweak) = ([7; 512], [7; 512], [0; 16]);
        tweak[..8].copy_from_slice(&iv.to_be_bytes());
        WithIv::new(&des, scheme).encrypt(&mut found, 512, Tweaks::counter(5)).unwrap();
        des.encrypt(&mut expected, 512, Tweaks::list(&[tweak])).unwrap();
        assert_eq!(found, expected);
    }
}
