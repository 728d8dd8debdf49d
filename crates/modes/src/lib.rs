//! XTS and the other disk-encryption modes, behind one trait that works on runs of sectors.
//!
//! ```
//! use sectorlock_modes::{SectorCipher, Tweaks, xts::XtsAes};
//!
//! let key: [u8; 64] = core::array::from_fn(|i| i as u8);
//! let xts = XtsAes::new(&key)?;
//!
//! // Eight sectors of 512 bytes, numbered from 100.
//! let mut sectors = [7; 8 * 512];
//! xts.encrypt(&mut sectors, 512, Tweaks::counter(100))?;
//!
//! // Each one decrypts alone.
//! xts.decrypt(&mut sectors[512..1024], 512, Tweaks::counter(101))?;
//! assert_eq!(sectors[512..1024], [7; 512]);
//! # Ok::<(), sectorlock_modes::Error>(())
//! ```
//!
//! [`xts`] is the usual choice. [`wide`] has the modes that encrypt a sector as one block, and
//! [`narrow`] the older ones. [`iv`] and [`cascade`] build on any of them. Those modes are generic
//! over the block cipher, and fastest over this crate's [`Aes`]. No mode authenticates.
//! Users of the `xts-mode` crate can start from [`compat`].
//!
//! # Cargo features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `alloc` (default) | The traits for `Box` and `Arc`. XTS itself never allocates. |
//! | `std` (default) | The conversion of [`Error`] to `io::Error`, as below. |
//! | `adiantum`, `hctr2`, `lrw`, `xcb` | That mode, and the crate that it depends on. |
//! | `research` | Modes that are only for study, outside the promise of a stable interface. |
//!
//! ```
//! # use sectorlock_modes::xts::XtsAes;
//! fn cipher(key: &[u8]) -> std::io::Result<XtsAes> {
//!     Ok(XtsAes::new(key)?)
//! }
//! assert_eq!(cipher(b"short").unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
//! ```
//!
//! # Security
//!
//! The code has had no outside audit. `unsafe` is denied everywhere but in the leaf modules that
//! hold one CPU's instructions.
//!
//! Nothing here branches on a key or on data, or indexes a table by them. Whether that holds for a
//! whole mode depends on its block cipher: it does for AES, which a test under valgrind shows for
//! every mode. Keys are wiped on drop, and [`XtsAes`](xts::XtsAes) and [`Aes`] clear the vector
//! registers after each call. What a call leaves on the stack, such as masks, is not wiped.
#![no_std]
#![deny(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(all(feature = "std", not(target_os = "none")))]
extern crate std;

mod block_cipher;
pub mod cascade;
pub mod compat;
mod doubling;
mod error;
pub mod iv;
pub mod narrow;
mod registers;
#[cfg(feature = "research")]
pub mod research;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", feature = "research"))]
mod round_keys;
mod run;
mod sector_cipher;
mod single_block;
mod support;
mod tuned_aes;
mod tweaks;
mod unit_sizes;
pub mod wide;
pub mod xts;

pub use block_cipher::BlockCipher;
pub use cipher;
pub use error::{Error, Result};
pub use registers::clear_vector_registers;
pub use run::{Direction, Run};
pub use sector_cipher::SectorCipher;
pub use tuned_aes::Aes;
pub use tweaks::{Tweak, Tweaks};
pub use unit_sizes::UnitSizes;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
