//! The block device: the seam between sectorlock's storage, cryptography and filesystems.
//!
//! ```
//! use sectorlock_block::{BlockDevice, MemoryDevice};
//!
//! let device = MemoryDevice::new(1 << 20);
//! device.write_at(4096, &[7; 512])?;
//! device.flush()?;
//!
//! let mut sector = [0; 512];
//! device.read_at(4096, &mut sector)?;
//! assert_eq!(sector, [7; 512]);
//! # Ok::<(), sectorlock_block::Error>(())
//! ```

mod device;
#[cfg(unix)]
mod direct;
mod error;
#[cfg(unix)]
mod file;
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "two system calls; the workspace denies it elsewhere")]
pub mod linux;
mod memory;
mod reader;
mod slice;
mod unaligned;

pub use device::{BlockDevice, check_read, check_write};
pub use error::{Error, Operation, Result};
#[cfg(unix)]
pub use file::FileDevice;
pub use memory::MemoryDevice;
pub use reader::ReaderDevice;
pub use slice::Slice;
pub use unaligned::Unaligned;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
