//! The FUSE adaptor: it answers the kernel's requests from a filesystem, or from a bare device.
//!
//! It uses nothing else in this program, so that a benchmark can put it on a device of its own.

mod attributes;
mod buffer;
mod errors;
mod handles;
mod link;
mod raw;
mod refused;
mod relay;
mod reply;
mod threads;
mod tree;

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use fuser::{Config, MountOption, Session, SessionACL};
use sectorlock_container::block::BlockDevice;
use sectorlock_container::fs::{self, Filesystem};

use self::link::Link;
use self::relay::Relay;

/// An attribute of the top directory, present once a write-back has been lost. It reaches an
/// `unmount` that has no other way to ask.
pub(crate) const LOSS_ATTRIBUTE: &str = "system.sectorlock.loss";

/// What a mount shows.
pub(crate) enum Content {
    Files(Arc<dyn Filesystem>),
    /// One file, which holds the whole device.
    Raw(Arc<dyn BlockDevice>),
}

/// How a mount behaves.
#[derive(Clone, Debug, Default)]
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
    fn lost(&self, _what: &str) {}
    /// The first change since [`Served::commit`] has been made.
    fn changed(&self) {}
    /// Whether a change to names or attributes must be durable before it is acknowledged. The
    /// kernel leaves the `sync` and `dirsync` options to us, except for writes.
    fn wants_each_change_committed(&self) -> bool {
        false
    }
}

/// What the owner of a mount does to its content, between requests.
trait Upkeep: Send + Sync {
    fn commit(&self) -> fs::Result<()>;
    fn stop_writing(&self, reason: &str);
    fn close(&self) -> fs::Result<()>;
}

/// A mount that is being served. Removing it from the mount table is the caller's job.
pub(crate) struct Served {
    link: Arc<Link>,
    content: Arc<dyn Upkeep>,
}

impl Served {
    /// Mounts `content` on `point`, and serves it from new threads.
    pub(crate) fn start(
        content: Content,
        point: &Path,
        settings: &Settings,
        observer: Arc<dyn Observer>,
    ) -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let relay = Relay::new(cores, threads::available(Relay::wanted_threads(cores))?);
        let link = Arc::new(Link::new(settings, observer, relay));
        let content: Arc<dyn Upkeep> = match content {
            Content::Files(filesystem) => {
                let tree = Arc::new(tree::Tree::new(filesystem, link.clone(), settings));
                spawn_session(tree::Requests(tree.clone()), point, settings, &link)?;
                tree
            }
            Content::Raw(device) => {
                let volume = Arc::new(raw::Volume::new(device, link.clone()));
                spawn_session(raw::Requests(volume.clone()), point, settings, &link)?;
                volume
            }
        };
        Ok(Self { link, content })
    }

    /// Makes everything that has been written durable.
    pub(crate) fn commit(&self) -> fs::Result<()> {
        self.link.begin_commit();
        self.link.drop_postponed_pages();
        if self.link.writable { self.content.commit() } else { Ok(()) }
    }

    /// Whether anything has changed since the last call.
    pub(crate) fn was_changed(&self) -> bool {
        self.link.take_change()
    }

    /// Whether the kernel may hold changes that we have not seen.
    pub(crate) fn may_be_mapped(&self) -> bool {
        !self.link.handles.mappable_nodes().is_empty()
    }

    /// Refuses all further changes, and commits none.
    pub(crate) fn stop_writing(&self, reason: &str) {
        self.content.stop_writing(reason);
    }

    /// Whether a file is open, or a request has come since the last call.
    pub(crate) fn was_used(&self) -> bool {
        self.link.take_activity() || self.link.handles.any_open()
    }

    /// Collects the changes that the kernel holds back, which are those made through mappings.
    pub(crate) fn write_back_mappings(&self) {
        self.link.write_back_mappings();
    }

    /// Collects what the kernel still holds, commits it, and lets go of the content.
    ///
    /// Files may still be open. Their later requests fail.
    pub(crate) fn close(self) -> fs::Result<()> {
        self.write_back_mappings();
        // A reader has nothing to lose.
        self.content.close().or_else(|error| if self.link.writable { Err(error) } else { Ok(()) })
    }
}

fn spawn_session(
    requests: impl fuser::Filesystem,
    point: &Path,
    settings: &Settings,
    link: &Arc<Link>,
) -> io::Result<()> {
    let mut config = Config::default();
    config.mount_options = settings.options.clone();
    config.mount_options.extend([MountOption::DefaultPermissions, MountOption::NoAtime]);
    config.acl = if settings.allow_other { SessionACL::All } else { SessionACL::Owner };
    config.n_threads = Some(link.relay.threads());

    let session = Session::new(requests, point, &config)?;
    link.connect(session.notifier());
    link.relay.start(session.as_fd())?;
    let observer = link.observer.clone();
    std::thread::Builder::new().spawn(move || observer.ended(session.run())).map(drop)
}
