//! LUKS2, LUKS1 and plain dm-crypt volumes as block devices, with no root and no kernel.
//!
//! ```
//! use std::sync::Arc;
//!
//! use sectorlock_volume::block::{BlockDevice, MemoryDevice};
//! use sectorlock_volume::{CreateOptions, KdfOptions, Volume};
//!
//! let disk = Arc::new(MemoryDevice::new(8 << 20));
//! // The default KDF takes two seconds. This one suits only a random passphrase, or an example.
//! let options = CreateOptions::new().with_kdf(KdfOptions::minimal());
//! let volume = options.create(disk.clone(), &"correct horse".into())?;
//! volume.write_at(0, &[7; 4096])?;
//! volume.flush()?;
//!
//! let mut sector = [0; 4096];
//! Volume::open(disk, "correct horse")?.read_at(0, &mut sector)?;
//! assert_eq!(sector, [7; 4096]);
//! # Ok::<(), sectorlock_volume::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | make a volume | [`CreateOptions`] |
//! | open or describe one | [`OpenOptions`], with [`PlainOptions`] if it has no header |
//! | read and write it | [`Volume`] as a block device, or [`Stream`] as a file |
//! | keep it on storage of your own | any [`block::BlockDevice`] |
//! | detect changes to it | [`CreateOptions::with_integrity`] |
//! | manage passphrases and header backups | [`LuksHeader`] |
//!
//! These cargo features add other programs' formats:
//!
//! | Feature | Adds | Through |
//! | --- | --- | --- |
//! | `truecrypt` | TrueCrypt and VeraCrypt | `TrueCryptOptions` |
//! | `freeotfe` | FreeOTFE, read-only | `FreeOtfeOptions` |
//! | `bitlocker` | BitLocker, read-only | [`OpenOptions`], which then recognises it |
//!
//! The crate opens no container and takes no lock: keeping a second writer away is up to you.

#[forbid(unsafe_code)]
mod abilities;
#[forbid(unsafe_code)]
mod authenticated;
#[cfg(feature = "bitlocker")]
#[forbid(unsafe_code)]
mod bitlocker;
#[cfg(any(feature = "bitlocker", feature = "truecrypt"))]
#[forbid(unsafe_code)]
mod crc32;
#[forbid(unsafe_code)]
mod create;
#[forbid(unsafe_code)]
mod crypt;
#[forbid(unsafe_code)]
mod error;
#[cfg(feature = "freeotfe")]
#[forbid(unsafe_code)]
mod freeotfe;
#[cfg(sectorlock_fuzzing)]
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod fuzzing;
#[forbid(unsafe_code)]
mod hash;
#[forbid(unsafe_code)]
mod info;
#[forbid(unsafe_code)]
mod kdf;
#[cfg(any(feature = "freeotfe", feature = "truecrypt"))]
#[cfg_attr(not(all(feature = "freeotfe", feature = "truecrypt")), allow(dead_code))]
#[forbid(unsafe_code)]
mod kdf_search;
#[forbid(unsafe_code)]
mod luks;
#[forbid(unsafe_code)]
mod open;
#[forbid(unsafe_code)]
mod plain;
mod secret;
#[forbid(unsafe_code)]
mod signature;
#[forbid(unsafe_code)]
mod stream;
#[cfg(feature = "truecrypt")]
#[forbid(unsafe_code)]
mod truecrypt;
#[forbid(unsafe_code)]
mod volume;
#[forbid(unsafe_code)]
mod warning;
#[forbid(unsafe_code)]
mod write_count;

pub use abilities::{Abilities, KeyEvidence, Origin, ReadOnly};
pub use authenticated::{Integrity, Overhead};
pub use create::{CreateOptions, Plan};
pub use crypt::{CipherSpec, SectorCrypt};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "freeotfe")]
pub use freeotfe::FreeOtfeOptions;
pub use info::{Format, Info, KeySlot, Token};
pub use kdf::{Kdf, KdfAlgorithm, KdfOptions};
#[cfg(any(feature = "freeotfe", feature = "truecrypt"))]
pub use kdf_search::Trial;
pub use luks::{LuksHeader, OpenedSlots};
pub use open::{OpenOptions, Unlocked};
pub use plain::PlainOptions;
pub use secret::{Credential, Passphrase, VolumeKey, forbid_core_dumps};
pub use sectorlock_block as block;
pub use signature::{Signature, SignatureKind};
pub use stream::Stream;
#[cfg(feature = "truecrypt")]
pub use truecrypt::TrueCryptOptions;
pub use volume::Volume;
pub use warning::{HeaderCopy, Warning};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
