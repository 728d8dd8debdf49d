//! The open filesystem: its locks, and how operations become commits.
//!
//! Locks are taken in this order: a file's range, the journal's writer, the metadata, the pins.

use std::fmt;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::journal::writer::Writer;
use crate::ondisk::inode;
use crate::range_lock::RangeLocks;
use crate::store::disk::Disk;
use crate::store::range_set::RangeSet;
use crate::store::state::State;
use crate::{Damage, Error, NodeId, Provisioner, Result};

pub(crate) const MAX_NAME_LENGTH: usize = 255;

/// An open ext2, ext3 or ext4 filesystem. Most of its operations are those of
/// [`Filesystem`](crate::Filesystem).
///
/// Every method may be called from many threads at once. None checks permissions, and an
/// operation that fails changes no metadata. Changes are durable after [`sync`](Self::sync), which
/// a long-lived caller should also call every few seconds; or at once, for a node that
/// `chattr +S` or `+D` has marked. Dropping it closes it, but only [`close`](Self::close) reports
/// an error.
///
/// Each method fails as its system call would. Any may give [`Error::NotFound`] for a node that
/// does not exist, [`Error::Corrupt`] or [`Error::Device`]. One that changes something may also
/// give [`Error::ReadOnly`], [`Error::NoSpace`], or [`Error::NotPermitted`] for an immutable file.
pub struct Ext4 {
    pub(crate) disk: Arc<Disk>,
    pub(crate) state: Mutex<State>,
    pub(crate) writer: Mutex<Writer>,
    pub(crate) ranges: RangeLocks,
    /// Counts by inode number. They are narrow because the kernel may hold millions.
    pub(crate) pins: Mutex<HashMap<u32, u32>>,
    pub(crate) block_size: u64,
    /// Why no new change is accepted, though earlier ones may still be committed.
    pub(crate) read_only: OnceLock<String>,
    pub(crate) damage: Option<Damage>,
    pub(crate) missing_changes: Option<Damage>,
    pub(crate) provisioner: Option<Arc<dyn Provisioner>>,
    pub(crate) operation_limit: u64,
    pub(crate) used_at_open: (u64, u32),
    transaction_limit: usize,
    discard: bool,
}

impl Ext4 {
    pub(crate) fn assemble(
        disk: Arc<Disk>,
        mut state: State,
        writer: Writer,
        discard: bool,
    ) -> Self {
        state.provisioning.log_start = writer.next_blocks(0);
        Self {
            disk,
            block_size: state.layout.block_size,
            provisioner: state.provisioning.provisioner.clone(),
            used_at_open: state.used(),
            operation_limit: writer.operation_limit(),
            transaction_limit: writer.transaction_limit(),
            state: Mutex::new(state),
            writer: Mutex::new(writer),
            ranges: RangeLocks::default(),
            pins: Mutex::default(),
            read_only: OnceLock::new(),
            damage: None,
            missing_changes: None,
            discard,
        }
    }

    /// The root directory.
    pub fn root(&self) -> NodeId {
        NodeId(inode::ROOT.into())
    }

    /// Makes everything so far durable. It costs nothing if nothing has changed.
    ///
    /// # Errors
    /// [`Error::Device`], and from then on [`Error::Failed`].
    pub fn sync(&self) -> Result<()> {
        self.commit(&mut self.writer.lock())
    }

    /// Deletes the nodes that only pins kept, makes everything durable, and marks the filesystem
    /// as clean. It is read-only afterwards.
    ///
    /// # Errors
    /// As [`sync`](Self::sync).
    pub fn close(&self) -> Result<()> {
        self.pins.lock().clear();
        let reaped = if self.check_writable().is_ok() { self.reap_all() } else { Ok(()) };
        self.leave_headroom();
        // A failed write shows in the commit that follows.
        let _ = self.check_writable().and_then(|()| self.catch_up_backups());
        {
            // Under the lock, so that no operation is half way.
            let _state = self.state.lock();
            self.read_only.get_or_init(|| "it is closed".into());
        }
        self.checkpoint_and_mark_clean().and(reaped)
    }

    /// Commits, and leaves the device as that of a filesystem that is not in use.
    pub(crate) fn checkpoint_and_mark_clean(&self) -> Result<()> {
        let mut writer = self.writer.lock();
        self.commit(&mut writer)?;
        let (logged, layout, written_before) = self
            .inspect(|state| Ok((state.cache.logged(), state.layout, state.lifetime_bytes(0))))?;
        writer
            .finish(&logged, &layout, written_before)
            .inspect_err(|error| self.disk.fail(&error.to_string()))?;
        self.state.lock().cache.finish_checkpoint();
        Ok(())
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.disk.failure().is_some() || self.read_only.get().is_some() {
            true => Err(Error::ReadOnly),
            false => Ok(()),
        }
    }

