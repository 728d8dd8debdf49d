//! Locks on parts of files. They are held across data I/O, which the metadata lock never is.

use std::ops::Range;

use parking_lot::{Condvar, Mutex};

/// All of a file, in blocks.
pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

struct Request {
    ticket: u64,
    node: u64,
    blocks: Range<u64>,
    access: Access,
}

impl Request {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.node == other.node
            && self.blocks.start < other.blocks.end
            && other.blocks.start < self.blocks.end
            && (self.access == Access::Exclusive || other.access == Access::Exclusive)
    }
}

#[derive(Default)]
struct Queue {
    /// At most one for each thread, oldest first. Each waits only for older ones, so none starves.
    requests: Vec<Request>,
    last_ticket: u64,
}

#[derive(Default)]
pub(crate) struct RangeLocks {
    queue: Mutex<Queue>,
    released: Condvar,
}

pub(crate) struct RangeGuard<'a> {
    locks: &'a RangeLocks,
    ticket: u64,
}

impl RangeLocks {
    pub(crate) fn lock(
        &self,
        node: crate::NodeId,
        blocks: Range<u64>,
        access: Access,
    ) -> RangeGuard<'_> {
        let mut queue = self.queue.lock();
        queue.last_ticket += 1;
        let ticket = queue.last_ticket;
        queue.requests.push(Request { ticket, node: node.0, blocks, access });
        self.released.wait_while(&mut queue, |queue| {
            let own = queue.requests.partition_point(|request| request.ticket < ticket);
            queue.requests[..own].iter().any(|older| older.conflicts_with(&queue.requests[own]))
        });
        RangeGuard { locks: self, ticket }
    }
}

impl Drop for RangeGuard<'_> {
    fn drop(&mut self) {
        self.locks.queue.lock().requests.retain(|request| request.ticket != self.ticket);
        self.locks.released.notify_all();
    }
}
