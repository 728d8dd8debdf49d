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
#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

mod doubling;
mod error;
mod run;
mod sector_cipher;
mod tweaks;
pub mod xts;

pub use cipher;
pub use error::{Error, Result};
pub use run::{Direction, Run};
pub use sector_cipher::{SectorCipher, UnitSizes};
pub use tweaks::{Tweak, Tweaks};
pub use xts::compat;
