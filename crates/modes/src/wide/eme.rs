use cipher::KeyInit;
use cipher::consts::U16;
use zeroize::Zeroizing;

use crate::doubling::double;
use crate::support::batches::{GROUP, Group, Grouping, for_each_group};
use crate::support::{
    BLOCK, Block, Engine, add_doublings, blocks_of, keyed, opaque_debug, xor_long, xored,
};
use crate::{BlockCipher, Direction, Result, Run, SectorCipher, UnitSizes};

/// The most blocks that one mask `M` may cover: as many as a block has bits.
pub(super) const MIX_BLOCKS: usize = 128;

const SIZES: UnitSizes = UnitSizes::new(BLOCK, MIX_BLOCKS * BLOCK).multiples_of(BLOCK);

/// ECB-Mix-ECB (Halevi and Rogaway, "A Parallelizable Enciphering Mode", 2003).
///
/// It follows the byte order of the IEEE P1619 draft, whose EME-32 is this on 512-byte sectors.
///
/// - **Protects** each unit as one block, with a proof.
/// - **Leaks** which sectors changed, or returned to an earlier value.
/// - **Length:** 1 to 128 whole blocks (2048 bytes). [`Eme2`](super::Eme2) takes more.
/// - **Evidence:** the draft's vectors, and a literal transcription.
#[derive(Clone)]
pub struct Eme<C> {
    cipher: C,
    layers: EcbLayers,
}

opaque_debug!(Eme<C>);

impl<C: BlockCipher<BlockSize = U16>> Eme<C> {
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
        let l = double(u128::from_le_bytes(cipher.encrypted([0; BLOCK])));
        Self { cipher, layers: EcbLayers::new(l) }
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Eme<C> {
    fn unit_sizes(&self) -> UnitSizes {
        SIZES
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        process(&self.cipher, &self.layers, direction, run)
    }
}

/// Decryption is the same steps with the cipher inverted.
fn process(
    cipher: &dyn Engine,
    layers: &EcbLayers,
    direction: Direction,
    run: Run<'_>,
) -> Result<()> {
    for_each_group(run, SIZES, Grouping::Cached, &mut |Group { data, unit_size, tweaks }| {
        layers.first(cipher, direction, data, unit_size);

        // MP = ΣPPP[i] ⊕ T, and MC = E(MP)
        let mut mp = [[0; BLOCK]; GROUP];
        for (i, unit) in data.chunks_exact_mut(unit_size).enumerate() {
            mp[i] = xored(sum(blocks_of(unit)), &tweaks[i]);
        }
        let mut mc = mp;
        cipher.apply(direction, mc[..tweaks.len()].as_flattened_mut());

        // CCC[i] = PPP[i] ⊕ 2^(i-1)·(MP ⊕ MC), and CCC[1] = MC ⊕ ΣCCC[2..] ⊕ T
        for (i, unit) in data.chunks_exact_mut(unit_size).map(blocks_of).enumerate() {
            add_doublings(&mut unit[1..], xored(mp[i], &mc[i]));
            unit[0] = xored(xored(mc[i], &sum(&unit[1..])), &tweaks[i]);
        }

        layers.second(cipher, direction, data, unit_size);
    })
}

pub(super) fn sum(blocks: &[Block]) -> Block {
    blocks.iter().fold([0; BLOCK], xored)
}

/// The two ECB passes of EME and EME2, which leave a partial block alone.
#[derive(Clone)]
pub(super) struct EcbLayers {
    /// `2^i·L`, for the blocks of a 4096-byte sector.
    masks: Zeroizing<[Block; 256]>,
}

impl EcbLayers {
    pub(super) fn new(l: u128) -> Self {
        let mut masks = Zeroizing::new([[0; BLOCK]; 256]);
        masks[0] = l.to_le_bytes();
        add_doublings(&mut masks[1..], l.to_le_bytes());
        Self { masks }
    }

    /// `PPP[i] = E(P[i] ⊕ 2^(i-1)·L)`
    pub(super) fn first(
        &self,
        cipher: &dyn Engine,
        direction: Direction,
        data: &mut [u8],
        size: usize,
    ) {
        self.add_masks(data, size);
        ecb(cipher, direction, data, size);
    }

    /// `C[i] = E(CCC[i]) ⊕ 2^(i-1)·L`
    pub(super) fn second(
        &self,
        cipher: &dyn Engine,
        direction: Direction,
        data: &mut [u8],
        size: usize,
    ) {
        ecb(cipher, direction, data, size);
        self.add_masks(data, size);
    }

    fn add_masks(&self, data: &mut [u8], unit_size: usize) {
        for unit in data.chunks_exact_mut(unit_size).map(blocks_of) {
            let (known, further) = unit.split_at_mut(unit.len().min(self.masks.len()));
            xor_long(known.as_flattened_mut(), self.masks.as_flattened());
            add_doublings(further, self.masks[self.masks.len() - 1]);
        }
    }
}

fn ecb(cipher: &dyn Engine, direction: Direction, data: &mut [u8], unit_size: usize) {
    let aligned = if unit_size.is_multiple_of(BLOCK) { data.len() } else { unit_size };
    data.chunks_mut(aligned).for_each(|blocks| cipher.apply(direction, blocks));
}