    /// Whether `error` comes from what was read, and so leaves the filesystem able to write.
    pub(crate) fn is_damage(&self, error: &Error) -> bool {
        matches!(error, Error::Corrupt(_) | Error::NotFound | Error::Device(_))
            && self.disk.failure().is_none()
    }

    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        look(&mut self.state.lock())
    }

    /// Runs an operation whole or not at all, within one transaction. It may be run again.
    pub(crate) fn transact<T>(
        &self,
        mut operation: impl FnMut(&mut State) -> Result<T>,
    ) -> Result<T> {
        let mut reclaimed = false;
        loop {
            let mut state = self.state.lock();
            self.check_writable()?;
            if state.transaction_size() < self.transaction_limit && !self.disk.count.needs_commit()
            {
                let guard = PanicGuard(&self.disk);
                let outcome = state.atomically(&mut operation);
                std::mem::forget(guard);
                let must_commit = std::mem::take(&mut state.must_commit);
                match outcome {
                    Ok(value) if must_commit => {
                        drop(state);
                        return self.sync().map(|()| value);
                    }
                    // Freed blocks become usable with the next commit.
                    Err(Error::NoSpace) if !reclaimed && state.busy_blocks.total() > 0 => {
                        reclaimed = true;
                    }
                    Err(lack @ (Error::NoSpace | Error::NoInodes))
                        if self.provisioner.is_some() && !state.provisioning.was_refused =>
                    {
                        let blocks = state.layout.blocks;
                        drop(state);
                        self.grow_on_demand(blocks, lack)?;
                        reclaimed = false;
                        continue;
                    }
                    outcome => return outcome,
                }
            }
            drop(state);
            self.sync()?;
        }
    }

    /// Any failure is final: the transaction is sealed, and later ones build on it.
    pub(crate) fn commit(&self, writer: &mut Writer) -> Result<()> {
        self.disk.check_healthy()?;
        self.try_commit(writer).inspect_err(|error| self.disk.fail(&error.to_string()))
    }

    fn try_commit(&self, writer: &mut Writer) -> Result<()> {
        let (sealed, layout, logged) =
            self.inspect(|state| Ok((state.seal()?, state.layout, state.cache.logged_count())))?;
        let Some(transaction) = sealed else { return self.disk.flush() };
        writer.commit(&transaction, &layout)?;
        drop(transaction.blocks);
        if writer.needs_checkpoint(logged) || !self.reserve_log(writer, logged) {
            let logged = self.state.lock().cache.logged();
            writer.checkpoint(&logged)?;
            self.state.lock().cache.finish_checkpoint();
        }
        self.discard_freed(&transaction.freed)?;
        self.release_freed(&mut self.state.lock(), &transaction.freed);
        Ok(())
    }

    /// Whether the log has storage for the next commit. If not, it must start again.
    fn reserve_log(&self, writer: &Writer, logged: usize) -> bool {
        let provisioning = &mut self.state.lock().provisioning;
        writer.next_blocks(logged).into_iter().all(|run| provisioning.reserve_table(run).is_ok())
    }

    pub(crate) fn discard_freed(&self, freed: &RangeSet) -> Result<()> {
        freed.runs().filter(|_| self.discard).try_for_each(|blocks| {
            let length = (blocks.end - blocks.start) * self.block_size;
            self.disk.discard(blocks.start * self.block_size, length)
        })
    }

    pub(crate) fn release_freed(&self, state: &mut State, freed: &RangeSet) {
        for blocks in freed.runs() {
            if self.discard {
                state.provisioning.note_discard(blocks.clone());
            }
            state.release_blocks(blocks, false);
        }
    }

    /// Flushes what did not pass through [`Disk`], such as a new size. `_turn` keeps a commit from
    /// flushing at the same time, when only one of the two would hear of a failure.
    pub(crate) fn flush_device(&self, _turn: &mut Writer) -> Result<()> {
        self.check_writable()?;
        Ok(self.disk.device().flush().inspect_err(|error| self.disk.fail(&error.to_string()))?)
    }
}

/// Dropped only by a panic, which may leave an operation half done: that must never be committed.
pub(crate) struct PanicGuard<'a>(pub(crate) &'a Disk);

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        self.0.fail("an internal error interrupted an operation");
    }
}

impl Drop for Ext4 {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl fmt::Debug for Ext4 {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Ext4").field("block_size", &self.block_size).finish_non_exhaustive()
    }
}
