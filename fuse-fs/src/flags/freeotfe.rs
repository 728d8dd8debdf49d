//! The settings that a FreeOTFE volume does not record.

use super::{Flags, take};
use crate::open::FreeOtfe;

const FREEOTFE: &str = "FreeOTFE (with --type freeotfe)";

#[derive(Clone, clap::Args)]
pub(crate) struct FreeOtfeArgs {
    /// The length of the salt [default: 256]
    #[arg(long, value_name = "BITS", help_heading = FREEOTFE)]
    salt_bits: Option<usize>,

    /// The iterations of the key derivation [default: 2048]
    #[arg(long, value_name = "NUMBER", help_heading = FREEOTFE)]
    iterations: Option<u32>,

    /// Where a hidden volume begins, in bytes as FreeOTFE counts; --offset counts sectors
    #[arg(long, value_name = "BYTES", conflicts_with = "offset", help_heading = FREEOTFE)]
    offset_bytes: Option<u64>,
}

impl FreeOtfeArgs {
    pub(super) fn parse(&self, flags: &mut Flags, offset: Option<u64>) -> FreeOtfe {
        FreeOtfe {
            salt_bits: take!(flags, self.salt_bits),
            iterations: take!(flags, self.iterations),
            offset: take!(flags, self.offset_bytes).or(offset).unwrap_or(0),
        }
    }
}
