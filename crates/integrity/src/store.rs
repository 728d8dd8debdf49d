//! Blocks with their tags, which change together. Nothing here knows what a tag means.
//!
//! Writes gather in memory. A flush, or a full batch, commits them to the journal and then copies
//! them home, on the calling thread, while other threads read and fill the next batch.

use std::io;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use sectorlock_block::{BlockDevice, Error, Operation, Result};

use crate::geometry::Geometry;
use crate::home::Home;
use crate::journal::{Batch, Recovery, Ring};

pub(crate) struct Store {
    home: Home<Box<dyn BlockDevice>>,
    journalled: bool,
    /// Overlaid until the first write, so that only reading leaves the device as it was.
    recovery: RwLock<Option<Recovery>>,
    recovered: AtomicBool,
    pending: RwLock<Pending>,
    /// Held for a whole commit, and taken before either lock above.
    committer: Mutex<Option<Committer>>,
    /// After a failed write or flush nothing is known of the device, so nothing more is written.
    failure: OnceLock<(io::ErrorKind, String)>,
}

/// Blocks that are newer than their homes.
struct Pending {
    filling: Batch,
    committing: Option<Arc<Batch>>,
}

struct Committer {
    ring: Ring,
    /// The last batch, kept for its memory.
    spare: Option<Batch>,
}

impl Store {
    pub(crate) fn new(
        home: Home<Box<dyn BlockDevice>>,
        recovery: Recovery,
        journalled: bool,
    ) -> Self {
        Self {
            pending: Pending { filling: Batch::new(home.geometry()), committing: None }.into(),
            home,
            journalled,
            recovery: Some(recovery).into(),
            recovered: false.into(),
            committer: None.into(),
            failure: OnceLock::new(),
        }
    }

    pub(crate) fn home(&self) -> &Home<Box<dyn BlockDevice>> {
        &self.home
    }

    pub(crate) fn read(&self, first: u64, data: &mut [u8], tags: &mut [u8]) -> Result<()> {
        let count = data.len() / self.home.geometry().block_size;
        let blocks = first..first + count as u64;
        // Newer copies are taken first: one that leaves memory meanwhile has arrived home by then.
        let mut newer = Batch::new(self.home.geometry());
        if self.recovered.load(Ordering::Acquire) {
            let pending = self.pending.read();
            for batch in pending.committing.as_deref().into_iter().chain([&pending.filling]) {
                batch.range(blocks.clone()).for_each(|(at, data, tag)| newer.insert(at, data, tag));
            }
        } else if let Some(recovery) = &*self.recovery.read() {
            recovery.fetch(self.home.device(), blocks, &mut newer)?;
        }
        if newer.len() < count {
            self.home.read(first, data, tags)?;
        }
        newer.overlay(first, data, tags);
        Ok(())
    }

    pub(crate) fn write(&self, first: u64, data: &[u8], tags: &[u8]) -> Result<()> {
        self.recover()?;
        if !self.journalled {
            return self.change(Operation::Write, || self.home.write(first, data, tags));
        }
        let geometry @ &Geometry { block_size, tag_size, .. } = self.home.geometry();
        let limit = Ring::batch_limit(geometry);
        let contents = data.chunks_exact(block_size).zip(tags.chunks_exact(tag_size));
        let mut blocks = (first..).zip(contents).peekable();
        loop {
            self.check_healthy(Operation::Write)?;
            let mut pending = self.pending.write();
            for (block, (data, tag)) in blocks.by_ref().take(limit - pending.filling.len()) {
                pending.filling.insert(block, data, tag);
            }
            drop(pending);
            if blocks.peek().is_none() {
                return Ok(());
            }
            self.with_committer(Operation::Write, |committer| {
                // Another thread may have made room while this one waited.
                let full = self.pending.read().filling.len() == limit;
                if full { self.commit(committer) } else { Ok(()) }
            })?;
        }
    }

    pub(crate) fn flush(&self) -> Result<()> {
        if self.journalled && self.recovered.load(Ordering::Acquire) {
            return self.with_committer(Operation::Flush, |committer| self.commit(committer));
        }
        self.flush_device()
    }

    /// Flushes what has reached the device, and commits nothing.
    pub(crate) fn flush_device(&self) -> Result<()> {
        self.change(Operation::Flush, || self.home.device().flush())
    }

    /// Makes everything durable at home and empties the journal, if anything has been written.
    pub(crate) fn checkpoint(&self) -> Result<()> {
        if !self.journalled && self.recovered.load(Ordering::Acquire) {
            return self.flush();
        }
        self.with_committer(Operation::Flush, |committer| {
            self.commit(committer)?;
            committer.ring.clear(self.home.device())
        })
    }

    /// Replays and empties the journal that was found at opening. Every write comes after this.
    pub(crate) fn recover(&self) -> Result<()> {
        if self.recovered.load(Ordering::Acquire) {
            return Ok(());
        }
        let mut committer = self.committer.lock();
        self.change(Operation::Write, || {
            self.recovery.read().iter().try_for_each(|recovery| recovery.replay(&self.home))?;
            let Some(recovery) = self.recovery.write().take() else { return Ok(()) };
            let ring = recovery.into_empty_ring(self.home.device())?;
            *committer = Some(Committer { ring, spare: None });
            self.recovered.store(true, Ordering::Release);
            Ok(())
        })
    }

    /// Runs `work` unless nothing has ever been written.
    fn with_committer(
        &self,
        operation: Operation,
        work: impl FnOnce(&mut Committer) -> Result<()>,
    ) -> Result<()> {
        let mut committer = self.committer.lock();
        self.change(operation, || committer.as_mut().map_or(Ok(()), work))
    }

    fn commit(&self, Committer { ring, spare }: &mut Committer) -> Result<()> {
        let batch = {
            let mut pending = self.pending.write();
            if pending.filling.len() == 0 {
                return Ok(());
            }
            let empty = spare.take().unwrap_or_else(|| Batch::new(self.home.geometry()));
            let batch = Arc::new(mem::replace(&mut pending.filling, empty));
            pending.committing.insert(batch).clone()
        };
        // If either fails the batch stays in memory, and reads go on seeing it.
        ring.commit(self.home.device(), &batch)?;
        batch.write_home(&self.home)?;
        self.pending.write().committing = None;
        *spare = Arc::into_inner(batch);
        spare.iter_mut().for_each(Batch::clear);
        Ok(())
    }

    fn change(&self, operation: Operation, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.check_healthy(operation)?;
        work().inspect_err(|error| {
            let kind = match error {
                Error::Io { cause, .. } => cause.kind(),
                _ => io::ErrorKind::Other,
            };
            self.failure.get_or_init(|| (kind, format!("earlier, {error}")));
        })
    }

    fn check_healthy(&self, operation: Operation) -> Result<()> {
        self.failure.get().map_or(Ok(()), |(kind, text)| {
            Err(Error::io(operation, 0, io::Error::new(*kind, text.as_str())))
        })
    }
}
