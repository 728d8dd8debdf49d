//! FreeOTFE's ciphers, modes and sector IVs.

use sectorlock_modes::iv::{IvScheme, WithIv};
use sectorlock_modes::narrow::BitOrder;
use sectorlock_modes::{Direction, SectorCipher, Tweak};

use crate::kdf_search::{Algorithm, Blocks, Chain, Prf};
use crate::secret::SecretBytes;

/// RC6-1024's in XTS.
pub(super) const LONGEST_KEY: usize = 256;

/// With their key lengths in bytes.
const CIPHERS: [(Algorithm, &[usize]); 8] = [
    (Algorithm::Aes, &[32, 24, 16]),
    (Algorithm::Twofish, &[32, 24, 16]),
    (Algorithm::Serpent, &[32, 24, 16]),
    (Algorithm::Rc6, &[32, 24, 16, 128]),
    (Algorithm::Blowfish, &[56, 32, 24, 20, 16]),
    (Algorithm::Cast5, &[16]),
    (Algorithm::TripleDes, &[24]),
    (Algorithm::Des, &[8]),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Xts,
    Lrw,
    Cbc,
}

/// How CBC makes a sector's IV, to which the volume's own IV is then added.
#[derive(Clone, Copy)]
pub(super) enum IvMethod {
    Null,
    /// This many low bytes of the sector's number.
    Number(usize),
    /// Their hash.
    Hashed(usize),
    Essiv,
}

#[derive(Clone, Copy)]
pub(super) struct Suite {
    pub(super) cipher: Algorithm,
    cipher_key: usize,
    mode: Mode,
}

impl Suite {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let keyed = CIPHERS.into_iter().flat_map(|(cipher, lengths)| {
            lengths.iter().map(move |&cipher_key| (cipher, cipher_key))
        });
        keyed
            .flat_map(|(cipher, cipher_key)| {
                [Mode::Xts, Mode::Lrw, Mode::Cbc].map(|mode| Self { cipher, cipher_key, mode })
            })
            .filter(|suite| suite.mode == Mode::Cbc || suite.cipher.block_size() == 16)
    }

    pub(super) fn key_length(&self) -> usize {
        match self.mode {
            Mode::Xts => 2 * self.cipher_key,
            Mode::Lrw => self.cipher_key + 16,
            Mode::Cbc => self.cipher_key,
        }
    }

    /// In cryptsetup's manner, though only XTS is the same there.
    pub(super) fn specification(&self) -> String {
        let mode = match self.mode {
            Mode::Xts => "xts-plain64",
            Mode::Lrw => "lrw-freeotfe",
            Mode::Cbc => "cbc-freeotfe",
        };
        format!("{}-{mode}", self.cipher.names().0)
    }

    pub(super) fn description(&self) -> String {
        format!("{}-{}", self.cipher.names().1, 8 * self.cipher_key)
    }

    /// The cipher of a header, which is sector zero with no IV.
    pub(super) fn keyed(&self, key: &[u8]) -> Box<dyn SectorCipher> {
        let (cipher_key, tweak_key) = key.split_at(self.cipher_key);
        let cipher = || vec![self.cipher.keyed(cipher_key)];
        match self.mode {
            Mode::Xts => self.cipher.xts(key),
            Mode::Lrw => Chain::new(cipher()).lrw(tweak_key, BitOrder::Gcm),
            Mode::Cbc => Chain::cbc(cipher(), self.cipher.block_size()),
        }
    }

    /// The cipher of the data. XTS and LRW take the sector's number, whatever the IV method.
    pub(super) fn keyed_for_data(
        &self,
        key: &[u8],
        prf: Prf,
        method: IvMethod,
        volume_iv: SecretBytes,
    ) -> Box<dyn SectorCipher> {
        if self.mode != Mode::Cbc {
            return self.keyed(key);
        }
        // The hash is cut, or padded with zeros, to make a key.
        let mut digest = SecretBytes::zeroed(prf.size.max(key.len()));
        (prf.digest)(key, &mut digest[..prf.size]);
        let (essiv, block_size) =
            (self.cipher.keyed(&digest[..key.len()]), self.cipher.block_size());
        Box::new(WithIv::new(
            self.keyed(key),
            SectorIv { method, prf, essiv, block_size, volume_iv },
        ))
    }
}

struct SectorIv {
    method: IvMethod,
    prf: Prf,
    essiv: Box<dyn Blocks>,
    block_size: usize,
    volume_iv: SecretBytes,
}

impl IvScheme for SectorIv {
    fn generate(&self, tweaks: &mut [Tweak], _: usize) {
        for iv in tweaks {
            match self.method {
                IvMethod::Null => iv.fill(0),
                IvMethod::Number(bytes) => iv[bytes..].fill(0),
                IvMethod::Hashed(bytes) => {
                    let mut digest = [0; 64];
                    (self.prf.digest)(&iv[..bytes], &mut digest[..self.prf.size]);
                    iv.copy_from_slice(&digest[..16]);
                }
                IvMethod::Essiv => self.essiv.apply(Direction::Encrypt, &mut iv[..self.block_size]),
            }
            iv.iter_mut().zip(self.volume_iv.iter()).for_each(|(byte, added)| *byte ^= added);
        }
    }
}
