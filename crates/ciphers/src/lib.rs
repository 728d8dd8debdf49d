//! Twofish and Serpent for many blocks at a time, behind the traits of the [`cipher`] crate.
//!
//! ```
//! use sectorlock_ciphers::Twofish;
//! use sectorlock_ciphers::cipher::{Block, BlockCipherEncrypt, KeyInit};
//!
//! let twofish = Twofish::new_from_slice(&[0; 16])?;
//! let mut blocks = [Block::<Twofish>::default(); 32];
//! twofish.encrypt_blocks(&mut blocks);
//! assert_eq!(blocks[31][..4], [0x9f, 0x58, 0x9f, 0x5c]);
//! # Ok::<(), sectorlock_ciphers::cipher::InvalidLength>(())
//! ```
//!
//! [`Twofish`] and [`Serpent`] take the same keys and give the same bytes as the types of the
//! `twofish` and `serpent` crates. Keys are wiped on drop, but what a call leaves on the stack is not.
//!
//! The crate has no features, and needs neither `std` nor an allocator. It is very slow unless it is
//! optimised, so give debug builds these lines:
//!
//! ```toml
//! [profile.dev.package]
//! sectorlock-ciphers = { opt-level = 2, debug-assertions = false, overflow-checks = false }
//! ```
//!
//! The code has had no outside audit.
#![no_std]

mod serpent;
mod traits;
mod twofish;

pub use cipher;

pub use crate::serpent::Serpent;
pub use crate::twofish::Twofish;

type Block = [u8; 16];

/// Both ciphers read a block as four little-endian words.
#[inline(always)]
fn to_words(block: &Block) -> [u32; 4] {
    let (words, _) = block.as_chunks();
    core::array::from_fn(|i| u32::from_le_bytes(words[i]))
}

#[inline(always)]
fn write_words(words: [u32; 4], block: &mut Block) {
    for (bytes, word) in block.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
