//! XTS, as IEEE 1619 defines it.
//!
//! Use [`XtsAes`] for AES, and [`Xts`] for any other 128-bit block cipher.
//!
//! - **Protects** each 16-byte block under its own position, so equal blocks look unrelated.
//! - **Leaks** which blocks changed between two sights of the disk. A block can be garbled, or put
//!   back to an older value, on its own.
//! - **Length:** any number of bytes from 16 to 16 MiB; a partial last block is stolen.
//! - **Evidence:** every kernel passes the vectors of IEEE 1619 and NIST, and equals the `xts-mode`
//!   crate. Linux opens what it encrypts.

mod bits;
// Targets without vector registers, as in an operating system's kernel, go the portable way too.
#[cfg_attr(
    not(any(
        all(target_arch = "x86_64", target_feature = "sse2"),
        all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
    )),
    path = "unfused.rs"
)]
mod fused;
mod generic;
mod kernel;
mod key;
mod masks;
pub(crate) mod over_ecb;
mod self_test;
mod tuned;

pub use generic::Xts;
pub use kernel::Kernel;
pub use masks::Masks;
pub use tuned::{XtsAes, XtsAesBuilder};

use crate::UnitSizes;

const BLOCK: usize = 16;
type Block = [u8; BLOCK];

/// The data units that XTS takes: from one block to 2^20 blocks (IEEE 1619, 5.1).
pub const UNIT_SIZES: UnitSizes = UnitSizes::new(BLOCK, BLOCK << 20);
