//! Each mode a second time, one block at a time as its definition reads, sharing no code with the
//! library. Every function encrypts one unit.

pub(crate) mod narrow;
pub(crate) mod scc;
pub(crate) mod wide;

use cipher::consts::U16;
use cipher::{BlockCipherDecrypt, BlockCipherEncrypt};

/// A block, read little-endian.
pub(crate) type Block = u128;

/// A keyed block cipher: the `E` of the definitions.
pub(crate) type E<'a> = &'a dyn Fn(Block) -> Block;

pub(crate) fn forward<C: BlockCipherEncrypt<BlockSize = U16>>(c: C) -> impl Fn(Block) -> Block {
    move |block| {
        let mut block = block.to_le_bytes().into();
        c.encrypt_block(&mut block);
        Block::from_le_bytes(block.into())
    }
}

fn backward<C: BlockCipherDecrypt<BlockSize = U16>>(c: C, block: Block) -> Block {
    let mut block = block.to_le_bytes().into();
    c.decrypt_block(&mut block);
    Block::from_le_bytes(block.into())
}

/// The last block is padded with zeros.
pub(crate) fn blocks(bytes: &[u8]) -> Vec<Block> {
    let block = |piece: &[u8]| piece.iter().rev().fold(0, |n, &byte| n << 8 | Block::from(byte));
    bytes.chunks(16).map(block).collect()
}

fn bytes(blocks: impl IntoIterator<Item = Block>) -> Vec<u8> {
    blocks.into_iter().flat_map(Block::to_le_bytes).collect()
}

fn sum(blocks: &[Block]) -> Block {
    blocks.iter().fold(0, |sum, block| sum ^ block)
}

/// `a·b` modulo `x^128 + low_terms`, where bit `i` is the coefficient of `x^i`.
fn multiply_modulo(mut a: u128, mut b: u128, low_terms: u128) -> u128 {
    let mut product = 0;
    while b != 0 {
        if b & 1 == 1 {
            product ^= a;
        }
        a = if a >> 127 == 1 { a << 1 ^ low_terms } else { a << 1 };
        b >>= 1;
    }
    product
}

fn multiply(a: u128, b: u128) -> u128 {
    multiply_modulo(a, b, 0x87)
}

/// `2^exponent · a`.
fn times_power_of_two(a: u128, exponent: usize) -> u128 {
    let steps = (0..exponent / 127).fold(a, |a, _| multiply(a, 1 << 127));
    multiply(steps, 1 << (exponent % 127))
}

/// The product of two blocks whose first byte's highest bit is `x^0`.
fn gcm_multiply(a: Block, b: Block) -> Block {
    let flip = |block: Block| block.swap_bytes().reverse_bits();
    flip(multiply(flip(a), flip(b)))
}
