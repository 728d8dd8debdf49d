//! One writer or many readers, among the volumes that are opened on one [`Storage`](crate::Storage).
//!
//! They share its lock on the file, so that cannot keep them apart.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::block::BlockDevice;
use crate::volume::Volume;
use crate::{Access, Error, Result};

/// A volume's own reference to the device, which it drops after its last write.
pub(crate) type Loan = Arc<Arc<dyn BlockDevice>>;

#[derive(Clone, Default)]
pub(crate) struct Claims(Arc<Mutex<Vec<Claim>>>);

struct Claim {
    loan: Weak<Arc<dyn BlockDevice>>,
    writes: bool,
}

impl Claims {
    /// Refuses `access` if a volume that is open rules it out.
    pub(crate) fn check(&self, access: Access) -> Result<()> {
        check(&self.0.lock().unwrap_or_else(PoisonError::into_inner), access)
    }

    /// Counts a writer that is no volume, until the loan is dropped.
    pub(crate) fn lend_for_writing(&self, device: &Arc<dyn BlockDevice>) -> Result<Loan> {
        let mut claims = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        check(&claims, Access::ReadWrite)?;
        let loan = Arc::new(device.clone());
        claims.push(Claim { loan: Arc::downgrade(&loan), writes: true });
        Ok(loan)
    }

    /// Has `open` make a volume on `device`, and counts it until it is dropped. Nothing is checked
    /// but what `access` says.
    pub(crate) fn lend<T>(
        &self,
        device: &Arc<dyn BlockDevice>,
        access: Access,
        open: impl FnOnce(Loan) -> Result<(Volume, T)>,
    ) -> Result<(Volume, T)> {
        let mut claims = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        claims.retain(|claim| claim.loan.strong_count() > 0);
        check(&claims, access)?;
        let loan = Arc::new(device.clone());
        let weak = Arc::downgrade(&loan);
        let opened = open(loan)?;
        if matches!(access, Access::ReadWrite | Access::ReadOnly) {
            claims.push(Claim { loan: weak, writes: !opened.0.is_read_only() });
        }
        Ok(opened)
    }
}

fn check(claims: &[Claim], access: Access) -> Result<()> {
    let conflicts = |claim: &Claim| match access {
        Access::ReadWrite => true,
        Access::ReadOnly => claim.writes,
        Access::Inspect | Access::KeySlots => false,
    };
    match claims.iter().any(|claim| claim.loan.strong_count() > 0 && conflicts(claim)) {
        true => Err(Error::AlreadyUnlocked),
        false => Ok(()),
    }
}
