use cipher::consts::U16;
use cipher::{Array, KeyInit};
use sectorlock_modes::xts::Xts;
use sectorlock_modes::{BlockCipher, Direction, Result};

/// Something that holds the two keys of XTS and does ECB with them, on any number of blocks.
///
/// An engine with a limit on the size of a request splits it itself. None is ever empty.
pub trait EcbEngine: Send + Sync {
    /// Encrypts `blocks` in place under the tweak key.
    ///
    /// # Errors
    /// [`Error::Engine`](sectorlock_modes::Error::Engine), with the engine's own status.
    fn encrypt_tweaks(&self, blocks: &mut [[u8; 16]]) -> Result<()>;

    /// Encrypts or decrypts `blocks` in place under the data key.
    ///
    /// # Errors
    /// As [`encrypt_tweaks`](Self::encrypt_tweaks).
    fn process(&self, direction: Direction, blocks: &mut [[u8; 16]]) -> Result<()>;
}

/// The engine made of a block cipher in software, such as `aes::Aes256`.
#[derive(Clone, Debug)]
pub struct CipherEngine<C>(pub Xts<C>);

impl<C: KeyInit> CipherEngine<C> {
    /// Takes the data key followed by the tweak key.
    ///
    /// # Errors
    /// As [`Xts::new`].
    pub fn new(key: &[u8]) -> Result<Self> {
        Xts::new(key).map(Self)
    }
}

impl<C: BlockCipher<BlockSize = U16>> EcbEngine for CipherEngine<C> {
    fn encrypt_tweaks(&self, blocks: &mut [[u8; 16]]) -> Result<()> {
        let (_, tweak) = self.0.ciphers();
        tweak.encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
        Ok(())
    }

    fn process(&self, direction: Direction, blocks: &mut [[u8; 16]]) -> Result<()> {
        let ((data, _), blocks) = (self.0.ciphers(), Array::cast_slice_from_core_mut(blocks));
        match direction {
            Direction::Encrypt => data.encrypt_blocks(blocks),
            Direction::Decrypt => data.decrypt_blocks(blocks),
        }
        Ok(())
    }
}
