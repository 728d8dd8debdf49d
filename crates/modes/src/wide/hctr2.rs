use cipher::KeyInit;
use cipher::consts::U16;
use zeroize::Zeroizing;

use super::{AnyTweak, Units, long_iv, padded};
use crate::support::batches::GROUP;
use crate::support::masks::xor_keystream;
use crate::support::polyval::Polyval;
use crate::support::{BLOCK, Block, Engine, MAX_UNIT, blocks_of, keyed, opaque_debug, xored};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

const SIZES: UnitSizes = UnitSizes::new(BLOCK, MAX_UNIT);

/// HCTR2 (Crowley, Huckleberry and Biggers, 2021): POLYVAL, a counter mode, and POLYVAL again.
///
/// A sector's tweak is padded with zeros to 32 bytes, so with a counter it is dm-crypt's
/// `aes-hctr2-plain64`. It is the wide mode to choose on a CPU with AES instructions.
///
/// - **Protects** each unit as one block, with a proof.
/// - **Leaks** which sectors changed, or returned to an earlier value.
/// - **Length:** 16 bytes to 16 MiB.
/// - **Evidence:** the designers' vectors, and a literal transcription for longer units.
#[derive(Clone)]
pub struct Hctr2<C> {
    cipher: C,
    keys: Keys,
}

opaque_debug!(Hctr2<C>);

impl<C: BlockCipher<BlockSize = U16>> Hctr2<C> {
    /// Takes the block cipher's key.
    ///
    /// # Errors
    /// If the cipher takes no key of that length.
    pub fn new(key: &[u8]) -> Result<Self>
    where
        C: KeyInit,
    {
        keyed(key, key).map(Self::from_cipher)
    }

    /// Takes a cipher that is already keyed.
    pub fn from_cipher(cipher: C) -> Self {
        let derive = |number: u128| cipher.encrypted(number.to_le_bytes());
        let keys = Keys { hash: Polyval::new(derive(0)), l: Zeroizing::new(derive(1)) };
        Self { cipher, keys }
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Hctr2<C> {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        let work = |units: Units<'_>| self.keys.process(&self.cipher, direction, units);
        long_iv::for_each_group(run, SIZES, &work)
    }
}

impl<C> super::sealed::Sealed for Hctr2<C> {}

impl<C: BlockCipher<BlockSize = U16>> AnyTweak for Hctr2<C> {
    fn process_unit(&self, direction: Direction, unit: &mut [u8], tweak: &[u8]) -> Result<()> {
        SIZES.check(unit.len())?;
        self.keys.process(&self.cipher, direction, Units::one(unit, tweak));
        Ok(())
    }
}

#[derive(Clone)]
struct Keys {
    hash: Polyval,
    l: Zeroizing<Block>,
}

impl Keys {
    /// The names are those of encryption, `M‖N` to `U‖V`. Decryption is its mirror image.
    fn process(&self, cipher: &dyn Engine, direction: Direction, mut units: Units<'_>) {
        let count = units.count();
        let [mut after_tweak, mut uu, mut s] = [[[0; BLOCK]; GROUP]; 3];

        for (i, (unit, tweak)) in units.each().enumerate() {
            after_tweak[i] = self.hash_tweak(tweak, unit.len());
            let mm = xored(blocks_of(unit)[0], &self.hash_rest(after_tweak[i], &unit[BLOCK..]));
            (uu[i], s[i]) = (mm, xored(mm, &self.l));
        }
        cipher.apply(direction, uu[..count].as_flattened_mut());
        s.iter_mut().zip(&uu[..count]).for_each(|(s, uu)| *s = xored(*s, uu));

        // XCTR counts from 1. Its block 0 falls on M, which is overwritten below.
        xor_keystream(cipher, units.data, units.size, &s, |s, index| {
            xored(s, &u128::from(index).to_le_bytes())
        });

        for (i, (unit, _)) in units.each().enumerate() {
            blocks_of(unit)[0] = xored(uu[i], &self.hash_rest(after_tweak[i], &unit[BLOCK..]));
        }
    }

    /// The start of the hash, which both passes share.
    fn hash_tweak(&self, tweak: &[u8], unit_size: usize) -> Block {
        let partial = u128::from(!unit_size.is_multiple_of(BLOCK));
        let length = 2 * (8 * tweak.len() as u128) + 2 + partial;
        self.absorb_padded(self.hash.absorb([0; BLOCK], &[length.to_le_bytes()]), tweak, 0)
    }

    fn hash_rest(&self, after_tweak: Block, rest: &[u8]) -> Block {
        self.absorb_padded(after_tweak, rest, 1)
    }

    fn absorb_padded(&self, state: Block, bytes: &[u8], marker: u8) -> Block {
        let (blocks, tail) = bytes.as_chunks();
        let state = self.hash.absorb(state, blocks);
        if tail.is_empty() { state } else { self.hash.absorb(state, &[padded(tail, marker)]) }
    }
}
