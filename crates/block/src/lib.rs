#![doc = include_str!("../README.md")]

mod device;
#[cfg(unix)]
mod direct;
mod error;
#[cfg(unix)]
mod file;
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "a few system calls; the workspace denies it elsewhere")]
pub mod linux;
mod memory;
mod reader;
mod slice;
mod unaligned;

pub use device::{BlockDevice, HeaderGuard, check_read, check_write};
pub use error::{Error, Operation, Result};
#[cfg(unix)]
pub use file::FileDevice;
pub use memory::MemoryDevice;
pub use reader::ReaderDevice;
pub use slice::Slice;
pub use unaligned::Unaligned;
