//! What the kernel asks of a CPU.

use crate::xts::{BLOCK, Block};

/// Operations on a vector of one or more blocks, its lanes.
///
/// A value of the implementing type is proof that the CPU has the instructions, so the methods are
/// safe. They are all inlined into one function that enables those instructions.
pub(super) trait Simd: Copy {
    type Vector: Copy;

    const LANES: usize;
    const BYTES: usize = Self::LANES * BLOCK;

    /// Whether a round begins with its key, as on Arm, or ends with it, as on x86.
    const KEY_FIRST: bool;

    /// Reads the first [`BYTES`](Self::BYTES) bytes.
    fn load(self, bytes: &[u8]) -> Self::Vector;

    /// Writes the first [`BYTES`](Self::BYTES) bytes.
    fn store(self, vector: Self::Vector, bytes: &mut [u8]);

    /// The same block in every lane.
    fn splat(self, block: &Block) -> Self::Vector;

    fn last_lane(self, vector: Self::Vector) -> Block;

    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// An AES round with its MixColumns.
    fn round<const DECRYPT: bool>(self, state: Self::Vector, key: Self::Vector) -> Self::Vector;

    /// An AES round without MixColumns.
    fn last_round<const DECRYPT: bool>(
        self,
        state: Self::Vector,
        key: Self::Vector,
    ) -> Self::Vector;

    /// Multiplies lane `i` by x^(`power` + `i`), which is x^7 at most.
    fn times_rising_powers(self, masks: Self::Vector, power: usize) -> Self::Vector;

    /// Multiplies every lane by x^8, which is cheap because it moves whole bytes.
    fn times_x8(self, masks: Self::Vector) -> Self::Vector;

    /// Multiplies a mask by x, in the integer registers.
    #[inline(always)]
    fn double(self, mask: u128) -> u128 {
        crate::doubling::double(mask)
    }
}

/// Two registers used as one wide one. CPUs with 128-bit AES run the kernel this way, so any
/// machine exercises the logic for several lanes.
#[derive(Clone, Copy)]
pub(super) struct Paired<S>(pub(super) S);

impl<S: Simd> Simd for Paired<S> {
    type Vector = [S::Vector; 2];

    const LANES: usize = 2 * S::LANES;
    const KEY_FIRST: bool = S::KEY_FIRST;

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> Self::Vector {
        [self.0.load(bytes), self.0.load(&bytes[S::BYTES..])]
    }

    #[inline(always)]
    fn store(self, [low, high]: Self::Vector, bytes: &mut [u8]) {
        self.0.store(low, bytes);
        self.0.store(high, &mut bytes[S::BYTES..]);
    }

    #[inline(always)]
    fn splat(self, block: &Block) -> Self::Vector {
        [self.0.splat(block); 2]
    }

    #[inline(always)]
    fn last_lane(self, [_, high]: Self::Vector) -> Block {
        self.0.last_lane(high)
    }

    #[inline(always)]
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        [self.0.xor(a[0], b[0]), self.0.xor(a[1], b[1])]
    }

    #[inline(always)]
    fn round<const DECRYPT: bool>(self, state: Self::Vector, key: Self::Vector) -> Self::Vector {
        [self.0.round::<DECRYPT>(state[0], key[0]), self.0.round::<DECRYPT>(state[1], key[1])]
    }

    #[inline(always)]
    fn last_round<const DECRYPT: bool>(
        self,
        state: Self::Vector,
        key: Self::Vector,
    ) -> Self::Vector {
        [
            self.0.last_round::<DECRYPT>(state[0], key[0]),
            self.0.last_round::<DECRYPT>(state[1], key[1]),
        ]
    }

    #[inline(always)]
    fn times_rising_powers(self, [low, high]: Self::Vector, power: usize) -> Self::Vector {
        [self.0.times_rising_powers(low, power), self.0.times_rising_powers(high, power + S::LANES)]
    }

    #[inline(always)]
    fn times_x8(self, [low, high]: Self::Vector) -> Self::Vector {
        [self.0.times_x8(low), self.0.times_x8(high)]
    }

    #[inline(always)]
    fn double(self, mask: u128) -> u128 {
        self.0.double(mask)
    }
}
