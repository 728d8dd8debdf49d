use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock};
use sectorlock_block::BlockDevice;

use crate::directory::PAST_DOTS;
use crate::nodes::ROOT;
use crate::ondisk::slot::READ_ONLY;
use crate::state::State;
use crate::store::Device;
use crate::{DirEntry, Error, Metadata, NodeId, OpenOptions, RenameMode, Report, Result, Summary};

/// An open FAT or exFAT. Any thread may call it: reads of files run side by side, and changes one
/// at a time. Names match in any case. Dropping it closes it, but only [`close`](Self::close)
/// reports a failure.
///
/// FAT has no inode numbers, so a [`NodeId`] holds only while the filesystem is open, and must not
/// be used once its node has neither a name nor a pin. It survives renames. Of files without a pin,
/// that holds for the 32,768 last used.
///
/// # Errors
/// Each method fails as its system call would. Any may also meet [`Error::Corrupt`] or
/// [`Error::Device`]. If the device fails during a change, all later ones are [`Error::Failed`].
pub struct Fat {
    /// Shared while file data is read without `state`, so that its clusters cannot change hands.
    changing: RwLock<()>,
    state: Mutex<State>,
    device: Device,
    summary: Summary,
    damage: Option<String>,
}

#[expect(clippy::missing_errors_doc, reason = "the type documents them once")]
impl Fat {
    /// Opens the filesystem on `device`, or fails with [`Error::Unrecognised`].
    ///
    /// One that was not closed is walked first. A rename that a crash interrupted is taken back,
    /// in memory if it is read-only, and any damage but a leak makes it read-only. Nothing else is
    /// written before the first change.
    pub fn open(device: impl BlockDevice + 'static, options: &OpenOptions) -> Result<Self> {
        let mut state = State::open(Arc::new(device), options)?;
        let summary =
            Summary { label: state.label().unwrap_or_default(), ..state.layout.summary() };
        let mut damage = None;
        if state.read_marks()?
            && let Err(error) = state.recover()
        {
            let reason = damage.insert(format!("it needs fsck.fat after a crash ({error})"));
            state.frozen.get_or_insert_with(|| reason.clone());
        }
        let device = state.store.device.clone();
        Ok(Self { changing: RwLock::new(()), state: Mutex::new(state), device, summary, damage })
    }

