//! Block ciphers chosen at run time, so that each mode is compiled once for all their cascades.

use std::marker::PhantomData;

use cipher::array::{Array, ArraySize};
use cipher::consts::U1;
use cipher::{
    Block, BlockCipherDecBackend, BlockCipherDecClosure, BlockCipherDecrypt, BlockCipherEncBackend,
    BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, InOut, ParBlocksSizeUser,
};
use sectorlock_modes::{BlockCipher, Direction};

use crate::secret::Protected;

/// A keyed block cipher of any block size.
pub(crate) trait Blocks: Send + Sync {
    /// Transforms whole blocks, each by itself.
    fn apply(&self, direction: Direction, blocks: &mut [u8]);
}

impl<C: BlockCipher> Blocks for Protected<C> {
    fn apply(&self, direction: Direction, blocks: &mut [u8]) {
        let blocks = Block::<C>::slice_as_chunks_mut(blocks).0;
        match direction {
            Direction::Encrypt => self.encrypt_blocks(blocks),
            Direction::Decrypt => self.decrypt_blocks(blocks),
        }
    }
}

/// Ciphers with blocks of `N` bytes, in the order in which they encrypt.
pub(crate) struct Chain<N>(Vec<Box<dyn Blocks>>, PhantomData<fn() -> N>);

impl<N: ArraySize> Chain<N> {
    pub(crate) fn new(ciphers: Vec<Box<dyn Blocks>>) -> Self {
        Self(ciphers, PhantomData)
    }

    fn apply(&self, direction: Direction, blocks: &mut [u8]) {
        let apply = |cipher: &dyn Blocks, blocks: &mut [u8]| cipher.apply(direction, blocks);
        match direction {
            Direction::Encrypt => self.0.iter().for_each(|cipher| apply(&**cipher, blocks)),
            Direction::Decrypt => self.0.iter().rev().for_each(|cipher| apply(&**cipher, blocks)),
        }
    }

    fn apply_one(&self, direction: Direction, mut block: InOut<'_, '_, Array<u8, N>>) {
        *block.get_out() = block.clone_in();
        self.apply(direction, block.get_out());
    }
}

impl<N: ArraySize> BlockSizeUser for Chain<N> {
    type BlockSize = N;
}

impl<N: ArraySize> ParBlocksSizeUser for Chain<N> {
    type ParBlocksSize = U1;
}

impl<N: ArraySize> BlockCipherEncBackend for Chain<N> {
    fn encrypt_block(&self, block: InOut<'_, '_, Block<Self>>) {
        self.apply_one(Direction::Encrypt, block);
    }
}

impl<N: ArraySize> BlockCipherDecBackend for Chain<N> {
    fn decrypt_block(&self, block: InOut<'_, '_, Block<Self>>) {
        self.apply_one(Direction::Decrypt, block);
    }
}

impl<N: ArraySize> BlockCipherEncrypt for Chain<N> {
    fn encrypt_with_backend(&self, f: impl BlockCipherEncClosure<BlockSize = N>) {
        f.call(self);
    }

    fn encrypt_blocks(&self, blocks: &mut [Block<Self>]) {
        self.apply(Direction::Encrypt, Array::slice_as_flattened_mut(blocks));
    }
}

impl<N: ArraySize> BlockCipherDecrypt for Chain<N> {
    fn decrypt_with_backend(&self, f: impl BlockCipherDecClosure<BlockSize = N>) {
        f.call(self);
    }

    fn decrypt_blocks(&self, blocks: &mut [Block<Self>]) {
        self.apply(Direction::Decrypt, Array::slice_as_flattened_mut(blocks));
    }
}
