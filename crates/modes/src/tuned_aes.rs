use aes::{Aes128, Aes192, Aes256};
use cipher::consts::{U16, U32};
use cipher::{
    Array, Block, BlockCipherDecClosure, BlockCipherDecrypt, BlockCipherEncClosure,
    BlockCipherEncrypt, BlockSizeUser, InvalidLength, Key, KeyInit, KeySizeUser,
};

use crate::Direction;
use crate::registers::clear_vector_registers;
#[cfg(target_arch = "x86_64")]
use crate::round_keys::RoundKeys;
use crate::support::backend::SliceBackend;
#[cfg(target_arch = "x86_64")]
use crate::support::x86::Vaes;
use crate::support::{Engine, opaque_debug};

/// AES with a key of 16, 24 or 32 bytes: the fastest block cipher to give the generic modes.
///
/// It has VAES kernels of its own, of 256 and 512 bits, because the `aes` crate's are slower than
/// AES-NI in a default release build. On other CPUs it is that crate. Its keys are wiped on drop,
/// and each call clears the vector registers.
///
/// ```
/// use sectorlock_modes::{Aes, SectorCipher, Tweaks, wide::Eme2};
///
/// let eme2 = Eme2::<Aes>::new(&[7; 64])?;
/// eme2.encrypt(&mut [0; 4096], 4096, Tweaks::counter(0))?;
/// # Ok::<(), sectorlock_modes::Error>(())
/// ```
#[derive(Clone)]
pub struct Aes(Keys);

opaque_debug!(Aes);

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there may be no allocator")]
enum Keys {
    #[cfg(target_arch = "x86_64")]
    Vaes {
        cpu: Vaes,
        encrypt: RoundKeys,
        decrypt: RoundKeys,
    },
    Aes128(Aes128),
    Aes192(Aes192),
    Aes256(Aes256),
}

impl Aes {
    fn apply_to(&self, direction: Direction, blocks: &mut [Block<Self>]) {
        let bytes = Array::slice_as_flattened_mut(blocks);
        match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Keys::Vaes { cpu, encrypt, decrypt } => match direction {
                Direction::Encrypt => cpu.aes::<true>(encrypt, bytes),
                Direction::Decrypt => cpu.aes::<false>(decrypt, bytes),
            },
            Keys::Aes128(aes) => aes.apply(direction, bytes),
            Keys::Aes192(aes) => aes.apply(direction, bytes),
            Keys::Aes256(aes) => aes.apply(direction, bytes),
        }
        clear_vector_registers();
    }
}

/// The size that [`KeyInit::new`] takes. [`KeyInit::new_from_slice`] takes all three.
impl KeySizeUser for Aes {
    type KeySize = U32;
}

impl KeyInit for Aes {
    fn new(key: &Key<Self>) -> Self {
        Self::new_from_slice(key).expect("32 bytes")
    }

    fn new_from_slice(key: &[u8]) -> Result<Self, InvalidLength> {
        #[cfg(target_arch = "x86_64")]
        if let (Some(cpu), 16 | 24 | 32) = (Vaes::detect(), key.len()) {
            let encrypt = RoundKeys::for_encryption(key);
            return Ok(Self(Keys::Vaes { cpu, decrypt: encrypt.inverted(), encrypt }));
        }
        Ok(Self(match key.len() {
            16 => Keys::Aes128(KeyInit::new_from_slice(key)?),
            24 => Keys::Aes192(KeyInit::new_from_slice(key)?),
            _ => Keys::Aes256(KeyInit::new_from_slice(key)?),
        }))
    }
}

impl BlockSizeUser for Aes {
    type BlockSize = U16;
}

impl BlockCipherEncrypt for Aes {
    fn encrypt_with_backend(&self, f: impl BlockCipherEncClosure<BlockSize = U16>) {
        f.call(&SliceBackend { cipher: self, apply: Self::encrypt_blocks });
    }

    fn encrypt_blocks(&self, blocks: &mut [Block<Self>]) {
        self.apply_to(Direction::Encrypt, blocks);
    }
}

impl BlockCipherDecrypt for Aes {
    fn decrypt_with_backend(&self, f: impl BlockCipherDecClosure<BlockSize = U16>) {
        f.call(&SliceBackend { cipher: self, apply: Self::decrypt_blocks });
    }

    fn decrypt_blocks(&self, blocks: &mut [Block<Self>]) {
        self.apply_to(Direction::Decrypt, blocks);
    }
}
