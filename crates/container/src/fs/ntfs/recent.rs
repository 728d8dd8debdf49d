use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::fs::{NodeId, Result};

/// Recently loaded things, and their total weight.
pub(super) struct Recent<T>(Mutex<(HashMap<NodeId, Arc<T>>, usize)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    const MOST_WEIGHT: usize = 1 << 18;

    pub(super) fn get(
        &self,
        id: NodeId,
        load: impl FnOnce() -> Result<T>,
        weigh: fn(&T) -> usize,
    ) -> Result<Arc<T>> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().0.get(&id) {
            return Ok(known.clone());
        }
        let loaded = Arc::new(load()?);
        let (known, weight) = &mut *lock();
        if *weight > Self::MOST_WEIGHT {
            (*known, *weight) = Default::default();
        }
        *weight += 64 + weigh(&loaded);
        known.insert(id, loaded.clone());
        Ok(loaded)
    }

    pub(super) fn forget(&self, id: NodeId) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.remove(&id);
    }
}
