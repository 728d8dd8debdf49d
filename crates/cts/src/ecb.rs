//! ECB with stealing, in the order that XTS uses: the partial block stays last.
//!
//! Equal blocks encrypt alike, so this is a building block and no way to hide data.

use cipher::{Array, Block, BlockCipherDecrypt, BlockCipherEncrypt, BlockSizeUser};

use crate::error::check_length;
use crate::{Error, exchange};

/// Encrypts `message` in place.
///
/// # Errors
/// If it is shorter than one block.
pub fn encrypt<C: BlockCipherEncrypt>(cipher: &C, message: &mut [u8]) -> Result<(), Error> {
    process::<C>(message, |blocks| cipher.encrypt_blocks(blocks))
}

/// Decrypts `message` in place.
///
/// # Errors
/// If it is shorter than one block.
pub fn decrypt<C: BlockCipherDecrypt>(cipher: &C, message: &mut [u8]) -> Result<(), Error> {
    process::<C>(message, |blocks| cipher.decrypt_blocks(blocks))
}

fn process<C: BlockSizeUser>(
    message: &mut [u8],
    cipher: impl Fn(&mut [Block<C>]),
) -> Result<(), Error> {
    let size = C::block_size();
    check_length(message, size)?;
    let whole_blocks = |bytes: &mut [u8]| cipher(Array::slice_as_chunks_mut(bytes).0);
    whole_blocks(message);
    let partial = message.len() % size;
    if partial > 0 {
        let last_whole = message.len() - partial - size;
        exchange(&mut message[last_whole..], size);
        whole_blocks(&mut message[last_whole..]);
    }
    Ok(())
}
