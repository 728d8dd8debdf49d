//! Mending one of LUKS2's two header copies from the other.

use sectorlock_block::BlockDevice;

use super::LuksHeader;
use crate::{Result, Warning};

impl<D: BlockDevice> LuksHeader<D> {
    /// Whether one copy of the header is damaged or out of date.
    pub fn needs_mending(&self) -> bool {
        self.metadata.warnings.iter().any(|warning| {
            matches!(
                warning,
                Warning::DamagedHeaderCopy { .. } | Warning::OutdatedHeaderCopy { .. }
            )
        })
    }

    /// Replaces such a copy with the one that is in use, which is not written to.
    ///
    /// # Errors
    /// [`Overlaid`](crate::Error::Overlaid) if something else has been made over the first copy, an
    /// unsupported requirement, or failed I/O.
    pub fn mend(&mut self) -> Result<()> {
        let _lock = self.reload_for_edit()?;
        self.table.mend(&self.device)?;
        self.reload()
    }
}
