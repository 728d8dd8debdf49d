//! Ciphertext stealing: encryption that keeps a message's length when it is not whole blocks.
#![no_std]
#![forbid(unsafe_code)]

mod exchange;

pub use exchange::exchange;
