use cipher::typenum::Unsigned;

use crate::support::batches::{Grouping, for_each_group};
use crate::support::chain::{chain, unchain};
use crate::support::{Engine, one_key_constructors, opaque_debug, whole_blocks};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

/// Cipher block chaining (NIST SP 800-38A) within each unit: `C[i] = E(P[i] ⊕ C[i-1])`.
///
/// The tweak is the IV, so a counter gives dm-crypt's `cbc-plain64`; [`iv`](crate::iv) has the other
/// schemes. The cipher's blocks are 16 bytes, or 8, and then the IV is the tweak's first half.
///
/// - **Protects** the contents of a disk that is seen once, if the IVs are unpredictable.
/// - **Leaks** how long a rewritten sector's unchanged start is. Predictable IVs let a planted
///   file be recognised. Flipping a ciphertext bit garbles its block and flips that bit in the next.
/// - **Length:** whole blocks, up to 16 MiB.
/// - **Evidence:** Linux's ESSIV vectors, and sectors of BitLocker volumes.
#[derive(Clone)]
pub struct Cbc<C>(C);

one_key_constructors!(Cbc);
opaque_debug!(Cbc<C>);

impl<C: BlockCipher> SectorCipher for Cbc<C> {
    fn unit_sizes(&self) -> UnitSizes {
        whole_blocks(C::block_size())
    }

    fn tweak_size(&self) -> usize {
        C::block_size()
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        const { assert!(matches!(C::BlockSize::USIZE, 8 | 16), "CBC takes 8- or 16-byte blocks") }
        process(&self.0, C::block_size(), direction, run)
    }
}

fn process(cipher: &dyn Engine, block: usize, direction: Direction, run: Run<'_>) -> Result<()> {
    for_each_group(
        run,
        whole_blocks(block),
        Grouping::Widest,
        &mut |group| match (direction, block) {
            (Direction::Encrypt, 8) => chain::<8>(cipher, direction, group),
            (Direction::Encrypt, _) => chain::<16>(cipher, direction, group),
            (Direction::Decrypt, 8) => unchain::<8>(cipher, direction, group),
            (Direction::Decrypt, _) => unchain::<16>(cipher, direction, group),
        },
    )
}
