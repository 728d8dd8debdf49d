//! The block ciphers of TrueCrypt, VeraCrypt and FreeOTFE.

use cipher::KeyInit;
use cipher::consts::{U8, U16};
use sectorlock_modes::iv::{Benbi, WithIv};
use sectorlock_modes::narrow::{BitOrder, Cbc, Lrw};
use sectorlock_modes::xts::{Xts, XtsAes};
use sectorlock_modes::{Aes, BlockCipher, SectorCipher};

use super::chain::{Blocks, Chain};
use crate::secret::Protected;

const KEY_FITS: &str = "the tables give each cipher a key length that it takes";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Aes,
    Serpent,
    Twofish,
    Camellia,
    #[cfg(feature = "truecrypt")]
    Kuznyechik,
    #[cfg(feature = "freeotfe")]
    Rc6,
    Blowfish,
    /// With the halves of a block read little-endian, as TrueCrypt did.
    BlowfishLe,
    Cast5,
    Des,
    TripleDes,
}

impl Algorithm {
    /// As cryptsetup spells it, and as people do.
    pub(crate) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Aes => ("aes", "AES"),
            Self::Serpent => ("serpent", "Serpent"),
            Self::Twofish => ("twofish", "Twofish"),
            Self::Camellia => ("camellia", "Camellia"),
            #[cfg(feature = "truecrypt")]
            Self::Kuznyechik => ("kuznyechik", "Kuznyechik"),
            #[cfg(feature = "freeotfe")]
            Self::Rc6 => ("rc6", "RC6"),
            Self::Blowfish => ("blowfish", "Blowfish"),
            Self::BlowfishLe => ("blowfish_le", "Blowfish"),
            Self::Cast5 => ("cast5", "CAST5"),
            Self::Des => ("des", "DES"),
            Self::TripleDes => ("des3_ede", "3DES"),
        }
    }

    pub(crate) fn block_size(self) -> usize {
        match self {
            Self::Blowfish | Self::BlowfishLe | Self::Cast5 | Self::Des | Self::TripleDes => 8,
            _ => 16,
        }
    }

    pub(crate) fn keyed(self, key: &[u8]) -> Box<dyn Blocks> {
        fn keyed<C: BlockCipher + KeyInit + 'static>(key: &[u8]) -> Box<dyn Blocks> {
            Box::new(Protected::new(C::new_from_slice(key).expect(KEY_FITS)))
        }
        match self {
            Self::Aes => keyed::<Aes>(key),
            Self::Serpent => keyed::<sectorlock_ciphers::Serpent>(key),
            Self::Twofish => keyed::<sectorlock_ciphers::Twofish>(key),
            Self::Camellia => keyed::<camellia::Camellia256>(key),
            #[cfg(feature = "truecrypt")]
            Self::Kuznyechik => keyed::<kuznyechik::Kuznyechik>(key),
            #[cfg(feature = "freeotfe")]
            Self::Rc6 => {
                use cipher::consts::{U20, U24, U32, U128};
                match key.len() {
                    16 => keyed::<rc6::RC6<u32, U20, U16>>(key),
                    24 => keyed::<rc6::RC6<u32, U20, U24>>(key),
                    32 => keyed::<rc6::RC6<u32, U20, U32>>(key),
                    _ => keyed::<rc6::RC6<u32, U20, U128>>(key),
                }
            }
            Self::Blowfish => keyed::<blowfish::Blowfish>(key),
            Self::BlowfishLe => keyed::<blowfish::BlowfishLE>(key),
            Self::Cast5 => keyed::<cast5::Cast5>(key),
            Self::Des => keyed::<des::Des>(key),
            Self::TripleDes => keyed::<des::TdesEde3>(key),
        }
    }

    /// XTS under a data key followed by a tweak key.
    pub(crate) fn xts(self, key: &[u8]) -> Box<dyn SectorCipher> {
        if self == Self::Aes {
            return Box::new(Protected::new(
                XtsAes::new_allowing_equal_halves(key).expect(KEY_FITS),
            ));
        }
        let (data, tweak) = key.split_at(key.len() / 2);
        let [data, tweak] = [data, tweak].map(|key| Chain::<U16>::new(vec![self.keyed(key)]));
        Box::new(Xts::from_ciphers(data, tweak))
    }
}

impl Chain<U16> {
    /// LRW whose tweaks number 512-byte sectors, and whose first block has the index 1.
    pub(crate) fn lrw(self, tweak_key: &[u8], order: BitOrder) -> Box<dyn SectorCipher> {
        let tweak_key = tweak_key.first_chunk().expect(KEY_FITS);
        Box::new(WithIv::new(Protected::new(Lrw::from_cipher(self, tweak_key, order)), Benbi))
    }
}

impl Chain<()> {
    /// CBC around `ciphers`, which have blocks of `block_size` bytes. Its tweak is the IV.
    pub(crate) fn cbc(ciphers: Vec<Box<dyn Blocks>>, block_size: usize) -> Box<dyn SectorCipher> {
        match block_size {
            8 => Box::new(Cbc::from_cipher(Chain::<U8>::new(ciphers))),
            _ => Box::new(Cbc::from_cipher(Chain::<U16>::new(ciphers))),
        }
    }
}
