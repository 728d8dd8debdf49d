#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod engine;
mod extended;
mod idle_workers;
mod parallel;

pub use engine::{CipherEngine, EcbEngine};
pub use extended::ExtendedXts;
pub use parallel::Parallel;
pub use sectorlock_modes as modes;
