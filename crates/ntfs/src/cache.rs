//! Keeps the nodes and listings that were lately used.

use std::sync::Arc;

use quick_cache::{OptionsBuilder, Weighter, sync};

use crate::NodeId;

/// In runs or names.
const CAPACITY: usize = 1 << 18;
const LEAST_WEIGHT: usize = 64;

pub(crate) type Cache<T> = sync::Cache<NodeId, Arc<T>, Weight<T>>;

pub(crate) struct Weight<T>(fn(&T) -> usize);

impl<T> Clone for Weight<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<T> Weighter<NodeId, Arc<T>> for Weight<T> {
    /// Capped so that even a huge directory is kept, or each lookup in it would read it anew.
    fn weight(&self, _: &NodeId, value: &Arc<T>) -> u64 {
        (LEAST_WEIGHT + self.0(value)).min(CAPACITY / 2) as u64
    }
}

pub(crate) fn new<T>(weigh: fn(&T) -> usize) -> Cache<T> {
    // More shards would divide the capacity, and leave none large enough for such a directory.
    let options = OptionsBuilder::new()
        .shards(1)
        .estimated_items_capacity(CAPACITY / LEAST_WEIGHT)
        .weight_capacity(CAPACITY as u64)
        .build()
        .expect("both capacities are given");
    Cache::with_options(options, Weight(weigh), Default::default(), Default::default())
}

#[test]
fn an_item_heavier_than_the_whole_cache_is_kept() {
    let cache = new(|&weight| weight);
    for id in (0..10_000).map(NodeId) {
        cache.insert(id, Arc::new(100));
        cache.get(&id);
    }
    cache.insert(NodeId(u64::MAX), Arc::new(16 * CAPACITY));
    assert!(cache.get(&NodeId(u64::MAX)).is_some());
    assert!(cache.weight() <= CAPACITY as u64);
}
