use ctutils::CtEq;
use sectorlock_modes::{self as modes, Direction, Run, SectorCipher, UnitSizes};

use crate::{Error, KeyBackup, KeyScope, Result, ScopedCipher};

/// One cipher for a device that several keys share. Each unit's tweak selects its key.
///
/// A run may cross from one scope into another. If any of its units falls between scopes, or has
/// the wrong size for its scope, no data is changed.
///
/// ```
/// use sectorlock_keybackup::modes::{SectorCipher, Tweaks};
/// use sectorlock_keybackup::{KeyBackup, KeyScope, KeySet};
///
/// # let first_key: [u8; 64] = std::array::from_fn(|index| index as u8);
/// # let second_key = first_key.map(|byte| !byte);
/// let set = KeySet::new(&[
///     KeyBackup::new(&first_key, KeyScope::new(0, 512, 1000)?)?,
///     KeyBackup::new(&second_key, KeyScope::new(1000, 512, 1000)?)?,
/// ])?;
/// set.encrypt(&mut [0; 1024], 512, Tweaks::counter(999))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct KeySet {
    /// In the order of their scopes.
    ciphers: Vec<ScopedCipher>,
    unit_sizes: UnitSizes,
}

impl KeySet {
    /// Joins `backups`, which may come in any order.
    ///
    /// # Errors
    /// [`Error::OverlappingScopes`], [`Error::KeyReused`], [`Error::EmptySet`], and those of
    /// [`KeyBackup::cipher`].
    pub fn new<'a>(backups: impl IntoIterator<Item = &'a KeyBackup>) -> Result<Self> {
        let backups: Vec<_> = backups.into_iter().collect();
        for (later, backup) in backups.iter().enumerate() {
            for (earlier, other) in backups[..later].iter().enumerate() {
                if backup.scope().overlaps(&other.scope()) {
                    return Err(Error::OverlappingScopes { earlier, later });
                }
                if backup.key()?.ct_eq(other.key()?).to_bool() {
                    return Err(Error::KeyReused { earlier, later });
                }
            }
        }
        let mut ciphers = backups.into_iter().map(KeyBackup::cipher).collect::<Result<Vec<_>>>()?;
        ciphers.sort_by_key(|cipher| cipher.scope().start());
        let sizes = || ciphers.iter().map(ScopedCipher::unit_size);
        let (smallest, largest) = sizes().min().zip(sizes().max()).ok_or(Error::EmptySet)?;
        Ok(Self { ciphers, unit_sizes: UnitSizes::new(smallest, largest) })
    }

    /// The scopes, in rising order.
    pub fn scopes(&self) -> impl ExactSizeIterator<Item = KeyScope> + '_ {
        self.ciphers.iter().map(ScopedCipher::scope)
    }

    fn cipher_for(&self, tweak: u128) -> modes::Result<&ScopedCipher> {
        let index = self.ciphers.partition_point(|cipher| cipher.scope().last() < tweak);
        let cipher = self.ciphers.get(index).filter(|cipher| cipher.scope().contains(tweak));
        cipher.ok_or(modes::Error::OutOfScope { tweak })
    }
}

impl SectorCipher for KeySet {
    fn unit_sizes(&self) -> UnitSizes {
        self.unit_sizes
    }

    fn check(&self, run: &Run<'_>) -> modes::Result<()> {
        self.unit_sizes.check(run.unit_size())?;
        for tweak in run.tweaks().map(u128::from_le_bytes) {
            self.cipher_for(tweak)?.unit_sizes().check(run.unit_size())?;
        }
        Ok(())
    }

    fn process(&self, direction: Direction, mut run: Run<'_>) -> modes::Result<()> {
        self.check(&run)?;
        loop {
            let mut tweaks = run.tweaks().map(u128::from_le_bytes);
            let Some(first) = tweaks.next() else { return Ok(()) };
            let cipher = self.cipher_for(first)?;
            let units = 1 + tweaks.take_while(|&tweak| cipher.scope().contains(tweak)).count();
            let (part, rest) = run.split_at(units);
            cipher.process(direction, part)?;
            run = rest;
        }
    }
}
