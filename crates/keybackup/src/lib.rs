#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod backup;
mod check;
mod cipher;
mod error;
mod layout;
mod read;
mod scope;
mod set;
mod text;
mod transform;
mod wrap;
mod write;
mod xml;

pub use backup::KeyBackup;
pub use cipher::ScopedCipher;
pub use error::{Error, Result};
pub use scope::KeyScope;
pub use sectorlock_modes as modes;
pub use set::KeySet;
pub use transform::Transform;
pub use wrap::{WrapAlgorithm, WrapKey};
