//! Every mode, over AES.

use sectorlock_modes::cascade::{BlockCascade, Cascade};
use sectorlock_modes::cipher::KeyInit;
use sectorlock_modes::iv::{Eboiv, Essiv, WithIv};
use sectorlock_modes::narrow::{BitOrder, Cbc, Cfb, Ecb, Lrw, PlumbCbc, Xex};
use sectorlock_modes::research::{ElephantScc, Mcb, Scc, Unswapped, one_key_xts};
use sectorlock_modes::wide::{Adiantum, Cmc, Elephant, Eme, Eme2, Hctr2, XChaCha, Xcb};
use sectorlock_modes::xts::{Xts, XtsAes};
use sectorlock_modes::{Aes, Result, SectorCipher, Tweak};

pub(crate) type Boxed = Box<dyn SectorCipher>;

/// Keys a mode with the start of 128 bytes.
type Keying = fn(&[u8]) -> Boxed;

pub(crate) const ALL: &[(&str, Keying)] = &[
    ("generic XTS", |k| boxed(Xts::<Aes>::new_allowing_equal_halves(&k[..64]))),
    ("ECB", |k| boxed(Ecb::<Aes>::new(&k[..16]))),
    ("CBC", |k| boxed(Cbc::<Aes>::new(&k[..24]))),
    ("CFB", |k| boxed(Cfb::<Aes>::new(&k[..32]))),
    ("XEX", |k| boxed(Xex::<Aes>::new(&k[..32]))),
    ("LRW", |k| boxed(Lrw::<Aes>::new(&k[..48], BitOrder::Linux))),
    ("LRW, GCM order", |k| boxed(Lrw::<Aes>::new(&k[..48], BitOrder::Gcm))),
    ("Plumb", |k| Box::new(PlumbCbc::from_cipher(aes(k), xor_of_all))),
    ("ESSIV", |k| Box::new(WithIv::new(cbc(k), Essiv::<Aes>::new(&k[32..64]).unwrap()))),
    ("EBOIV", |k| Box::new(WithIv::new(cbc(k), Eboiv::from_cipher(aes(k), 512)))),
    ("CMC", |k| boxed(Cmc::<Aes>::new(&k[..64]))),
    ("EME", |k| boxed(Eme::<Aes>::new(&k[..32]))),
    ("EME2", |k| boxed(Eme2::<Aes>::new(&k[..64]))),
    ("XCB", |k| boxed(Xcb::<Aes>::new(&k[..32]))),
    ("HCTR2", |k| boxed(Hctr2::<Aes>::new(&k[..32]))),
    ("Adiantum", |k| boxed(Adiantum::<Aes>::new(&k[..32], XChaCha::Rounds12))),
    ("Adiantum, 20 rounds", |k| boxed(Adiantum::<Aes>::new(&k[..32], XChaCha::Rounds20))),
    ("Elephant", |k| boxed(Elephant::<Aes>::new(&k[..64]))),
    ("two modes", |k| Box::new(Cascade::new(xts(k), cbc(&k[64..])))),
    ("two ciphers", |k| Box::new(Cbc::from_cipher(BlockCascade::new(aes(k), aes(&k[32..]))))),
    ("MCB", |k| boxed(Mcb::<Aes>::new(&k[..96]))),
    ("one-key XTS", |k| boxed(one_key_xts::<Aes>(&k[..32]))),
    ("unswapped XTS", |k| Box::new(Unswapped::new(xts(k)))),
    ("SCC-128", |k| boxed(Scc::new(&k[..48]))),
    ("SCC-256", |k| boxed(Scc::new(&k[..96]))),
    ("Elephant+", |k| boxed(ElephantScc::plus(k))),
    ("Elephant*", |k| boxed(ElephantScc::star(&k[..64]))),
];

fn boxed(mode: Result<impl SectorCipher + 'static>) -> Boxed {
    Box::new(mode.unwrap())
}

fn aes(key: &[u8]) -> Aes {
    Aes::new_from_slice(&key[..32]).unwrap()
}

fn cbc(key: &[u8]) -> Cbc<Aes> {
    Cbc::from_cipher(aes(key))
}

/// Refusing equal halves is a branch on the key, by design.
pub(crate) fn xts(key: &[u8]) -> XtsAes {
    XtsAes::new_allowing_equal_halves(&key[..64]).unwrap()
}

/// In the place of the hash that the caller supplies.
fn xor_of_all(tweak: &Tweak, rest: &[u8]) -> [u8; 16] {
    let mut sum = *tweak;
    rest.iter().enumerate().for_each(|(i, byte)| sum[i % 16] ^= byte);
    sum
}
