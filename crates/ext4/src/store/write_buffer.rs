//! File data on its way to the device.
//!
//! Neighbouring writes become one, and the writer need not wait for the cipher and the host.
//! The device may reorder writes between flushes anyway, so a crash leaves nothing new.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::Result;

/// The longest run, which is also the most that NFS takes in one request.
pub(super) const MAX_RUN: usize = 1 << 20;

/// A run of this length waits for no more neighbours.
const FULL_RUN: usize = MAX_RUN / 2;

/// Beyond this many runs, a writer has to send one itself.
const MAX_RUNS: usize = 4;

/// Neighbouring bytes. While it is being sent it is shared, and so cannot be added to.
#[derive(Default)]
struct Run {
    offset: u64,
    data: Vec<u8>,
}

impl Run {
    fn overlap(&self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let end = bytes.end.min(self.offset + self.data.len() as u64);
        Some(bytes.start.max(self.offset)..end).filter(|common| !common.is_empty())
    }

    /// Takes `data` if it starts in the run or at its end, and fits.
    fn absorb(&mut self, offset: u64, data: &[u8]) -> bool {
        let at = offset.checked_sub(self.offset).filter(|&at| at <= self.data.len() as u64);
        let Some(at) = at.map(|at| at as usize).filter(|at| at + data.len() <= MAX_RUN) else {
            return false;
        };
        let (replacing, adding) = data.split_at(data.len().min(self.data.len() - at));
        self.data[at..][..replacing.len()].copy_from_slice(replacing);
        self.data.extend_from_slice(adding);
        true
    }
}

#[derive(Default)]
struct Queue {
    /// Oldest first. A run leaves only when the device has it, so what failed can still be read.
    runs: VecDeque<Arc<Run>>,
    /// Buffers of runs that have left, since new memory costs page faults.
    spare: Vec<Vec<u8>>,
}

impl Queue {
    fn ready(&self) -> impl Iterator<Item = &Arc<Run>> {
        let is_open = self.runs.back().is_some_and(|last| last.data.len() < FULL_RUN);
        self.runs.iter().take(self.runs.len() - usize::from(is_open))
    }
}

/// Writes to the device.
pub(super) type Sink<'a> = &'a dyn Fn(u64, &[u8]) -> Result<()>;

#[derive(Default)]
pub(super) struct WriteBuffer {
    queue: Mutex<Queue>,
    /// Held while a run is sent, so that runs arrive in order. It is taken before `queue`.
    sending: Mutex<()>,
}

impl WriteBuffer {
    /// Takes up to [`MAX_RUN`] bytes.
    pub(super) fn add(&self, offset: u64, data: &[u8], sink: Sink<'_>) -> Result<()> {
        loop {
            let mut queue = self.queue.lock();
            let last = queue.runs.back_mut().and_then(Arc::get_mut);
            if last.is_some_and(|last| last.absorb(offset, data)) {
                return Ok(());
            }
            if queue.runs.len() < MAX_RUNS {
                let mut room = queue.spare.pop().unwrap_or_else(|| Vec::with_capacity(MAX_RUN));
                room.clear();
                room.extend_from_slice(data);
                queue.runs.push_back(Arc::new(Run { offset, data: room }));
                return Ok(());
            }
            drop(queue);
            let mut sending = self.sending.lock();
            if self.queue.lock().runs.len() >= MAX_RUNS {
                self.send_oldest(&mut sending, sink)?;
            }
        }
    }

    /// Fills the parts of `buffer` that wait here, and gives them as sorted ranges of the device.
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Vec<Range<u64>> {
        let wanted = offset..offset.saturating_add(buffer.len() as u64);
        let mut filled = Vec::new();
        for run in &self.queue.lock().runs {
            let Some(common) = run.overlap(&wanted) else { continue };
            let from = |base: u64| (common.start - base) as usize..(common.end - base) as usize;
            buffer[from(offset)].copy_from_slice(&run.data[from(run.offset)]);
            filled.push(common);
        }
        filled.sort_unstable_by_key(|part| part.start);
        filled
    }

    pub(super) fn overlaps(&self, offset: u64, length: u64) -> bool {
        let bytes = offset..offset.saturating_add(length);
        self.queue.lock().runs.iter().any(|run| run.overlap(&bytes).is_some())
    }

    pub(super) fn backlog(&self) -> usize {
        self.queue.lock().ready().map(|run| run.data.len()).sum()
    }

    /// Sends the runs that will not grow, unless another thread is sending.
    pub(super) fn send_backlog(&self, sink: Sink<'_>) -> Result<()> {
        let Some(mut sending) = self.sending.try_lock() else { return Ok(()) };
        while self.backlog() > 0 {
            self.send_oldest(&mut sending, sink)?;
            // A busy writer must not keep a sync waiting.
            MutexGuard::bump(&mut sending);
        }
        Ok(())
    }

    /// Sends all that was added before the call.
    pub(super) fn send_all(&self, sink: Sink<'_>) -> Result<()> {
        let mut sending = self.sending.lock();
        let count = self.queue.lock().runs.len();
        (0..count).try_for_each(|_| self.send_oldest(&mut sending, sink))
    }

    fn send_oldest(&self, _sending: &mut MutexGuard<'_, ()>, sink: Sink<'_>) -> Result<()> {
        let Some(run) = self.queue.lock().runs.front().cloned() else { return Ok(()) };
        sink(run.offset, &run.data)?;
        let mut queue = self.queue.lock();
        queue.runs.pop_front();
        queue.spare.extend(Arc::into_inner(run).map(|run| run.data));
        Ok(())
    }
}
