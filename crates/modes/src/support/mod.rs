//! What the modes other than XTS share. They see the block cipher as an [`Engine`], so each is
//! compiled once and not once for every cipher.

pub(crate) mod backend;
pub(crate) mod batches;
pub(crate) mod chain;
mod engine;
mod keying;
#[cfg(any(feature = "lrw", feature = "hctr2", feature = "xcb"))]
pub(crate) mod masks;
#[cfg(any(feature = "lrw", feature = "hctr2", feature = "xcb"))]
pub(crate) mod polyval;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;
mod xor;

pub(crate) use engine::Engine;
pub(crate) use keying::{keyed, keyed_equally, one_key_constructors};
pub(crate) use xor::{add_doublings, xor, xor_long, xored};

use crate::UnitSizes;

pub(crate) const BLOCK: usize = 16;
pub(crate) type Block = [u8; BLOCK];

/// The largest unit where a definition sets no lower limit. It is the same as XTS's.
pub(crate) const MAX_UNIT: usize = BLOCK << 20;

/// Any whole number of `block_size`-byte blocks.
pub(crate) const fn whole_blocks(block_size: usize) -> UnitSizes {
    UnitSizes::new(block_size, MAX_UNIT).multiples_of(block_size)
}

pub(crate) fn blocks_of(bytes: &mut [u8]) -> &mut [Block] {
    bytes.as_chunks_mut().0
}

/// Runs `work` compiled for AVX2 if the CPU has it. That reaches only what is inlined.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    return x86::with_avx2(work);
    #[cfg(not(target_arch = "x86_64"))]
    work()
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
