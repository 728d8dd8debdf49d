//! XTS, as IEEE 1619 defines it.
//!
//! Use [`XtsAes`] for AES, and [`Xts`] for any other 128-bit block cipher.

pub mod compat;
mod generic;
mod key;
mod tuned;

pub use generic::Xts;
pub use tuned::{Kernel, XtsAes};

use crate::UnitSizes;

const BLOCK: usize = 16;

/// The data units that XTS takes: from one block to 2^20 blocks (IEEE 1619, 5.1).
pub const UNIT_SIZES: UnitSizes = UnitSizes::new(BLOCK, BLOCK << 20);
