//! The key backup of IEEE 1619-2007: an XTS-AES key and the data units that it covers, as XML.
//!
//! ```
//! use sectorlock_keybackup::modes::{SectorCipher, Tweaks};
//! use sectorlock_keybackup::{KeyBackup, KeyScope, WrapAlgorithm, WrapKey};
//!
//! # let key: [u8; 64] = std::array::from_fn(|index| index as u8);
//! # let wrap_key_bytes = [7; 32];
//! // 2,048 sectors of 512 bytes, numbered from 0.
//! let scope = KeyScope::new(0, 512, 2048)?;
//! let backup = KeyBackup::new(&key, scope)?.with_comment("Tape 12")?;
//! let mut sector = [1; 512];
//! backup.cipher()?.encrypt(&mut sector, 512, Tweaks::counter(5))?;
//!
//! let wrap_key = WrapKey::new(&wrap_key_bytes)?;
//! let mut xml = Vec::new();
//! backup.wrapped(&wrap_key, WrapAlgorithm::Aes256Gcm)?.write_to(&mut xml)?;
//!
//! let cipher = KeyBackup::parse(&xml)?.unwrapped(&wrap_key)?.cipher()?;
//! cipher.decrypt(&mut sector, 512, Tweaks::counter(5))?;
//! assert_eq!(sector, [1; 512]);
//! assert!(cipher.decrypt(&mut sector, 512, Tweaks::counter(2048)).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Keys, and the buffers that they pass through here, are wiped on drop and absent from `Debug`.
//! Wrapping protects the key alone: the other fields are neither hidden nor authenticated.
//! Check values show accidental damage to the key or the scope when a backup is read.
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

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
