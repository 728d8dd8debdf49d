//! One editor of a header at a time, among threads and, while the header is shared, among programs.
//!
//! cryptsetup holds a file's `flock` while it reads or writes a LUKS2 header, and waits for it
//! without end. So whoever shares a header gives that lock up, and takes it only for each edit.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use super::data_lock;
use super::lock::lock_for_edit;
use crate::{Access, Result};

#[derive(Default)]
pub(super) struct HeaderLock {
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// The thread that has the lock, and how many guards it holds.
    editor: Option<(ThreadId, usize)>,
    /// The files whose `flock` is given up.
    shared: Vec<File>,
}

impl State {
    fn unlock_files(&self) {
        self.shared.iter().for_each(|file| drop(file.unlock()));
    }
}

impl HeaderLock {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until no other thread is editing.
    fn turn(&self) -> MutexGuard<'_, State> {
        let us = thread::current().id();
        let is_taken = |state: &mut State| state.editor.is_some_and(|(editor, _)| editor != us);
        self.freed.wait_while(self.state(), is_taken).unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives up the `flock` of `files`, unless that would leave the data unguarded.
    pub(super) fn share<'a>(&self, files: impl Iterator<Item = &'a File>, access: Access) {
        let mut state = self.turn();
        let Ok(files) = files.map(File::try_clone).collect::<Result<Vec<_>, _>>() else { return };
        let guard = |file| data_lock::take(file, access == Access::ReadWrite);
        if !state.shared.is_empty() || access != Access::KeySlots && !files.iter().all(guard) {
            return;
        }
        state.shared = files;
        if state.editor.is_none() {
            state.unlock_files();
        }
    }

    /// Frees the data's lock. The next user of the files takes their `flock` again.
    pub(super) fn stop_sharing(&self) {
        self.turn().shared.drain(..).for_each(|file| data_lock::release(&file));
    }

    pub(super) fn acquire(self: &Arc<Self>, path: &Path) -> Result<Guard> {
        let mut state = self.turn();
        let guards = state.editor.map_or(0, |(_, guards)| guards);
        if guards == 0 {
            let locked = state.shared.iter().try_for_each(|file| lock_for_edit(file, path));
            locked.inspect_err(|_| state.unlock_files())?;
        }
        state.editor = Some((thread::current().id(), guards + 1));
        Ok(Guard(self.clone()))
    }
}

pub(super) struct Guard(Arc<HeaderLock>);

impl Drop for Guard {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.editor = state.editor.filter(|&(_, guards)| guards > 1).map(|(us, n)| (us, n - 1));
        if state.editor.is_none() {
            state.unlock_files();
            self.0.freed.notify_all();
        }
    }
}
