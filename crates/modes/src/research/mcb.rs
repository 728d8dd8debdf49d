use cipher::KeyInit;
use cipher::consts::U16;
use zeroize::Zeroizing;

use super::{SECTOR_BLOCKS, SIZES, secret_table};
use crate::support::batches::{Group, Grouping, for_each_group};
use crate::support::{Block, Engine, blocks_of, keyed_equally, opaque_debug, xor, xored};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

type Masks = [Block; 2 * SECTOR_BLOCKS];

/// El-Fotouh and Diepold's Masked CodeBook, as we read the outline in Alam's thesis (2.3.3).
///
/// With `T = E(TKey, tweak)` and `Mask[n] = E(MKey, n)` for big-endian `n` from 0 to 63, block `n`
/// becomes `E(EKey, P ⊕ Mask[n] ⊕ T) ⊕ Mask[32 + n] ⊕ T`.
///
/// - **Protects** each block for its position, by its authors' argument. There is no proof, and
///   two sectors' masks differ by the same value in every block.
/// - **Leaks** at least what XTS leaks.
/// - **Length:** 512 bytes.
/// - **Evidence:** a second, literal transcription of that reading, and nothing more.
#[derive(Clone)]
pub struct Mcb<C> {
    masks: Zeroizing<Masks>,
    tweak: C,
    data: C,
}

opaque_debug!(Mcb<C>);

impl<C: BlockCipher<BlockSize = U16> + KeyInit> Mcb<C> {
    /// Takes `MKey`, `TKey` and `EKey`, all of one length.
    ///
    /// # Errors
    /// If the cipher takes no key of a third of that length.
    pub fn new(key: &[u8]) -> Result<Self> {
        let [masks, tweak, data]: [C; 3] = keyed_equally(key)?;
        Ok(Self { masks: secret_table(&masks), tweak, data })
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Mcb<C> {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        for_each_group(run, SIZES, Grouping::Cached, &mut |group| {
            self.tweak.apply(Direction::Encrypt, group.tweaks.as_flattened_mut());
            process(&self.data, &self.masks, direction, group);
        })
    }
}

fn process(cipher: &dyn Engine, masks: &Masks, direction: Direction, group: Group<'_>) {
    let whiten = |data: &mut [u8], masks: &[Block]| {
        for (sector, t) in blocks_of(data).chunks_exact_mut(SECTOR_BLOCKS).zip(&*group.tweaks) {
            sector.iter_mut().zip(masks).for_each(|(block, mask)| xor(block, &xored(*t, mask)));
        }
    };
    let (plain_side, cipher_side) = masks.split_at(SECTOR_BLOCKS);
    let (before, after) = match direction {
        Direction::Encrypt => (plain_side, cipher_side),
        Direction::Decrypt => (cipher_side, plain_side),
    };
    whiten(group.data, before);
    cipher.apply(direction, group.data);
    whiten(group.data, after);
}
