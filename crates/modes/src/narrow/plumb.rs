use cipher::consts::U16;

use crate::support::batches::{GROUP, Group, Grouping, for_each_group};
use crate::support::chain::{chain, unchain};
use crate::support::{BLOCK, Block, Engine, opaque_debug, whole_blocks, xor};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, Tweak, UnitSizes};

/// CBC with Colin Plumb's IV: a hash of the unit's plaintext from its second block on.
///
/// The scheme names no hash, so the caller gives one. It also receives the tweak, and should be a
/// MAC of both under a key of its own.
///
/// - **Protects** as CBC does, and any change of plaintext changes the whole sector's ciphertext.
/// - **Leaks** whether a sector is the same as before. Decryption is as malleable as CBC's, except
///   that the first block is garbled too.
/// - **Length:** whole blocks, up to 16 MiB.
/// - **Evidence:** a second, literal transcription, and nothing more. No vectors are published.
#[derive(Clone)]
pub struct PlumbCbc<C, H> {
    cipher: C,
    hash: H,
}

opaque_debug!(PlumbCbc<C, H>);

impl<C, H: Fn(&Tweak, &[u8]) -> [u8; 16]> PlumbCbc<C, H> {
    /// Takes a keyed cipher, and the hash that makes an IV from a tweak and the later blocks.
    pub const fn from_cipher(cipher: C, hash: H) -> Self {
        Self { cipher, hash }
    }
}

impl<C, H> SectorCipher for PlumbCbc<C, H>
where
    C: BlockCipher<BlockSize = U16>,
    H: Fn(&Tweak, &[u8]) -> [u8; 16] + Send + Sync,
{
    fn unit_sizes(&self) -> UnitSizes {
        whole_blocks(BLOCK)
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        process(&self.cipher, &self.hash, direction, run)
    }
}

fn process(
    cipher: &dyn Engine,
    hash: &dyn Fn(&Tweak, &[u8]) -> Block,
    direction: Direction,
    run: Run<'_>,
) -> Result<()> {
    for_each_group(run, whole_blocks(BLOCK), Grouping::Widest, &mut |group| {
        let Group { data, unit_size, tweaks } = group;
        // The IV reaches only the first block, so it can be added outside a CBC whose IV is zero.
        let zeros = &mut [[0; BLOCK]; GROUP][..tweaks.len()];
        let add_ivs = |data: &mut [u8]| {
            for (unit, tweak) in data.chunks_exact_mut(unit_size).zip(&*tweaks) {
                let (first, rest) = unit.split_at_mut(BLOCK);
                xor(first, &hash(tweak, rest));
            }
        };
        match direction {
            Direction::Encrypt => {
                add_ivs(data);
                chain::<BLOCK>(cipher, direction, Group { data, unit_size, tweaks: zeros });
            }
            Direction::Decrypt => {
                unchain::<BLOCK>(cipher, direction, Group { data, unit_size, tweaks: zeros });
                add_ivs(data);
            }
        }
    })
}
