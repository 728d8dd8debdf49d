//! The `cipher` crate's traits, for a type whose `encrypt_slice` and `decrypt_slice` do the work.
//!
//! Those two are not generic, so they are compiled here, with this crate's optimisation.

use core::fmt;

use cipher::consts::{U16, U32};
use cipher::{
    AlgorithmName, Array, Block, BlockCipherDecBackend, BlockCipherDecClosure, BlockCipherDecrypt,
    BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, InOut,
    InOutBuf, ParBlocks, ParBlocksSizeUser,
};
use zeroize::ZeroizeOnDrop;

use crate::{Serpent, Twofish};

macro_rules! one_direction {
    ($cipher:ident::$work:ident, $user:ident::$with:ident($closure:ident),
     $backend:ident::{$one:ident, $batch:ident, $tail:ident}) => {
        impl $user for $cipher {
            #[inline]
            fn $with(&self, closure: impl $closure<BlockSize = U16>) {
                closure.call(self);
            }
        }

        impl $backend for $cipher {
            fn $one(&self, block: InOut<'_, '_, Block<Self>>) {
                self.$work(core::slice::from_mut(&mut block.into_out_with_copied_in().0));
            }

            fn $batch(&self, blocks: InOut<'_, '_, ParBlocks<Self>>) {
                self.$tail(blocks.into_buf());
            }

            fn $tail(&self, blocks: InOutBuf<'_, '_, Block<Self>>) {
                self.$work(Array::cast_slice_to_core_mut(blocks.into_out_with_copied_in()));
            }
        }
    };
}

macro_rules! block_cipher {
    ($cipher:ident) => {
        impl BlockSizeUser for $cipher {
            type BlockSize = U16;
        }

        /// A sector of 512 bytes, which also fills Serpent's widest kernel.
        impl ParBlocksSizeUser for $cipher {
            type ParBlocksSize = U32;
        }

        one_direction!(
            $cipher::encrypt_slice,
            BlockCipherEncrypt::encrypt_with_backend(BlockCipherEncClosure),
            BlockCipherEncBackend::{encrypt_block, encrypt_par_blocks, encrypt_tail_blocks}
        );
        one_direction!(
            $cipher::decrypt_slice,
            BlockCipherDecrypt::decrypt_with_backend(BlockCipherDecClosure),
            BlockCipherDecBackend::{decrypt_block, decrypt_par_blocks, decrypt_tail_blocks}
        );

        impl ZeroizeOnDrop for $cipher {}

        impl AlgorithmName for $cipher {
            fn write_alg_name(f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($cipher))
            }
        }

        impl fmt::Debug for $cipher {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($cipher)).finish_non_exhaustive()
            }
        }
    };
}

block_cipher!(Serpent);
block_cipher!(Twofish);
