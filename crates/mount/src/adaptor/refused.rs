//! Takes the bytes of a failed write out of the page cache.
//!
//! The kernel copies a write into its cache before it sends it. Older kernels mark those pages stale
//! if we refuse it, but Linux 7.3 keeps them. Readers would see bytes that were never stored, and a
//! mapping could write them over good ones.

use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use fuser::INodeNo;

use super::state::State;

/// Dropping pages may need other requests to be served, and there may be no other thread for that.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The writer keeps a partly written last page locked until our reply, unless the rest of the page
/// was cached. We cannot tell which, and a locked one needs no dropping, so we wait only this long.
const LAST_PAGE_TIMEOUT: Duration = Duration::from_millis(10);

/// Drops the `refused` range of a file that has `size` bytes. Call it before the reply, while the
/// kernel keeps other writers out.
pub(super) fn drop_pages(state: &Arc<State>, node: INodeNo, refused: Range<u64>, size: u64) {
    let page = rustix::param::page_size() as u64;
    let last = (refused.end - 1) / page * page;
    let is_partial = refused.start > last || refused.end < last + page;
    let whole = refused.start..if is_partial { last } else { refused.end };
    // Nothing beyond the end was cached.
    let partial = if is_partial && last < size { last..refused.end } else { 0..0 };
    for (range, timeout) in [(whole, TIMEOUT), (partial, LAST_PAGE_TIMEOUT)] {
        if range.is_empty() {
            continue;
        }
        let (done, finished) = mpsc::channel::<()>();
        let (shared, Range { start, end }) = (state.clone(), range.clone());
        let work = move || {
            shared.drop_pages(node, start, Some(end));
            drop(done);
        };
        match std::thread::Builder::new().spawn(work) {
            Ok(_) => drop(finished.recv_timeout(timeout)),
            Err(_) => state.drop_pages_later(node, range),
        }
    }
}
