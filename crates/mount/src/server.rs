//! A mount from start to end: it commits, watches its container, and closes when told to.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use sectorlock_container::block::BlockDevice;
use sectorlock_container::text::shown;

use crate::adaptor::Adaptor;
use crate::control::Closed;
use crate::detach::{self, When};
use crate::error_log::ErrorLog;
use crate::handle::{Event, Shared};
use crate::idle::{IdleTimer, Uptime};
use crate::point::PreparedPoint;
use crate::schedule::{Schedule, TICK};
use crate::sync_option::SyncOption;
use crate::table::{self, Entry};
use crate::{Content, Error, Handle, MountOptions, MountPoint, Result};

/// Enough descriptors to mount, to answer the owner's callers, and to run `fusermount3` in the end.
const SPARE_DESCRIPTORS: usize = 12;

/// A mount that answers requests, but commits by itself only once it is [run](Self::run).
///
/// Dropping it unmounts.
#[must_use = "dropping it unmounts"]
pub struct Server {
    adaptor: Adaptor,
    /// Gone once closed.
    owned: Option<(PreparedPoint, Content)>,
    entry: Entry,
    idle: Option<Duration>,
    shared: Arc<Shared>,
    events: Receiver<Event>,
}

impl Server {
    /// Mounts, and leaves room under the process's limits for one more thread. Content that takes
    /// no writes is mounted read-only.
    ///
    /// # Errors
    /// Those of [`MountPoint::check`]; [`Error::Refused`]; or [`Error::Container`] for a failed
    /// commit, or a writable raw payload whose key is in doubt. Nothing is left behind.
    pub fn start(content: Content, point: MountPoint, options: &MountOptions) -> Result<Self> {
        let (file, dir) = (content.path(), point.path().to_owned());
        // An earlier check may be as old as a prompt.
        point.check(file.as_deref(), |_| {})?;
        let content = content.prepare()?;
        let (sender, events) = mpsc::channel();
        let shared = Arc::new(Shared {
            events: sender,
            log: ErrorLog::new(shown(&dir), options.warnings.clone()),
            closing: AtomicBool::new(false),
            dirsync: AtomicBool::new(options.dirsync),
            sync: OnceLock::new(),
            file: Mutex::new(file),
            resizer: RwLock::new(None),
            sector_size: content.payload().map_or(512, |it| it.volume().sector_size() as u64),
            read_only: options.read_only || content.is_read_only(),
        });

        let refused = |source| Error::Refused { dir: dir.clone(), source };
        let point = point.prepare()?;
        require_descriptors().map_err(refused)?;
        let adaptor = Adaptor::start(&content, &dir, options, shared.clone()).map_err(refused)?;
        let (entry, owned) = (find_new_mount(&dir)?, Some((point, content)));
        let server = Self { adaptor, owned, entry, idle: options.idle, shared, events };
        let sync = SyncOption::of(server.entry.device.clone()).map_err(refused)?;
        let _ = server.shared.sync.set(sync);
        if let (Some((_, Content::Files(files))), false) = (&server.owned, server.shared.read_only)
        {
            *server.shared.resizer.write() = Some(files.resizer());
        }
        Ok(server)
    }

    /// For other threads to watch and stop the mount.
    pub fn handle(&self) -> Handle {
        Handle(self.shared.clone())
    }

    /// The mount as the mount table had it at the start.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// Serves until the mount ends. On return all is durable, and the container is closed.
    ///
    /// # Errors
    /// [`Error::NotDurable`] or [`Error::DataLost`]; or else why the folder could not be unmounted.
    pub fn run(mut self) -> Result<()> {
        let detached = self.wait_for_end();
        self.close().and(detached)
    }