    fn exclusively<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let _alone = self.changing.write();
        let mut state = self.state.lock();
        let outcome = work(&mut state);
        // Even a failed read may have left the change half made.
        if let Err(Error::Device(error)) = &outcome {
            state.store.failure.get_or_insert_with(|| error.to_string());
        }
        outcome
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.exclusively(|state| {
            state.begin()?;
            state.commit_if_crowded()?;
            change(state)
        })
    }

    /// The root directory.
    pub fn root(&self) -> NodeId {
        ROOT
    }

    /// Its type, sizes, label and serial number.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// How many clusters new data can take. The first call reads the whole table.
    pub fn free_clusters(&self) -> Result<u32> {
        self.state.lock().free_clusters()
    }

    /// The offset on the device just past the last cluster in use. It reads the whole table.
    pub fn used_end(&self) -> Result<u64> {
        self.state.lock().used_end()
    }

    /// Why it takes no changes, if it takes none.
    pub fn read_only_reason(&self) -> Option<String> {
        let state = self.state.lock();
        state.store.failure.clone().or_else(|| state.frozen.clone())
    }

    /// The damage that opening found after a crash, which keeps it read-only.
    pub fn damage(&self) -> Option<String> {
        self.damage.clone()
    }

    /// Stops all writing at once, as a failed write does. What was not yet durable is lost.
    pub fn set_read_only(&self, reason: &str) {
        let mut state = self.state.lock();
        if state.frozen.is_none() {
            state.store.failure.get_or_insert_with(|| reason.to_owned());
        }
    }

    /// Finds a name, or its short alias, in a directory. `.` and `..` work.
    pub fn lookup(&self, dir: NodeId, name: &str) -> Result<Metadata> {
        let mut state = self.state.lock();
        let id = state.lookup(dir, name)?;
        state.metadata(id)
    }

    /// What `stat` shows of a node.
    pub fn metadata(&self, id: NodeId) -> Result<Metadata> {
        self.state.lock().metadata(id)
    }

    /// The names in a directory, without `.` and `..`. An error is the last item. The directory may
    /// be changed meanwhile.
    pub fn read_dir(&self, dir: NodeId) -> impl Iterator<Item = Result<DirEntry>> {
        self.read_dir_from(dir, PAST_DOTS)
    }

    /// Resumes a listing at an entry's [`next`](DirEntry::next), or at 0 starts one that has `.` and
    /// `..`. Cursors survive changes to the directory. Damaged entries are an error at its end.
    pub fn read_dir_from(
        &self,
        dir: NodeId,
        cursor: u64,
    ) -> impl Iterator<Item = Result<DirEntry>> {
        let mut cursor = Some(cursor);
        std::iter::from_fn(move || {
            let entry = self.state.lock().next_entry(dir, cursor.take()?).transpose()?;
            Some(entry.inspect(|entry| cursor = Some(entry.next)))
        })
    }

    /// Reads from a file. The count is short only at its end.
    pub fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let _shared = self.changing.read();
        let (entry, chain) = self.state.lock().file(id)?;
        let count = entry.size.saturating_sub(offset).min(buffer.len() as u64);
        let mut done = 0;
        for (at, length) in chain.pieces(offset, entry.valid.min(offset + count)) {
            self.device.read_at(at, &mut buffer[done..][..length as usize])?;
            done += length as usize;
        }
        buffer[done..count as usize].fill(0);
        Ok(count as usize)
    }

    /// Writes to a file, after zeros if `offset` is past its end. The count is short only when
    /// space runs out, or the file reaches its largest size.
    pub fn write(&self, id: NodeId, offset: u64, data: &[u8]) -> Result<usize> {
        self.change(|state| state.write(id, offset, data))
    }

    /// Cuts a file, or extends it with zeros.
    pub fn set_size(&self, id: NodeId, size: u64) -> Result<()> {
        self.change(|state| state.set_size(id, size))
    }

    /// Extends a file with zeros, unless it has `size` bytes already.
    pub fn extend(&self, id: NodeId, size: u64) -> Result<()> {
        self.change(
            |state| if state.file(id)?.0.size < size { state.set_size(id, size) } else { Ok(()) },
        )
    }

    /// Sets the modification time, clamped to the years 1980 to 2107. The root keeps none.
    pub fn set_modified(&self, id: NodeId, time: SystemTime) -> Result<()> {
        self.change(|state| state.amend(id, |short| short.set_modified(time)))
    }

    /// Sets the day of the last access. The root keeps none.
    pub fn set_accessed(&self, id: NodeId, time: SystemTime) -> Result<()> {
        self.change(|state| state.amend(id, |short| short.set_accessed(time)))
    }

    /// Sets or clears a node's read-only attribute.
    pub fn set_read_only_attribute(&self, id: NodeId, on: bool) -> Result<()> {
        self.change(|state| state.amend(id, |short| short.set(READ_ONLY, on)))
    }

    /// Makes an empty file.
    pub fn create_file(&self, dir: NodeId, name: &str) -> Result<Metadata> {
        self.change(|state| state.create_file(dir, name).and_then(|id| state.metadata(id)))
    }

    /// Makes an empty directory.
    pub fn create_dir(&self, dir: NodeId, name: &str) -> Result<Metadata> {
        self.change(|state| state.create_dir(dir, name).and_then(|id| state.metadata(id)))
    }

    /// Makes a file with no name, pinned once, for [`link`](Self::link) to name.
    pub fn create_unlinked(&self) -> Result<Metadata> {
        self.change(|state| {
            let id = state.create_unlinked();
            state.metadata(id)
        })
    }

    /// Names a file that has no name. A second name is [`Error::Unsupported`].
    pub fn link(&self, id: NodeId, dir: NodeId, name: &str) -> Result<Metadata> {
        self.change(|state| state.link(id, dir, name).and_then(|()| state.metadata(id)))
    }

    /// Removes a file's name.
    pub fn unlink(&self, dir: NodeId, name: &str) -> Result<()> {
        self.change(|state| state.remove(dir, name, false))
    }

    /// Removes an empty directory.
    pub fn remove_dir(&self, dir: NodeId, name: &str) -> Result<()> {
        self.change(|state| state.remove(dir, name, true))
    }

    /// Moves a name, and waits for the device. A name that is replaced keeps its case, and has the
    /// old contents or the new whenever a crash comes. [`RenameMode::Exchange`] is refused.
    pub fn rename(
        &self,
        from_dir: NodeId,
        from: &str,
        to_dir: NodeId,
        to: &str,
        mode: RenameMode,
    ) -> Result<()> {
        let replace = match mode {
            RenameMode::Replace => true,
            RenameMode::NoReplace => false,
            // Programs fall back to plain renames on EINVAL.
            _ => return Err(Error::InvalidArgument("FAT cannot exchange two names in one step")),
        };
        self.change(|state| state.rename((from_dir, from), (to_dir, to), replace))
    }

    /// Keeps a node and its number alive after its name goes. Pins are counted.
    pub fn pin(&self, id: NodeId) {
        *self.state.lock().nodes.pins.entry(id).or_default() += 1;
    }

    /// Takes back `count` pins, and frees a node that has neither pins nor a name.
    pub fn unpin(&self, id: NodeId, count: u64) -> Result<()> {
        self.exclusively(|state| {
            match state.nodes.pins.remove(&id) {
                Some(pins) if pins > count => drop(state.nodes.pins.insert(id, pins - count)),
                _ if state.frozen.is_none() => state.reap(id)?,
                _ => {}
            }
            Ok(())
        })
    }

    /// Makes every change so far durable. It costs nothing if there is none.
    pub fn sync(&self) -> Result<()> {
        self.exclusively(State::commit)
    }

    /// Frees the nodes that only pins kept, makes everything durable, and takes no more changes.
    pub fn close(&self) -> Result<()> {
        self.exclusively(State::close)
    }

    /// Reads every directory and file, telling `progress` how many bytes are done of how many.
    /// `progress` must not call the filesystem. Leaked clusters are no damage, and are not listed.
    pub fn check(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Report> {
        Ok(self.state.lock().check(progress))
    }
}

impl Drop for Fat {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = self.close();
        }
    }
}

impl fmt::Debug for Fat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Fat").field(&self.summary).finish()
    }
}
