//! What the modes other than XTS share. They see the block cipher as an [`Engine`], so each is
//! compiled once and not once for every cipher.

pub(crate) mod backend;
pub(crate) mod batches;
pub(crate) mod chain;
#[cfg(any(feature = "lrw", feature = "hctr2", feature = "xcb"))]
pub(crate) mod masks;
#[cfg(any(feature = "lrw", feature = "hctr2", feature = "xcb"))]
pub(crate) mod polyval;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

use cipher::{Array, KeyInit};

use crate::doubling::double;
use crate::{BlockCipher, Direction, Error, Result, UnitSizes};

pub(crate) const BLOCK: usize = 16;
pub(crate) type Block = [u8; BLOCK];

/// The largest unit where a definition sets no lower limit. It is the same as XTS's.
pub(crate) const MAX_UNIT: usize = BLOCK << 20;

/// Any whole number of `block_size`-byte blocks.
pub(crate) const fn whole_blocks(block_size: usize) -> UnitSizes {
    UnitSizes::new(block_size, MAX_UNIT).multiples_of(block_size)
}

/// A block cipher as a trait object.
pub(crate) trait Engine {
    /// Enciphers or deciphers each whole block of `blocks` in place.
    fn apply(&self, direction: Direction, blocks: &mut [u8]);

    fn encrypted(&self, mut block: Block) -> Block {
        self.apply(Direction::Encrypt, &mut block);
        block
    }
}

impl<C: BlockCipher> Engine for C {
    #[inline(never)]
    fn apply(&self, direction: Direction, blocks: &mut [u8]) {
        let (blocks, _) = Array::slice_as_chunks_mut(blocks);
        match direction {
            Direction::Encrypt => self.encrypt_blocks(blocks),
            Direction::Decrypt => self.decrypt_blocks(blocks),
        }
    }
}

/// Keys a cipher with `part` of the caller's `key`.
pub(crate) fn keyed<C: KeyInit>(part: &[u8], key: &[u8]) -> Result<C> {
    C::new_from_slice(part).map_err(|_| Error::KeyLength { length: key.len() })
}

/// Keys `N` ciphers with equal parts of `key`.
pub(crate) fn keyed_equally<C: KeyInit, const N: usize>(key: &[u8]) -> Result<[C; N]> {
    let size = key.len() / N;
    let ciphers: [Result<C>; N] = core::array::from_fn(|i| keyed(&key[i * size..][..size], key));
    if !key.len().is_multiple_of(N) || ciphers.iter().any(Result::is_err) {
        return Err(Error::KeyLength { length: key.len() });
    }
    Ok(ciphers.map(|cipher| cipher.expect("checked above")))
}

pub(crate) fn blocks_of(bytes: &mut [u8]) -> &mut [Block] {
    bytes.as_chunks_mut().0
}

/// XORs the start of `mask` into all of `data`.
#[inline(always)]
pub(crate) fn xor(data: &mut [u8], mask: &[u8]) {
    let (mask_words, mask_bytes) = mask[..data.len()].as_chunks();
    let (words, bytes) = data.as_chunks_mut();
    for (word, mask) in words.iter_mut().zip(mask_words) {
        *word = (u64::from_ne_bytes(*word) ^ u64::from_ne_bytes(*mask)).to_ne_bytes();
    }
    for (byte, mask) in bytes.iter_mut().zip(mask_bytes) {
        *byte ^= mask;
    }
}

#[inline(always)]
pub(crate) fn xored(mut block: Block, mask: &Block) -> Block {
    xor(&mut block, mask);
    block
}

/// [`xor`], for many blocks.
pub(crate) fn xor_long(data: &mut [u8], mask: &[u8]) {
    vectorised(
        #[inline(always)]
        || xor(data, mask),
    );
}

/// Runs `work` compiled for AVX2 if the CPU has it. That reaches only what is inlined.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    return x86::with_avx2(work);
    #[cfg(not(target_arch = "x86_64"))]
    work()
}

/// Adds `2·mask` to the first block, `4·mask` to the second, and so on, in XTS's byte order.
pub(crate) fn add_doublings(blocks: &mut [Block], mask: Block) {
    let mask = u128::from_le_bytes(mask);
    #[cfg(target_arch = "x86_64")]
    let (mask, blocks) = match x86::Vaes::detect() {
        Some(cpu) if blocks.len() >= 16 => {
            let (octets, rest) = blocks.as_chunks_mut();
            (cpu.add_doublings(octets, mask), rest)
        }
        _ => (mask, blocks),
    };
    let mut mask = mask;
    for block in blocks {
        mask = double(mask);
        *block = (u128::from_le_bytes(*block) ^ mask).to_le_bytes();
    }
}

/// Implements `Debug` with the type's name alone, since a cipher's own may show its key.
macro_rules! opaque_debug {
    ($name:ident $(<$($parameter:ident),+>)?) => {
        impl $(<$($parameter),+>)? core::fmt::Debug for $name $(<$($parameter),+>)? {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use opaque_debug;

/// The constructors of a mode that holds one keyed cipher and nothing else.
macro_rules! one_key_constructors {
    ($name:ident) => {
        impl<C> $name<C> {
            /// Takes the block cipher's key.
            ///
            /// # Errors
            /// If the cipher takes no key of that length.
            pub fn new(key: &[u8]) -> $crate::Result<Self>
            where
                C: cipher::KeyInit,
            {
                $crate::support::keyed(key, key).map(Self)
            }

            /// Takes a cipher that is already keyed.
            pub const fn from_cipher(cipher: C) -> Self {
                Self(cipher)
            }
        }
    };
}
pub(crate) use one_key_constructors;
