use cipher::consts::U16;

use crate::support::batches::{GROUP, Grouping, for_each_group};
use crate::support::chain::{by_column, with_previous};
use crate::support::{BLOCK, Engine, one_key_constructors, opaque_debug, whole_blocks, xor_long};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

/// Full-block cipher feedback (NIST SP 800-38A) within each unit: `C[i] = P[i] ⊕ E(C[i-1])`.
///
/// The tweak is the IV; [`iv`](crate::iv) has schemes for making it.
///
/// - **Protects** the contents of a disk that is seen once.
/// - **Leaks** the XOR of old and new plaintext in the first changed block of a rewritten sector.
///   Flipping a ciphertext bit flips that plaintext bit and garbles the next block, if there is one.
/// - **Length:** whole blocks, up to 16 MiB.
/// - **Evidence:** the example in SP 800-38A, F.3.13, and a literal transcription.
#[derive(Clone)]
pub struct Cfb<C>(C);

one_key_constructors!(Cfb);
opaque_debug!(Cfb<C>);

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Cfb<C> {
    fn unit_sizes(&self) -> UnitSizes {
        whole_blocks(BLOCK)
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        process(&self.0, direction, run)
    }
}

fn process(cipher: &dyn Engine, direction: Direction, run: Run<'_>) -> Result<()> {
    let mut keystream = [0; GROUP * BLOCK];
    for_each_group(run, whole_blocks(BLOCK), Grouping::Widest, &mut |group| match direction {
        Direction::Encrypt => by_column::<BLOCK>(group, |column, feedback| {
            let keystream = &mut keystream[..feedback.len()];
            keystream.copy_from_slice(feedback);
            cipher.apply(Direction::Encrypt, keystream);
            xor_long(column, keystream);
        }),
        Direction::Decrypt => with_previous::<BLOCK>(group, |blocks, feedback| {
            cipher.apply(Direction::Encrypt, feedback);
            xor_long(blocks, feedback);
        }),
    })
}
