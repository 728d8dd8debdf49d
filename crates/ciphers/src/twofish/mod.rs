//! Twofish as in "Twofish: A 128-Bit Block Cipher" (Schneier et al., 1998), with full keying.

mod constants;
mod schedule;

use cipher::consts::U32;
use cipher::{InvalidLength, Key, KeyInit, KeySizeUser};
use zeroize::Zeroize;

use crate::{Block, to_words, write_words};

/// Blocks in flight together, so that one is computed while another waits for its lookups.
const INTERLEAVED: usize = 2;

/// The Twofish block cipher. [`new_from_slice`](KeyInit::new_from_slice) takes 16, 24 or 32 bytes.
///
/// It looks up 4 KiB of tables by secret bytes, so its timing depends on the key and the data.
#[derive(Clone)]
pub struct Twofish {
    /// Each key-dependent S-box, multiplied by its column of the MDS matrix.
    tables: [[u32; 256]; 4],
    /// Whitening for the input and for the output, and then the keys of two rounds in each row.
    keys: [[u32; 4]; 10],
}

impl KeySizeUser for Twofish {
    type KeySize = U32;
}

impl KeyInit for Twofish {
    fn new(key: &Key<Self>) -> Self {
        schedule::expand(key)
    }

    fn new_from_slice(key: &[u8]) -> Result<Self, InvalidLength> {
        match key.len() {
            16 | 24 | 32 => Ok(schedule::expand(key)),
            _ => Err(InvalidLength),
        }
    }
}

impl Drop for Twofish {
    fn drop(&mut self) {
        self.tables.zeroize();
        self.keys.zeroize();
    }
}

impl Twofish {
    pub(crate) fn encrypt_slice(&self, blocks: &mut [Block]) {
        let (groups, rest) = blocks.as_chunks_mut::<INTERLEAVED>();
        groups.iter_mut().for_each(|group| self.encrypt_group(group));
        rest.iter_mut().for_each(|block| self.encrypt_group(core::array::from_mut(block)));
    }

    pub(crate) fn decrypt_slice(&self, blocks: &mut [Block]) {
        let (groups, rest) = blocks.as_chunks_mut::<INTERLEAVED>();
        groups.iter_mut().for_each(|group| self.decrypt_group(group));
        rest.iter_mut().for_each(|block| self.decrypt_group(core::array::from_mut(block)));
    }

    #[inline(always)]
    fn encrypt_group<const N: usize>(&self, blocks: &mut [Block; N]) {
        let [input, output, rounds @ ..] = &self.keys;
        let mut states: [_; N] = core::array::from_fn(|i| xor(to_words(&blocks[i]), input));
        for keys in rounds {
            for [a, b, c, d] in &mut states {
                let (f0, f1) = self.f(*a, *b, keys[0], keys[1]);
                (*c, *d) = ((*c ^ f0).rotate_right(1), d.rotate_left(1) ^ f1);
            }
            for [a, b, c, d] in &mut states {
                let (f0, f1) = self.f(*c, *d, keys[2], keys[3]);
                (*a, *b) = ((*a ^ f0).rotate_right(1), b.rotate_left(1) ^ f1);
            }
        }
        for ([a, b, c, d], block) in states.into_iter().zip(blocks) {
            write_words(xor([c, d, a, b], output), block);
        }
    }

    #[inline(always)]
    fn decrypt_group<const N: usize>(&self, blocks: &mut [Block; N]) {
        let [input, output, rounds @ ..] = &self.keys;
        let mut states: [_; N] = core::array::from_fn(|i| xor(to_words(&blocks[i]), output));
        for keys in rounds.iter().rev() {
            for [c, d, a, b] in &mut states {
                let (f0, f1) = self.f(*c, *d, keys[2], keys[3]);
                (*a, *b) = (a.rotate_left(1) ^ f0, (*b ^ f1).rotate_right(1));
            }
            for [c, d, a, b] in &mut states {
                let (f0, f1) = self.f(*a, *b, keys[0], keys[1]);
                (*c, *d) = (c.rotate_left(1) ^ f0, (*d ^ f1).rotate_right(1));
            }
        }
        for ([c, d, a, b], block) in states.into_iter().zip(blocks) {
            write_words(xor([a, b, c, d], input), block);
        }
    }

    /// The function F of section 4.1.
    #[inline(always)]
    fn f(&self, r0: u32, r1: u32, k0: u32, k1: u32) -> (u32, u32) {
        let (t0, t1) = (self.g(r0), self.g(r1.rotate_left(8)));
        let sum = t0.wrapping_add(t1);
        (sum.wrapping_add(k0), sum.wrapping_add(t1).wrapping_add(k1))
    }

    /// The function g of section 4.2.
    #[inline(always)]
    fn g(&self, word: u32) -> u32 {
        let look_up = |i: usize| self.tables[i][usize::from((word >> (8 * i)) as u8)];
        look_up(0) ^ look_up(1) ^ look_up(2) ^ look_up(3)
    }
}

#[inline(always)]
fn xor(words: [u32; 4], keys: &[u32; 4]) -> [u32; 4] {
    core::array::from_fn(|i| words[i] ^ keys[i])
}
