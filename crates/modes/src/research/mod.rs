//! Modes from the literature, for study and measurement. **Do not keep data under them.**
//!
//! None is standardised or has published vectors. This module, and everything else behind the
//! `research` feature, may change in any release.

mod elephant_scc;
mod mcb;
mod scc;
mod xts_variants;

pub use elephant_scc::ElephantScc;
pub use mcb::Mcb;
pub use scc::Scc;
pub use xts_variants::{Unswapped, one_key_xts};
use zeroize::Zeroizing;

use crate::support::{BLOCK, Block, Engine};
use crate::{Direction, UnitSizes};

/// El-Fotouh and Diepold define their modes on 512-byte sectors only.
const SECTOR_BLOCKS: usize = 32;
const SIZES: UnitSizes = UnitSizes::exactly(SECTOR_BLOCKS * BLOCK);

/// Their table of two secrets for each block: counter mode from zero, which we take as big-endian.
fn secret_table(cipher: &dyn Engine) -> Zeroizing<[Block; 2 * SECTOR_BLOCKS]> {
    let mut table = Zeroizing::new(core::array::from_fn(|i| (i as u128).to_be_bytes()));
    cipher.apply(Direction::Encrypt, table.as_flattened_mut());
    table
}
