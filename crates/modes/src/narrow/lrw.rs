use cipher::KeyInit;
use cipher::consts::U16;
use zeroize::Zeroizing;

use crate::support::batches::{Grouping, for_each_group};
use crate::support::masks::with_masks;
use crate::support::polyval::Polyval;
use crate::support::{BLOCK, Block, Engine, keyed, opaque_debug, whole_blocks, xor_long, xored};
use crate::{BlockCipher, Direction, Error, Result, Run, SectorCipher, UnitSizes};

/// How [`Lrw`] reads a block as a polynomial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BitOrder {
    /// The last byte's lowest bit is x^0, as in Linux and TrueCrypt.
    Linux,
    /// The first byte's highest bit is x^0, as in GCM, LibTomCrypt and FreeOTFE.
    Gcm,
}

/// Liskov, Rivest and Wagner's mode: `C = E(P ⊕ T) ⊕ T`, where `T = tweak key ⊗ block index`.
///
/// A unit's tweak is the **big-endian** index of its first block, and the index wraps at 2^128.
/// [`iv::Benbi`](crate::iv::Benbi) makes such tweaks from sector numbers. The index counts as
/// public: timing may depend on it, though never on a key or the data.
///
/// - **Protects** as XTS does, provided that no two blocks share an index.
/// - **Leaks** what XTS leaks, and its tweak key if that is ever stored on the disk, as hibernation
///   may do. For this reason IEEE 1619 dropped it.
/// - **Length:** whole blocks, up to 16 MiB.
/// - **Evidence:** Linux's vectors for four ciphers, LibTomCrypt's, and a literal transcription.
#[derive(Clone)]
pub struct Lrw<C> {
    cipher: C,
    masks: Masks,
}

opaque_debug!(Lrw<C>);

impl<C> Lrw<C> {
    /// Takes the cipher's key followed by the 16-byte tweak key.
    ///
    /// # Errors
    /// If the cipher takes no key of the length that leaves.
    pub fn new(key: &[u8], order: BitOrder) -> Result<Self>
    where
        C: KeyInit,
    {
        let (cipher_key, tweak_key) =
            key.split_last_chunk().ok_or(Error::KeyLength { length: key.len() })?;
        Ok(Self::from_cipher(keyed(cipher_key, key)?, tweak_key, order))
    }

    /// Takes a cipher that is already keyed.
    pub fn from_cipher(cipher: C, tweak_key: &[u8; 16], order: BitOrder) -> Self {
        Self { cipher, masks: Masks::new(tweak_key, order) }
    }
}

impl<C: BlockCipher<BlockSize = U16>> SectorCipher for Lrw<C> {
    fn unit_sizes(&self) -> UnitSizes {
        whole_blocks(BLOCK)
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> Result<()> {
        process(&self.cipher, &self.masks, direction, run)
    }
}

fn process(cipher: &dyn Engine, masks: &Masks, direction: Direction, run: Run<'_>) -> Result<()> {
    for_each_group(run, whole_blocks(BLOCK), Grouping::Widest, &mut |group| {
        let fill = |unit: usize, block: usize, out: &mut [Block]| {
            masks.fill(u128::from_be_bytes(group.tweaks[unit]).wrapping_add(block as u128), out);
        };
        with_masks(group.data, group.unit_size, fill, |blocks, t| {
            xor_long(blocks, t);
            cipher.apply(direction, blocks);
            xor_long(blocks, t);
        });
    })
}

/// The product is linear in the index, so one multiplication serves this many aligned indexes.
const SPAN: usize = 128;

#[derive(Clone)]
struct Masks {
    order: BitOrder,
    key: Polyval,
    first: Zeroizing<[Block; SPAN]>,
}

impl Masks {
    fn new(key: &Block, order: BitOrder) -> Self {
        let key = Polyval::for_ghash(order.swap_with_gcm(u128::from_be_bytes(*key)).to_be_bytes());
        let mut masks = Self { order, key, first: Zeroizing::new([[0; BLOCK]; SPAN]) };
        for index in 0..SPAN {
            masks.first[index] = masks.multiply(index as u128);
        }
        masks
    }

    fn multiply(&self, index: u128) -> Block {
        let product = self.key.absorb([0; BLOCK], &[self.order.swap_with_gcm(index).to_le_bytes()]);
        self.order.swap_with_gcm(u128::from_le_bytes(product)).to_be_bytes()
    }

    fn fill(&self, mut index: u128, mut out: &mut [Block]) {
        while !out.is_empty() {
            let low = index as usize % SPAN;
            let high_product = self.multiply(index - low as u128);
            let (span, rest) = out.split_at_mut(out.len().min(SPAN - low));
            for (mask, low_product) in span.iter_mut().zip(&self.first[low..]) {
                *mask = xored(high_product, low_product);
            }
            (index, out) = (index.wrapping_add(span.len() as u128), rest);
        }
    }
}

impl BitOrder {
    /// Takes a block, read big-endian, from this order to GCM's or back.
    fn swap_with_gcm(self, element: u128) -> u128 {
        match self {
            Self::Linux => element.reverse_bits(),
            Self::Gcm => element,
        }
    }
}
