//! Whether an open container can still be found on its host, and still holds what we wrote.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::fs::AtFlags;
use rustix::io::Errno;

use super::overwrite_detector::OverwriteDetector;
use super::{Directory, Identity, open_parent};

/// NFS and libfuse delete an open file by giving it such a name until it is closed.
const DELETED_PREFIXES: [&[u8]; 2] = [b".nfs0", b".fuse_hidden0"];

/// What has become of an open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It has its name, or a new one.
    Present,
    /// Another file has taken its name, but a hard link keeps it. Writes still last.
    Superseded,
    /// It was deleted or overwritten, so nothing that is written would be seen again.
    Lost,
}

/// A directory and a name in it. The directory is held open, so that a mount on top of it, or a
/// new name for it, makes no difference.
type Place = (Directory, Vec<u8>);

#[derive(Default)]
pub(super) struct Presence {
    /// Where the file was last seen. A device has no place, nor has a file that is being made.
    place: Mutex<Option<Place>>,
    /// The file opened by its name. One that was made without a name never shows it in `/proc`.
    by_name: OnceLock<OwnedFd>,
    pub(super) detector: OverwriteDetector,
    lost: AtomicBool,
}

impl Presence {
    fn place(&self) -> MutexGuard<'_, Option<Place>> {
        self.place.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on, expects to find the file at `path`, or wherever it is moved from there.
    pub(super) fn watch(&self, path: &Path) -> rustix::io::Result<()> {
        *self.place() = Some(open_parent(path)?);
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags};
            let by_name = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            let _ = by_name.map(|by_name| self.by_name.set(by_name));
        }
        Ok(())
    }

    /// The path that leads to `file` now, as far as Linux's `/proc` knows one.
    pub(super) fn current_path(&self, file: &File) -> Option<PathBuf> {
        let identity = Identity::of(&rustix::fs::fstat(file).ok()?);
        let link = format!("/proc/self/fd/{}", self.by_name.get()?.as_raw_fd());
        let mut path = std::fs::read_link(&link).ok()?;
        // It may be renamed again between the two calls.
        while Identity::at(&path) != Some(identity) {
            path = std::fs::read_link(&link).ok().filter(|next| *next != path)?;
        }
        Some(path)
    }

    /// Whether [`check`](Self::check) has ever found the file lost.
    pub(super) fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Acquire)
    }

    pub(super) fn check(&self, file: &File) -> State {
        let Some(state) = self.place().as_mut().map(|place| self.follow(file, place)) else {
            return State::Present;
        };
        if state == State::Lost || self.detector.sees_change(file) {
            self.lost.store(true, Ordering::Release);
        }
        if self.is_lost() { State::Lost } else { state }
    }

    /// Looks for `file` at `place`, which is updated if the file has moved.
    fn follow(&self, file: &File, place: &mut Place) -> State {
        // A network host's passing trouble is no proof, and will show in the I/O itself.
        let ours = match rustix::fs::fstat(file) {
            Ok(ours) => ours,
            Err(Errno::NOENT | Errno::STALE) => return State::Lost,
            Err(_) => return State::Present,
        };
        let name_is_taken = match rustix::fs::statat(&place.0, &place.1[..], AtFlags::empty()) {
            Ok(there) if Identity::of(&there) != Identity::of(&ours) => true,
            Err(Errno::NOENT | Errno::STALE) => false,
            _ => return State::Present,
        };
        if let Some(moved) = self.current_path(file).and_then(|path| open_parent(&path).ok()) {
            if DELETED_PREFIXES.iter().any(|prefix| moved.1.starts_with(prefix)) {
                return State::Lost;
            }
            *place = moved;
            return State::Present;
        }
        match name_is_taken {
            _ if ours.st_nlink == 0 || !counts_links(file) => State::Lost,
            true => State::Superseded,
            false => State::Present,
        }
    }
}

/// Many FUSE hosts show one link for every file, even a deleted one.
#[cfg(target_os = "linux")]
fn counts_links(file: &File) -> bool {
    const FUSE_SUPER_MAGIC: rustix::fs::FsWord = 0x6573_5546;
    rustix::fs::fstatfs(file).is_ok_and(|host| host.f_type != FUSE_SUPER_MAGIC)
}

#[cfg(not(target_os = "linux"))]
fn counts_links(_: &File) -> bool {
    true
}