    fn wait_for_end(&self) -> Result<()> {
        let (mut last_look, mut timer) = (Instant::now(), IdleTimer::new(Uptime::now()));
        let (mut schedule, mut last_step) = (Schedule::new(Instant::now()), Instant::now());
        loop {
            match self.events.recv_timeout(schedule.pause()) {
                Ok(Event::WriteBack(_done)) => self.adaptor.state.write_back_mappings(),
                // A connection that was cut leaves its entry behind. A live one is a newer mount's.
                Ok(Event::Ended) if self.entry.refreshed().is_some_and(|entry| entry.is_dead()) => {
                    if self.adaptor.state.may_be_mapped() {
                        self.shared.log.lose("the connection was cut while files could be mapped");
                    }
                    return self.leave_table();
                }
                Ok(Event::Ended | Event::Unmounted) => return Ok(()),
                Ok(Event::Stop) => {
                    self.entry.sync_inside();
                    return self.leave_table();
                }
                Ok(Event::Changed) | Err(_) => {}
            }
            let is_due = schedule.is_due(Instant::now(), self.adaptor.state.was_changed());
            if !is_due && last_look.elapsed() < TICK {
                continue;
            }
            last_look = Instant::now();
            self.watch_container();
            if is_due {
                self.commit();
                // Only after other changes, so that reading leaves the container as it is.
                if schedule.has_changes() && last_step.elapsed() >= TICK && self.owns_free_space() {
                    self.adaptor.initialise_lazily();
                    self.commit();
                    last_step = Instant::now();
                }
                schedule.committed(Instant::now());
            }
            let unused = timer.look(Uptime::now(), self.adaptor.state.was_used());
            if self.idle.is_some_and(|idle| unused >= idle) {
                // A working directory inside is a use too, and only the kernel knows of it.
                match self.entry.detach(When::Unused) {
                    Ok(()) => return Ok(()),
                    Err(_) => timer = IdleTimer::new(Uptime::now()),
                }
            }
        }
    }

    fn commit(&self) {
        if let Err(error) = self.adaptor.commit() {
            self.shared.problem(&error);
        }
    }

    fn owns_free_space(&self) -> bool {
        let payload = self.owned.as_ref().and_then(|(_, content)| content.payload());
        payload.is_some_and(|payload| !payload.volume().abilities().may_hide_another)
    }

    /// Sync clients replace files. What we wrote to the old one would never be seen again.
    fn watch_container(&self) {
        let payload = self.owned.as_ref().and_then(|(_, content)| content.payload());
        let Some(storage) = payload.map(|payload| payload.storage()) else { return };
        if let Some(path) = storage.current_path() {
            *self.shared.file.lock() = Some(path);
        }
        match storage.verify_present() {
            Ok(()) => {}
            Err(error) if self.entry.is_read_only() => self.shared.log.report(error.to_string()),
            Err(error) => {
                // This succeeds only if a hard link keeps the file. Beside another writer it would harm.
                if matches!(error, sectorlock_container::Error::Replaced { .. }) {
                    let _ = self.adaptor.commit();
                }
                self.adaptor.stop_writing(&error.to_string());
                self.shared.log.fail(error.to_string());
            }
        }
    }

    fn leave_table(&self) -> Result<()> {
        self.entry.detach(When::Now).inspect_err(|error| self.shared.log.report(error.to_string()))
    }

    fn close(&mut self) -> Result<()> {
        self.shared.closing.store(true, Ordering::Relaxed);
        self.watch_container();
        let Some((point, content)) = self.owned.take() else { return Ok(()) };
        let checkpoint =
            || content.payload().map_or(Ok(()), |payload| payload.volume().checkpoint());
        let log = &self.shared.log;
        let closed = self.adaptor.close();
        *self.shared.resizer.write() = None;
        if let Err(error) = closed.and_then(|()| Ok(checkpoint()?)) {
            let _ = log.failure.set(error.to_string());
        }
        drop((point, content));
        Closed::from(self.handle().status()).into_result()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.owned.is_some() {
            let _ = (self.leave_table(), self.close());
        }
    }
}

fn require_descriptors() -> io::Result<()> {
    let spare = (0..SPARE_DESCRIPTORS).map(|_| io::stderr().as_fd().try_clone_to_owned());
    spare.collect::<io::Result<Vec<_>>>().map(drop)
}

fn find_new_mount(point: &Path) -> Result<Entry> {
    let found = table::at(point).inspect_err(|_| drop(detach::topmost(point, When::Now)))?;
    let missing = || io::Error::other("the new mount is missing from the mount table");
    found.ok_or_else(missing).map_err(Error::host(point))
}
