//! Serpent as in "Serpent: A Proposal for the Advanced Encryption Standard" (Anderson, Biham and
//! Knudsen, 1998), in its bitslice form and in the byte order of NESSIE's vectors and of Linux.

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon;
mod rounds;
mod sboxes;
mod schedule;
mod word;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

use cipher::consts::U16;
use cipher::{InvalidLength, Key, KeyInit, KeySizeUser};
use zeroize::Zeroize;

use crate::Block;

type RoundKeys = [[u32; 4]; 33];

/// Encrypts or decrypts any number of blocks in place.
type Kernel = fn(&RoundKeys, &mut [Block]);

/// The Serpent block cipher. [`new_from_slice`](KeyInit::new_from_slice) takes 16 to 32 bytes.
///
/// No branch or table index depends on the key or the data. Give it 32 blocks or more in a call:
/// one alone cannot use the vector units.
#[derive(Clone)]
pub struct Serpent {
    keys: RoundKeys,
}

impl KeySizeUser for Serpent {
    type KeySize = U16;
}

impl KeyInit for Serpent {
    fn new(key: &Key<Self>) -> Self {
        Self { keys: schedule::expand(key) }
    }

    fn new_from_slice(key: &[u8]) -> Result<Self, InvalidLength> {
        match key.len() {
            16..=32 => Ok(Self { keys: schedule::expand(key) }),
            _ => Err(InvalidLength),
        }
    }
}

impl Drop for Serpent {
    fn drop(&mut self) {
        self.keys.zeroize();
    }
}

impl Serpent {
    pub(crate) fn encrypt_slice(&self, blocks: &mut [Block]) {
        fastest::<true>()(&self.keys, blocks);
    }

    pub(crate) fn decrypt_slice(&self, blocks: &mut [Block]) {
        fastest::<false>()(&self.keys, blocks);
    }
}

fn fastest<const ENCRYPT: bool>() -> Kernel {
    vector_kernels::<ENCRYPT>().next().unwrap_or(rounds::one_by_one::<ENCRYPT>)
}

/// Those that this CPU can run, widest first.
fn vector_kernels<const ENCRYPT: bool>() -> impl Iterator<Item = Kernel> {
    let kernels = core::iter::empty();
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    let kernels = kernels.chain(x86::kernels::<ENCRYPT>());
    #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
    let kernels = kernels.chain([rounds::in_lanes::<neon::Neon, ENCRYPT> as Kernel]);
    kernels
}

#[cfg(test)]
mod tests {
    use cipher::{Array, BlockCipherEncrypt};
    use sectorlock_testkit::seeded_bytes;

    use super::*;

    #[test]
    fn every_kernel_equals_the_serpent_crate_at_every_length() {
        let key = seeded_bytes(1, 32);
        let (keys, theirs) = (schedule::expand(&key), serpent::Serpent::new_from_slice(&key));
        let plain = seeded_bytes(2, 100 * 16).as_chunks::<16>().0.to_vec();
        let mut sealed = plain.clone();
        theirs.unwrap().encrypt_blocks(Array::cast_slice_from_core_mut(&mut sealed));

        let scalar: (Kernel, Kernel) = (rounds::one_by_one::<true>, rounds::one_by_one::<false>);
        let kernels = vector_kernels::<true>().zip(vector_kernels::<false>()).chain([scalar]);
        for (index, (encrypt, decrypt)) in kernels.enumerate() {
            for count in 0..=plain.len() {
                let mut blocks = plain[..count].to_vec();
                encrypt(&keys, &mut blocks);
                assert_eq!(blocks, sealed[..count], "kernel {index}");
                decrypt(&keys, &mut blocks);
                assert_eq!(blocks, plain[..count], "kernel {index}");
            }
        }
    }
}
