//! The [`cipher::tweak`] traits, under which a block is a data unit of its own.

use cipher::consts::U16;
use cipher::tweak::{
    Tweak, TweakBlockCipherDecBackend, TweakBlockCipherDecClosure, TweakBlockCipherDecrypt,
    TweakBlockCipherEncBackend, TweakBlockCipherEncClosure, TweakBlockCipherEncrypt, TweakSizeUser,
};
use cipher::{Block, BlockSizeUser, InOut};

#[cfg(feature = "lrw")]
use crate::narrow::Lrw;
use crate::narrow::Xex;
use crate::support::BLOCK;
use crate::xts::{Xts, XtsAes};
use crate::{BlockCipher, SectorCipher, Tweaks};

const ALWAYS_FITS: &str = "these modes take one block with one tweak";

struct Backend<'a>(&'a dyn SectorCipher);

impl BlockSizeUser for Backend<'_> {
    type BlockSize = U16;
}

impl TweakSizeUser for Backend<'_> {
    type TweakSize = U16;
}

impl TweakBlockCipherEncBackend for Backend<'_> {
    fn encrypt_block_inout(&self, tweak: &Tweak<Self>, block: InOut<'_, '_, Block<Self>>) {
        let block = block.into_out_with_copied_in();
        self.0.encrypt(block, BLOCK, Tweaks::list(&[tweak.0])).expect(ALWAYS_FITS);
    }
}

impl TweakBlockCipherDecBackend for Backend<'_> {
    fn decrypt_block_inout(&self, tweak: &Tweak<Self>, block: InOut<'_, '_, Block<Self>>) {
        let block = block.into_out_with_copied_in();
        self.0.decrypt(block, BLOCK, Tweaks::list(&[tweak.0])).expect(ALWAYS_FITS);
    }
}

macro_rules! tweakable {
    ($mode:ident $(<$cipher:ident>)?) => {
        impl $(<$cipher>)? BlockSizeUser for $mode $(<$cipher>)? {
            type BlockSize = U16;
        }

        impl $(<$cipher>)? TweakSizeUser for $mode $(<$cipher>)? {
            type TweakSize = U16;
        }

        /// Encrypts the block as a whole data unit with that tweak.
        impl $(<$cipher: BlockCipher<BlockSize = U16>>)? TweakBlockCipherEncrypt
            for $mode $(<$cipher>)?
        {
            fn encrypt_with_backend(
                &self,
                f: impl TweakBlockCipherEncClosure<BlockSize = U16, TweakSize = U16>,
            ) {
                f.call(&Backend(self));
            }
        }

        /// Decrypts the block as a whole data unit with that tweak.
        impl $(<$cipher: BlockCipher<BlockSize = U16>>)? TweakBlockCipherDecrypt
            for $mode $(<$cipher>)?
        {
            fn decrypt_with_backend(
                &self,
                f: impl TweakBlockCipherDecClosure<BlockSize = U16, TweakSize = U16>,
            ) {
                f.call(&Backend(self));
            }
        }
    };
}

tweakable!(XtsAes);
tweakable!(Xts<C>);
tweakable!(Xex<C>);
#[cfg(feature = "lrw")]
tweakable!(Lrw<C>);
