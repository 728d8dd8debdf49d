use std::fmt;

use sectorlock_modes::xts::XtsAes;
use sectorlock_modes::{self as modes, Direction, Run, SectorCipher, UnitSizes};

use crate::{Error, KeyScope, Result};

/// XTS-AES bound to a key scope, from [`KeyBackup::cipher`](crate::KeyBackup::cipher).
///
/// A run with a unit of another size fails with [`modes::Error::UnitSize`], and one with a tweak
/// outside the scope with [`modes::Error::OutOfScope`]. Neither changes any data.
pub struct ScopedCipher {
    /// Boxed, so that moving the cipher leaves no copy of its keys.
    xts: Box<XtsAes>,
    scope: KeyScope,
    unit_size: usize,
}

impl ScopedCipher {
    pub(crate) fn new(key: &[u8], scope: KeyScope) -> Result<Self> {
        let unit_size = scope.unit_size().ok_or_else(|| {
            let problem = format!("no sector cipher takes units of {} bits", scope.unit_bits());
            Error::invalid("DataUnitSize", problem)
        })?;
        let xts = Box::new(XtsAes::new(key)?);
        xts.unit_sizes().check(unit_size)?;
        Ok(Self { xts, scope, unit_size })
    }

    /// The units that this cipher takes.
    pub fn scope(&self) -> KeyScope {
        self.scope
    }

    /// Their size in bytes.
    pub fn unit_size(&self) -> usize {
        self.unit_size
    }
}

impl SectorCipher for ScopedCipher {
    fn unit_sizes(&self) -> UnitSizes {
        UnitSizes::exactly(self.unit_size)
    }

    fn check(&self, run: &Run<'_>) -> modes::Result<()> {
        self.unit_sizes().check(run.unit_size())?;
        match run.tweaks().map(u128::from_le_bytes).find(|&tweak| !self.scope.contains(tweak)) {
            Some(tweak) => Err(modes::Error::OutOfScope { tweak }),
            None => Ok(()),
        }
    }

    fn process(&self, direction: Direction, run: Run<'_>) -> modes::Result<()> {
        self.check(&run)?;
        self.xts.process(direction, run)
    }
}

impl fmt::Debug for ScopedCipher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ScopedCipher").field("scope", &self.scope).finish_non_exhaustive()
    }
}
