use cipher::KeyInit;
use cipher::consts::U16;
use zeroize::Zeroizing;

use super::{AnyTweak, Units, padded};
use crate::support::batches::{GROUP, Grouping, for_each_group};
use crate::support::masks::xor_keystream;
use crate::support::polyval::Polyval;
use crate::support::{
    BLOCK, Block, Engine, blocks_of, keyed, opaque_debug, vectorised, whole_blocks, xor,
};
use crate::{BlockCipher, Direction, Error, Result, Run, SectorCipher, UnitSizes};

const SIZES: UnitSizes = whole_blocks(BLOCK);
const ZERO: Block = [0; BLOCK];

/// The Extended Codebook mode of McGrew and Fluhrer, in its second version, of 2007.
///
/// **Later work attacks both versions.** It is here for comparison: use HCTR2.
///
/// - **Protects** the contents of a disk that is only read. It is not the strong wide-block cipher
///   that it was meant to be, against someone who can choose ciphertexts.
/// - **Leaks** which sectors changed, or returned to an earlier value.
/// - **Length:** whole blocks, up to 16 MiB. The definition also pads partial blocks, which is
///   known to be insecure.
/// - **Evidence:** the output of one other implementation, for AES-128, and a literal transcription.
#[derive(Clone)]
pub struct Xcb<C> {
    /// Under `Ke`, `Kd` and `Kc`.
    ciphers: [C; 3],
    hash: Ghash,
}

opaque_debug!(Xcb<C>);

impl<C: BlockCipher<BlockSize = U16>> Xcb<C> {
    /// Takes the block cipher's key, from which the others are derived.
    ///
    /// # Errors
    /// If the cipher takes no key of that length, or it is over 32 bytes.
    pub fn new(key: &[u8]) -> Result<Self>
    where
        C: KeyInit,
    {
        let mut derived: Zeroizing<[Block; 7]> =
            Zeroizing::new(core::array::from_fn(|i| (i as u128).to_be_bytes()));
        keyed::<C>(key, key)?.apply(Direction::Encrypt, derived.as_flattened_mut());
        let subkey = |first: usize| {
            let part = derived[first..first + 2].as_flattened().get(..key.len());
            keyed(part.ok_or(Error::KeyLength { length: key.len() })?, key)
        };
        let hash = Ghash(Polyval::for_ghash(derived[0]));
        Ok(Self { ciphers: [subkey(1)?, subkey(3)?, subkey(5)?], hash })
    }

    fn process_units(&self, direction: Direction, units: Units<'_>) {
        let [ke, kd, kc] = &self.ciphers;
        process([ke, kd, kc], &self.hash, direction, units);
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Xcb<C> {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        for_each_group(run, SIZES, Grouping::Cached, &mut |group| {
            self.process_units(direction, group.into());
        })
    }
}

impl<C> super::sealed::Sealed for Xcb<C> {}

impl<C: BlockCipher<BlockSize = U16>> AnyTweak for Xcb<C> {
    fn process_unit(&self, direction: Direction, unit: &mut [u8], tweak: &[u8]) -> Result<()> {
        SIZES.check(unit.len())?;
        self.process_units(direction, Units::one(unit, tweak));
        Ok(())
    }
}

type Hash = fn(&Ghash, &[u8], &[Block]) -> Block;

/// The names are those of encryption, `B‖A` to `E‖G`. Decryption swaps the keys and the hashes.
fn process(
    [ke, kd, kc]: [&dyn Engine; 3],
    hash: &Ghash,
    direction: Direction,
    mut units: Units<'_>,
) {
    let (entry, first_hash, second_hash, exit): (_, Hash, Hash, _) = match direction {
        Direction::Encrypt => (ke, Ghash::h1, Ghash::h2, kd),
        Direction::Decrypt => (kd, Ghash::h2, Ghash::h1, ke),
    };
    let last = units.size / BLOCK - 1;
    let d = &mut [ZERO; GROUP][..units.count()];

    // D = e(Ke, A) ⊕ h1(Z, B)
    d.iter_mut().zip(units.each()).for_each(|(d, (unit, _))| *d = blocks_of(unit)[last]);
    entry.apply(Direction::Encrypt, d.as_flattened_mut());
    for (d, (unit, z)) in d.iter_mut().zip(units.each()) {
        xor(d, &first_hash(hash, z, &blocks_of(unit)[..last]));
    }

    // E = B ⊕ c(Kc, D), with GCM's 32-bit counter. What falls on A is overwritten below.
    xor_keystream(kc, units.data, units.size, d, |d, index| {
        let d = u128::from_be_bytes(d);
        (d >> 32 << 32 | u128::from((d as u32).wrapping_add(index))).to_be_bytes()
    });

    // G = d(Kd, D ⊕ h2(Z, E))
    for (d, (unit, z)) in d.iter_mut().zip(units.each()) {
        xor(d, &second_hash(hash, z, &blocks_of(unit)[..last]));
    }
    exit.apply(Direction::Decrypt, d.as_flattened_mut());
    d.iter().zip(units.each()).for_each(|(g, (unit, _))| blocks_of(unit)[last] = *g);
}

#[derive(Clone)]
struct Ghash(Polyval);

impl Ghash {
    /// GHASH of `0^128 ‖ Z` and `B ‖ 0^128`. The leading zeros count only towards the length.
    fn h1(&self, z: &[u8], b: &[Block]) -> Block {
        let ending = [ZERO, lengths(z, b.len() + 1)];
        reversed(self.absorb(self.absorb(self.absorb_tweak(z), b), &ending))
    }

    /// GHASH of `Z ‖ 0^128` and `E ‖ L`, where `L` holds the lengths of `Z ‖ 0^128` and `E`.
    fn h2(&self, z: &[u8], e: &[Block]) -> Block {
        let ending = [lengths(z, e.len()), lengths(z, e.len() + 1)];
        let state = self.absorb(self.absorb_tweak(z), &[ZERO]);
        reversed(self.absorb(self.absorb(state, e), &ending))
    }

    fn absorb_tweak(&self, z: &[u8]) -> Block {
        let (blocks, tail) = z.as_chunks();
        let state = self.absorb(ZERO, blocks);
        if tail.is_empty() { state } else { self.absorb(state, &[padded(tail, 0)]) }
    }

    fn absorb(&self, state: Block, blocks: &[Block]) -> Block {
        let mut buffer = [ZERO; 32];
        blocks.chunks(buffer.len()).fold(state, |state, blocks| {
            vectorised(
                #[inline(always)]
                || {
                    for (slot, block) in buffer.iter_mut().zip(blocks) {
                        *slot = reversed(*block);
                    }
                },
            );
            self.0.absorb(state, &buffer[..blocks.len()])
        })
    }
}

#[inline(always)]
fn reversed(mut block: Block) -> Block {
    block.reverse();
    block
}

/// The lengths in bits of `z` with one block more, and of so many blocks.
fn lengths(z: &[u8], blocks: usize) -> Block {
    (((z.len() as u128 + 16) * 8) << 64 | (blocks as u128 * 128)).to_be_bytes()
}
