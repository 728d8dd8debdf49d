//! The FUSE adaptor: it answers the kernel's requests from a filesystem, or from a bare device.

mod attributes;
mod buffer;
mod busy_poll;
mod errors;
mod handles;
mod raw;
mod refused;
mod reply;
mod state;
mod threads;
mod trace;
mod tree;

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use fuser::{Config, MountOption, Session, SessionACL};
use sectorlock_container::block::BlockDevice;
use sectorlock_container::fs::{self, Filesystem};

use self::busy_poll::BusyPoll;
use self::state::State;

/// An attribute of the top directory, present once a write-back has been lost. It reaches an
/// `unmount` that has no other way to ask.
pub(crate) const LOSS_ATTRIBUTE: &str = "system.sectorlock.loss";

/// What a mount shows.
pub(crate) enum Source {
    Files(Arc<dyn Filesystem>),
    /// One file, which holds the whole device.
    Raw(Arc<dyn BlockDevice>),
}

/// How a mount behaves.
pub(crate) struct Settings {
    /// For the mount table and the kernel. The adaptor follows `RO` too.
    pub(crate) options: Vec<MountOption>,
    pub(crate) allow_other: bool,
    /// Shows every file as the mounting user's.
    pub(crate) map_owner: bool,
    /// Makes the kernel ask before it lists a directory, so that listing counts as activity.
    pub(crate) watch_activity: bool,
}

impl Settings {
    pub(crate) fn is_read_only(&self) -> bool {
        self.options.contains(&MountOption::RO)
    }
}

/// Who hears of what happens to a mount. It is called on the threads that serve requests.
pub(crate) trait Observer: Send + Sync + 'static {
    /// A request failed for a reason that its error number cannot convey.
    fn problem(&self, error: &fs::Error);
    /// The kernel has let go of the mount, and every request is answered.
    fn ended(&self, outcome: io::Result<()>);
    /// Bytes that a program had been told were written could not be stored.
    fn lost(&self, what: &str);
    /// The first change since [`Adaptor::commit`] has been made.
    fn changed(&self);
    /// Whether a change to names or attributes must be durable before it is acknowledged. The
    /// kernel leaves the `sync` and `dirsync` options to us, except for writes.
    fn wants_each_change_committed(&self) -> bool;
}

/// What the owner of a mount does to its content, between requests.
trait Backend: Send + Sync {
    fn commit(&self) -> fs::Result<()>;
    fn stop_writing(&self, reason: &str);
    fn close(&self) -> fs::Result<()>;
}

/// A mount that is being served. Removing it from the mount table is the caller's job.
pub(crate) struct Adaptor {
    state: Arc<State>,
    backend: Arc<dyn Backend>,
}

impl Adaptor {
    /// Mounts `source` on `point`, and serves it from new threads.
    pub(crate) fn start(
        source: Source,
        point: &Path,
        settings: &Settings,
        observer: Arc<dyn Observer>,
    ) -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let busy_poll = BusyPoll::new(cores, threads::available(BusyPoll::wanted_threads(cores))?);
        let state = Arc::new(State::new(settings, observer, busy_poll));
        let backend: Arc<dyn Backend> = match source {
            Source::Files(filesystem) => {
                let tree = Arc::new(tree::Tree::new(filesystem, state.clone(), settings));
                spawn_session(tree::Requests(tree.clone()), point, settings, &state)?;
                tree
            }
            Source::Raw(device) => {
                let volume = Arc::new(raw::Volume::new(device, state.clone()));
                spawn_session(raw::Requests(volume.clone()), point, settings, &state)?;
                volume
            }
        };
        Ok(Self { state, backend })
    }

    /// Makes everything that has been written durable.
    pub(crate) fn commit(&self) -> fs::Result<()> {
        self.state.begin_commit();
        self.state.drop_postponed_pages();
        if self.state.writable { self.backend.commit() } else { Ok(()) }
    }

    /// Whether anything has changed since the last call.
    pub(crate) fn was_changed(&self) -> bool {
        self.state.take_change()
    }

    /// Whether the kernel may hold changes that we have not seen.
    pub(crate) fn may_be_mapped(&self) -> bool {
        !self.state.handles.mappable_nodes().is_empty()
    }

    /// Refuses all further changes, and commits none.
    pub(crate) fn stop_writing(&self, reason: &str) {
        self.backend.stop_writing(reason);
    }

    /// Whether a file is open, or a request has come since the last call.
    pub(crate) fn was_used(&self) -> bool {
        self.state.take_activity() || self.state.handles.any_open()
    }

    /// Collects the changes that the kernel holds back, which are those made through mappings.
    pub(crate) fn write_back_mappings(&self) {
        self.state.write_back_mappings();
    }

    /// Collects what the kernel still holds, commits it, and lets go of the content.
    ///
    /// Files may still be open. Their later requests fail.
    pub(crate) fn close(&self) -> fs::Result<()> {
        self.write_back_mappings();
        // A reader has nothing to lose.
        self.backend.close().or_else(|error| if self.state.writable { Err(error) } else { Ok(()) })
    }
}

fn spawn_session(
    requests: impl fuser::Filesystem,
    point: &Path,
    settings: &Settings,
    state: &Arc<State>,
) -> io::Result<()> {
    let mut config = Config::default();
    config.mount_options = settings.options.clone();
    config.mount_options.extend([MountOption::DefaultPermissions, MountOption::NoAtime]);
    config.acl = if settings.allow_other { SessionACL::All } else { SessionACL::Owner };
    config.n_threads = Some(state.busy_poll.threads());

    let session = Session::new(requests, point, &config)?;
    state.connect(session.notifier());
    state.busy_poll.start(session.as_fd())?;
    let observer = state.observer.clone();
    std::thread::Builder::new().spawn(move || observer.ended(session.run())).map(drop)
}
