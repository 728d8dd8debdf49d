//! Runs of sectors across rayon threads ([`Parallel`]), and XTS over an engine that only does ECB
//! ([`ExtendedXts`]).
//!
//! ```
//! use sectorlock_batch::Parallel;
//! use sectorlock_batch::modes::{SectorCipher, Tweaks, xts::XtsAes};
//!
//! let key: [u8; 64] = std::array::from_fn(|i| i as u8);
//! let mut image = vec![7; 8 << 20];
//! Parallel::new(XtsAes::new(&key)?).encrypt(&mut image, 4096, Tweaks::counter(0))?;
//!
//! XtsAes::new(&key)?.decrypt(&mut image, 4096, Tweaks::counter(0))?;
//! assert!(image.iter().all(|&byte| byte == 7));
//! # Ok::<(), sectorlock_modes::Error>(())
//! ```
#![forbid(unsafe_code)]

mod engine;
mod extended;
mod idle_workers;
mod parallel;

pub use engine::{CipherEngine, EcbEngine};
pub use extended::ExtendedXts;
pub use parallel::Parallel;
pub use sectorlock_modes as modes;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
