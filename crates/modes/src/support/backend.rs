//! The `cipher` crate's backend traits, for a block cipher that is a function on slices.

use cipher::consts::U64;
use cipher::{
    Block, BlockCipherDecBackend, BlockCipherEncBackend, BlockSizeUser, InOut, InOutBuf, ParBlocks,
    ParBlocksSizeUser,
};

pub(crate) struct SliceBackend<'a, C: BlockSizeUser> {
    pub(crate) cipher: &'a C,
    pub(crate) apply: fn(&C, &mut [Block<C>]),
}

impl<C: BlockSizeUser> SliceBackend<'_, C> {
    fn one(&self, mut block: InOut<'_, '_, Block<C>>) {
        *block.get_out() = block.clone_in();
        (self.apply)(self.cipher, core::slice::from_mut(block.get_out()));
    }

    fn many(&self, mut blocks: InOutBuf<'_, '_, Block<C>>) {
        for mut block in blocks.reborrow() {
            *block.get_out() = block.clone_in();
        }
        (self.apply)(self.cipher, blocks.get_out());
    }
}

impl<C: BlockSizeUser> BlockSizeUser for SliceBackend<'_, C> {
    type BlockSize = C::BlockSize;
}

impl<C: BlockSizeUser> ParBlocksSizeUser for SliceBackend<'_, C> {
    type ParBlocksSize = U64;
}

macro_rules! forward {
    ($backend:ident: $one:ident, $batch:ident, $tail:ident) => {
        impl<C: BlockSizeUser> $backend for SliceBackend<'_, C> {
            fn $one(&self, block: InOut<'_, '_, Block<Self>>) {
                self.one(block);
            }

            fn $batch(&self, blocks: InOut<'_, '_, ParBlocks<Self>>) {
                self.many(blocks.into_buf());
            }

            fn $tail(&self, blocks: InOutBuf<'_, '_, Block<Self>>) {
                self.many(blocks);
            }
        }
    };
}

forward!(BlockCipherEncBackend: encrypt_block, encrypt_par_blocks, encrypt_tail_blocks);
forward!(BlockCipherDecBackend: decrypt_block, decrypt_par_blocks, decrypt_tail_blocks);
