//! Authenticated disk sectors in the format of Linux's dm-integrity, with its journal.
//!
//! ```
//! use std::sync::Arc;
//!
//! use sectorlock_block::{BlockDevice, Error, MemoryDevice};
//! use sectorlock_integrity::{
//!     Aead, AeadAlgorithm, FormatOptions, Iv, OpenOptions, SectorAuthenticator,
//! };
//!
//! let disk = Arc::new(MemoryDevice::new(2 << 20));
//! let gcm = Aead::new(AeadAlgorithm::AesGcm, &[7; 32], Iv::Random)?;
//! let layout = FormatOptions::new(gcm.tag_size()).plan(disk.size())?;
//! layout.format(&disk, &gcm, &mut |_done, _total| {})?;
//!
//! let device = OpenOptions::new().open(disk.clone(), &layout, gcm)?;
//! device.write_at(8192, &[1; 4096])?;
//! device.checkpoint()?;
//!
//! // Someone changes the disk behind our back.
//! disk.write_at(layout.data_offset(8192), &[0; 512])?;
//! let read = device.read_at(8192, &mut [0; 4096]);
//! assert!(matches!(read, Err(Error::Authentication { offset: 8192 })));
//! # Ok::<(), sectorlock_integrity::Error>(())
//! ```
//!
//! A [`SectorAuthenticator`] makes and checks tags: [`Aead`] and [`EncryptThenMac`] encrypt too,
//! and [`Checksum`] does not. A [`Layout`] says where sectors, tags and the journal lie.
//! [`IntegrityDevice`] joins the two.
//!
//! # Features
//!
//! - `gcm-siv`, off by default, adds AES-GCM-SIV. Linux cannot open a volume that uses it.
//!
//! On Unix for x86-64 and AArch64 the build needs a C compiler, for `ring`.
//!
//! The code has had no outside audit.

mod device;
mod error;
mod format;
mod geometry;
mod home;
mod journal;
mod layout;
mod open;
mod sectors;
mod store;
mod superblock;

pub use device::IntegrityDevice;
pub use error::{Error, Result};
pub use format::FormatOptions;
pub use journal::JournalState;
pub use layout::Layout;
pub use open::OpenOptions;
pub use sectorlock_block as block;
pub use sectorlock_modes as modes;
pub use sectors::{
    Aead, AeadAlgorithm, Checksum, ChecksumAlgorithm, EncryptThenMac, HashAlgorithm, Iv,
    SectorAuthenticator, Sectors, sha256_of_sectors,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
