//! The FUSE adaptor: it answers the kernel's requests from a filesystem, or from a bare device.

mod attributes;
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

use fuser::Session;
use sectorlock_container::fs::{self, Filesystem};

use self::busy_poll::BusyPoll;
use self::state::State;
use crate::handle::Shared;
use crate::{Content, MountOptions};

/// What the owner of a mount does to its content, between requests.
trait Backend: Send + Sync {
    fn commit(&self) -> fs::Result<()>;
    fn initialise_lazily(&self) {}
    fn stop_writing(&self, reason: &str);
    fn close(&self) -> fs::Result<()>;
}

/// A mount that is being served. Removing it from the mount table is the caller's job.
pub(crate) struct Adaptor {
    pub(crate) state: Arc<State>,
    backend: Arc<dyn Backend>,
}

impl Adaptor {
    /// Mounts `content` on `point`, and serves it from new threads.
    pub(crate) fn start(
        content: &Content,
        point: &Path,
        options: &MountOptions,
        shared: Arc<Shared>,
    ) -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads::available(BusyPoll::wanted_threads(cores))?;
        let mut config = options.config(shared.file.lock().as_deref(), shared.read_only);
        config.n_threads = Some(threads);
        let state = Arc::new(State::new(shared, BusyPoll::new(cores, threads)));
        let serve_files = |filesystem: &Arc<dyn Filesystem>| {
            let tree = Arc::new(tree::Tree::new(filesystem.clone(), state.clone(), options));
            spawn_session(tree::Requests(tree.clone()), point, &config, &state).map(|()| tree)
        };
        let backend: Arc<dyn Backend> = match content {
            Content::Files(container) => serve_files(container.filesystem())?,
            Content::Filesystem(filesystem) => serve_files(filesystem)?,
            Content::Raw(payload) => {
                let volume = Arc::new(raw::Volume::new(payload.device_for_tools(), state.clone()));
                spawn_session(raw::Requests(volume.clone()), point, &config, &state)?;
                volume
            }
        };
        Ok(Self { state, backend })
    }

    /// Makes everything that has been written durable.
    pub(crate) fn commit(&self) -> fs::Result<()> {
        self.state.begin_commit();
        if self.state.writable { self.backend.commit() } else { Ok(()) }
    }

    /// As [`Filesystem::initialise_lazily`].
    pub(crate) fn initialise_lazily(&self) {
        self.backend.initialise_lazily();
    }

    /// Refuses all further changes, and commits none.
    pub(crate) fn stop_writing(&self, reason: &str) {
        self.backend.stop_writing(reason);
    }

    /// Collects what the kernel still holds, commits it, and lets go of the content.
    ///
    /// Files may still be open. Their later requests fail.
    pub(crate) fn close(&self) -> fs::Result<()> {
        self.state.write_back_mappings();
        // A reader has nothing to lose.
        self.backend.close().or_else(|error| if self.state.writable { Err(error) } else { Ok(()) })
    }
}

fn spawn_session(
    requests: impl fuser::Filesystem,
    point: &Path,
    config: &fuser::Config,
    state: &Arc<State>,
) -> io::Result<()> {
    let session = Session::new(requests, point, config)?;
    state.connect(session.notifier());
    state.busy_poll.start(session.as_fd())?;
    let shared = state.shared.clone();
    std::thread::Builder::new().spawn(move || shared.ended(session.run())).map(drop)
}
