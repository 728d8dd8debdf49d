//! POLYVAL (RFC 8452), through which every full multiplication in GF(2^128) goes.
//!
//! The `polyval` crate serves every CPU in constant time. On x86-64 our own kernel takes over,
//! because the crate works on 128-bit registers only and hashing is most of HCTR2's cost.

#[cfg(target_arch = "x86_64")]
mod x86;

use cipher::Array;
use polyval::universal_hash::UniversalHash;

use super::{Block, xored};

#[derive(Clone)]
pub(crate) struct Polyval {
    library: polyval::Polyval,
    #[cfg(target_arch = "x86_64")]
    kernel: Option<x86::Kernel>,
}

impl Polyval {
    pub(crate) fn new(key: Block) -> Self {
        let library = polyval::Polyval::new(&key.into());
        Self {
            #[cfg(target_arch = "x86_64")]
            kernel: x86::Kernel::new(key, |power| absorb_by_library(&library, [0; 16], &[power])),
            library,
        }
    }

    /// For GHASH under `key`: reverse the bytes of each input block and of the result (appendix A).
    #[cfg(any(feature = "lrw", feature = "xcb"))]
    pub(crate) fn for_ghash(key: Block) -> Self {
        const MODULUS: u128 = 0xc2 << 120 | 1;
        let key = u128::from_be_bytes(key);
        let carry = (key as i128 >> 127) as u128;
        Self::new((key << 1 ^ carry & MODULUS).to_le_bytes())
    }

    /// Continues a hash from `state`, which is zero at the start.
    pub(crate) fn absorb(&self, state: Block, blocks: &[Block]) -> Block {
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = &self.kernel {
            return kernel.absorb(state, blocks);
        }
        absorb_by_library(&self.library, state, blocks)
    }
}

fn absorb_by_library(keyed: &polyval::Polyval, state: Block, blocks: &[Block]) -> Block {
    let Some((first, rest)) = blocks.split_first() else { return state };
    let mut hash = keyed.clone();
    hash.update(&[xored(state, first).into()]);
    hash.update(Array::cast_slice_from_core(rest));
    hash.finalize().into()
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use sectorlock_testkit::{seeded_bytes, skip};

    use super::*;

    #[test]
    fn both_widths_agree_with_the_library() {
        let bytes = seeded_bytes(1, 102 * 16);
        let [key, state, blocks @ ..] = bytes.as_chunks().0 else { unreachable!() };
        let hash = Polyval::new(*key);
        let Some(kernel) = &hash.kernel else { return skip("this CPU has no PCLMULQDQ") };
        for count in 0..=blocks.len() {
            let expected = absorb_by_library(&hash.library, *state, &blocks[..count]);
            assert_eq!(kernel.absorb(*state, &blocks[..count]), expected, "{count}");
            assert_eq!(kernel.absorb_narrow(*state, &blocks[..count]), expected, "{count}");
        }
    }
}
