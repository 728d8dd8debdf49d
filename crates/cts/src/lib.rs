#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

pub mod cbc;
pub mod ecb;
mod error;
mod exchange;
mod variant;

pub use cipher;
pub use error::Error;
pub use exchange::exchange;
pub use variant::Variant;
