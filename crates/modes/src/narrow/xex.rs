use cipher::consts::U16;

use crate::support::batches::{Group, Grouping, for_each_group};
use crate::support::{
    BLOCK, Engine, add_doublings, blocks_of, one_key_constructors, opaque_debug, whole_blocks,
};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

/// Rogaway's XEX: `C[i] = E(P[i] ⊕ Δ) ⊕ Δ`, where `Δ = 2^i · E(tweak)`, all under one key.
///
/// Blocks count from 1, as the proof requires, and field elements are in XTS's byte order.
///
/// - **Protects** as XTS does: each block is encrypted for its own position.
/// - **Leaks** which 16-byte blocks changed between two sights of the disk. A block can be garbled,
///   or put back to an older value, on its own.
/// - **Length:** whole blocks, up to 16 MiB.
/// - **Evidence:** it equals the `xts-mode` crate's XTS under equal keys, one block later.
#[derive(Clone)]
pub struct Xex<C>(C);

one_key_constructors!(Xex);
opaque_debug!(Xex<C>);

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Xex<C> {
    fn unit_sizes(&self) -> UnitSizes {
        whole_blocks(BLOCK)
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        process(&self.0, direction, run)
    }
}

fn process(cipher: &dyn Engine, direction: Direction, run: Run<'_>) -> Result<()> {
    for_each_group(run, whole_blocks(BLOCK), Grouping::Cached, &mut |group| {
        let Group { data, unit_size, tweaks } = group;
        cipher.apply(Direction::Encrypt, tweaks.as_flattened_mut());
        let add_deltas = |data: &mut [u8]| {
            for (unit, encrypted_tweak) in data.chunks_exact_mut(unit_size).zip(&*tweaks) {
                add_doublings(blocks_of(unit), *encrypted_tweak);
            }
        };
        add_deltas(data);
        cipher.apply(direction, data);
        add_deltas(data);
    })
}
