//! What the kernel asks of a CPU.

use crate::xts::{BLOCK, Block};

/// Operations on a vector of one or more blocks, its lanes.
///
/// A value of the implementing type is proof that the CPU has the instructions, so the methods are
/// safe. They are all inlined into one function that enables those instructions.
pub(super) trait Simd: Copy {
    type Vector: Copy;
    type OneLane: OneLane;

    const LANES: usize;
    const BYTES: usize = Self::LANES * BLOCK;

    /// Whether a round begins with its key, as on Arm, or ends with it, as on x86.
    const KEY_FIRST: bool;

    /// Whether the masks of a run are computed in vector registers, and not in integer ones.
    const MASKS_IN_VECTORS: bool = false;

    /// The same CPU's operations on a single block.
    fn one_lane(self) -> Self::OneLane;

    /// Reads the first [`BYTES`](Self::BYTES) bytes.
    fn load(self, bytes: &[u8]) -> Self::Vector;

    /// Writes the first [`BYTES`](Self::BYTES) bytes.
    fn store(self, vector: Self::Vector, bytes: &mut [u8]);

    /// Asks for `address` to be cached, if this width gains from that. It need not be valid.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    /// The same block in every lane.
    fn splat(self, block: &Block) -> Self::Vector;

    fn first_lane(self, vector: Self::Vector) -> Block;

    fn last_lane(self, vector: Self::Vector) -> Block;

    fn with_last_lane(self, vector: Self::Vector, block: &Block) -> Self::Vector;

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

    /// Multiplies every lane by x^(8 × `bytes`), for 1 to 4 bytes. Moving whole bytes is cheap.
    fn shift_bytes(self, masks: Self::Vector, bytes: usize) -> Self::Vector;

    /// Multiplies a mask by x, in the integer registers.
    #[inline(always)]
    fn double(self, mask: u128) -> u128 {
        crate::doubling::double(mask)
    }
}

/// Operations on a vector of one block.
pub(super) trait OneLane: Simd {
    /// Each byte of the result is the byte of `vector` that `indices` names, or zero for 0x80.
    fn shuffle(self, vector: Self::Vector, indices: Self::Vector) -> Self::Vector;
}

/// Two registers used as one wide one. CPUs with 128-bit AES run the kernel this way, so any
/// machine exercises the logic for several lanes.
#[derive(Clone, Copy)]
pub(super) struct Paired<S>(pub(super) S);

impl<S: Simd> Simd for Paired<S> {
    type Vector = [S::Vector; 2];
    type OneLane = S::OneLane;

    const LANES: usize = 2 * S::LANES;
    const KEY_FIRST: bool = S::KEY_FIRST;

    #[inline(always)]
    fn one_lane(self) -> S::OneLane {
        self.0.one_lane()
    }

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
    fn first_lane(self, [low, _]: Self::Vector) -> Block {
        self.0.first_lane(low)
    }

    #[inline(always)]
    fn last_lane(self, [_, high]: Self::Vector) -> Block {
        self.0.last_lane(high)
    }

    #[inline(always)]
    fn with_last_lane(self, [low, high]: Self::Vector, block: &Block) -> Self::Vector {
        [low, self.0.with_last_lane(high, block)]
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
    fn shift_bytes(self, [low, high]: Self::Vector, bytes: usize) -> Self::Vector {
        [self.0.shift_bytes(low, bytes), self.0.shift_bytes(high, bytes)]
    }

    #[inline(always)]
    fn double(self, mask: u128) -> u128 {
        self.0.double(mask)
    }
}
