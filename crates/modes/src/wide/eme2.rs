use cipher::KeyInit;
use cipher::consts::U16;
use zeroize::Zeroizing;

use super::eme::{EcbLayers, MIX_BLOCKS, sum};
use super::{AnyTweak, Units, padded};
use crate::doubling::double;
use crate::support::batches::{Grouping, for_each_group};
use crate::support::{
    BLOCK, Block, Engine, MAX_UNIT, add_doublings, keyed, opaque_debug, xor, xored,
};
use crate::{BlockCipher, Direction, Error, Result, Run, SectorCipher, UnitSizes};

const SIZES: UnitSizes = UnitSizes::new(BLOCK, MAX_UNIT);

/// EME2 of IEEE 1619.2, which extends [`Eme`](super::Eme) to any length of unit and of tweak.
///
/// - **Protects** each unit as one block, with a proof.
/// - **Leaks** which sectors changed, or returned to an earlier value.
/// - **Length:** 16 bytes to 16 MiB.
/// - **Evidence:** Brian Gladman's vectors, and a literal transcription.
#[derive(Clone)]
pub struct Eme2<C> {
    cipher: C,
    keys: Keys,
}

opaque_debug!(Eme2<C>);

impl<C> Eme2<C> {
    /// Takes 16 bytes that key the tweak, 16 that key the ECB masks, and then the cipher's key.
    ///
    /// # Errors
    /// If the cipher takes no key of the length that leaves.
    pub fn new(key: &[u8]) -> Result<Self>
    where
        C: KeyInit,
    {
        let ([tweak_key, mask_key, ..], _) = key.as_chunks() else {
            return Err(Error::KeyLength { length: key.len() });
        };
        Ok(Self::from_cipher(keyed(&key[2 * BLOCK..], key)?, tweak_key, mask_key))
    }

    /// Takes a cipher that is already keyed.
    pub fn from_cipher(cipher: C, tweak_key: &[u8; 16], mask_key: &[u8; 16]) -> Self {
        let layers = EcbLayers::new(u128::from_le_bytes(*mask_key));
        Self { cipher, keys: Keys { tweak: Zeroizing::new(*tweak_key), layers } }
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Eme2<C> {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        for_each_group(run, SIZES, Grouping::Cached, &mut |group| {
            self.keys.process(&self.cipher, direction, group.into());
        })
    }
}

impl<C> super::sealed::Sealed for Eme2<C> {}

impl<C: BlockCipher<BlockSize = U16>> AnyTweak for Eme2<C> {
    fn process_unit(&self, direction: Direction, unit: &mut [u8], tweak: &[u8]) -> Result<()> {
        SIZES.check(unit.len())?;
        self.keys.process(&self.cipher, direction, Units::one(unit, tweak));
        Ok(())
    }
}

#[derive(Clone)]
struct Keys {
    tweak: Zeroizing<Block>,
    layers: EcbLayers,
}

impl Keys {
    /// Decryption is the same steps with the cipher inverted, except on the tweak.
    fn process(&self, cipher: &dyn Engine, direction: Direction, mut units: Units<'_>) {
        self.layers.first(cipher, direction, units.data, units.size);
        for (unit, tweak) in units.each() {
            mix(cipher, direction, unit, self.hash_tweak(cipher, tweak));
        }
        self.layers.second(cipher, direction, units.data, units.size);
    }

    /// `T*`: the sum of the tweak's blocks, each encrypted between two masks.
    fn hash_tweak(&self, cipher: &dyn Engine, tweak: &[u8]) -> Block {
        if tweak.is_empty() {
            return cipher.encrypted(*self.tweak);
        }
        let mut mask = u128::from_le_bytes(*self.tweak);
        tweak.chunks(BLOCK).fold([0; BLOCK], |sum, piece| {
            let block;
            (block, mask) = match piece.try_into() {
                Ok(block) => (block, double(mask)),
                Err(_) => (padded(piece, 0x80), double(double(mask))),
            };
            let mask = mask.to_le_bytes();
            xored(xored(sum, &mask), &cipher.encrypted(xored(block, &mask)))
        })
    }
}

/// Turns `PPP` into `CCC`, and a partial block of plaintext into its ciphertext.
fn mix(cipher: &dyn Engine, direction: Direction, unit: &mut [u8], t_star: Block) {
    let encipher = |mut block: Block| {
        cipher.apply(direction, &mut block);
        block
    };
    let (blocks, tail) = unit.as_chunks_mut();

    let mut mp = xored(sum(blocks), &t_star);
    let (mc, padded_tail) = if tail.is_empty() {
        (encipher(mp), [0; BLOCK])
    } else {
        xor(&mut mp, &padded(tail, 0x80));
        let mm = encipher(mp);
        xor(tail, &mm);
        (encipher(mm), padded(tail, 0x80))
    };

    let m1 = xored(mp, &mc);
    for (j, chunk) in blocks.chunks_mut(MIX_BLOCKS).enumerate() {
        let mut m = m1;
        if j > 0 {
            let mp = xored(chunk[0], &m1);
            let mc = encipher(mp);
            (chunk[0], m) = (xored(mc, &m1), xored(mp, &mc));
        }
        add_doublings(&mut chunk[1..], m);
    }
    blocks[0] = sum(&[mc, sum(&blocks[1..]), padded_tail, t_star]);
}
