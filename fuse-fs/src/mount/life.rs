//! The life of a mount: it commits, watches its container, and closes when told to.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use fuser::MountOption;
use parking_lot::Mutex;
use rustix::io::Errno;
use sectorlock_container::block::{self, BlockDevice};
use sectorlock_container::{Payload, fs};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::adaptor::{Content, Observer, Served, Settings};
use super::background::{self, Role};
use super::control::{self, Closed, Report, Watcher};
use super::detach::{self, When};
use super::point::MountPoint;
use super::schedule::{Schedule, TICK};
use super::sync_option::SyncOption;
use super::table::{self, Entry};
use super::troubles::{Troubles, Voice};
use crate::failure::{Exit, Failure, Result};
use crate::signals;
use crate::terminal::{shown, warn};

/// Enough descriptors to mount, to answer `unmount`, and to run `fusermount3` in the end.
const SPARE_DESCRIPTORS: usize = 12;

/// An open container, and how to mount it.
pub(super) struct Plan {
    pub(super) content: Content,
    pub(super) settings: Settings,
    pub(super) payload: Payload,
    pub(super) file: PathBuf,
    pub(super) point: MountPoint,
    pub(super) idle: Option<Duration>,
}

enum Event {
    /// Someone is about to unmount, and wants to hear how closing went.
    Prepare(Watcher),
    /// There is something to commit.
    Changed,
    /// The kernel sends no more requests.
    Ended,
    /// The mount has left the mount table. It may live on out of sight.
    Unmounted,
    /// We must take it out ourselves, busy or not.
    Stop,
}

/// What the other threads know of the mount.
struct Shared {
    events: Sender<Event>,
    troubles: Troubles,
    closing: AtomicBool,
    dirsync: AtomicBool,
    sync: OnceLock<SyncOption>,
    /// Where the container was last seen.
    file: Mutex<PathBuf>,
    sector_size: u64,
    /// The parts of a report that do not change.
    report: Report,
}

impl Shared {
    fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }
}

impl Observer for Shared {
    fn problem(&self, error: &fs::Error) {
        match error {
            fs::Error::Failed(reason) => self.troubles.fail(reason.clone()),
            fs::Error::Device(block::Error::Authentication { offset }) => {
                let sector = offset / self.sector_size;
                let message =
                    format!("sector {sector} (payload byte {offset}) failed authentication");
                self.troubles.report(message);
            }
            other => self.troubles.report(other.to_string()),
        }
    }

    fn ended(&self, outcome: io::Result<()>) {
        self.closing.store(true, Ordering::Relaxed);
        if let Err(error) = outcome {
            self.troubles.report(format!("the connection to the kernel failed: {error}"));
        }
        self.send(Event::Ended);
    }

    fn lost(&self, what: &str) {
        self.troubles.lose(what);
    }

    fn changed(&self) {
        self.send(Event::Changed);
    }

    fn wants_each_change_committed(&self) -> bool {
        self.dirsync.load(Ordering::SeqCst) || self.sync.get().is_none_or(SyncOption::is_set)
    }
}

impl control::Controlled for Shared {
    fn report(&self) -> Report {
        Report {
            closing: self.closing.load(Ordering::Relaxed),
            failure: self.troubles.failure().cloned(),
            loss: self.troubles.loss().cloned(),
            file: self.file.lock().clone(),
            problems: self.troubles.messages(),
            ..self.report.clone()
        }
    }

    fn prepare(&self, watcher: Watcher) {
        self.send(Event::Prepare(watcher));
    }

    fn set_dirsync(&self) {
        self.dirsync.store(true, Ordering::SeqCst);
    }

    fn close(&self) {
        self.send(Event::Unmounted);
    }
}

pub(super) struct Life {
    served: Served,
    payload: Payload,
    point: MountPoint,
    entry: Entry,
    idle: Option<Duration>,
    shared: Arc<Shared>,
    events: Receiver<Event>,
    watchers: Vec<Watcher>,
}

impl Life {
    /// Mounts.
    pub(super) fn begin(plan: Plan) -> Result<Self> {
        let Plan { content, settings, payload, file, point, idle } = plan;
        let refused = |error: io::Error| explain_refusal(&error).about(shown(point.path()));
        let (sender, events) = mpsc::channel();
        let raw = matches!(content, Content::Raw(_));
        let read_only = settings.is_read_only();
        let shared = Arc::new(Shared {
            events: sender,
            troubles: Troubles::new(shown(point.path()), Voice::new(Role::of_this_process())),
            closing: AtomicBool::new(false),
            dirsync: AtomicBool::new(settings.options.contains(&MountOption::DirSync)),
            sync: OnceLock::new(),
            file: Mutex::new(file.clone()),
            sector_size: payload.volume().sector_size() as u64,
            report: Report { read_only, ..Report::new(file.clone(), raw, idle) },
        });
        stop_on_signals(shared.clone()).and_then(|()| require_descriptors()).map_err(refused)?;
        // The NTFS parser panics on some damage, which its adaptor turns into an error.
        if !matches!(&content, Content::Files(files) if files.name() == "ntfs") {
            abort_on_panic();
        }

        let served =
            Served::start(content, point.path(), &settings, shared.clone()).map_err(refused)?;
        let entry = find_new_mount(point.path())?;
        for (option, name) in [(MountOption::Suid, "suid"), (MountOption::Dev, "dev")] {
            if settings.options.contains(&option) && entry.has_option(&format!("no{name}")) {
                warn(format_args!("the option {name} is ignored: only root may use it"));
            }
        }
        Ok(Self { served, payload, point, entry, idle, shared, events, watchers: Vec::new() })
    }

    /// Serves until the mount ends, then closes the container.
    pub(super) fn serve(mut self, role: Role) -> Result<()> {
        let started = self.become_reachable(role);
        match started {
            Ok(()) => self.wait_for_end(),
            Err(_) => self.leave_table(),
        }
        self.close().and(started.map_err(Failure::from))
    }

    fn become_reachable(&self, role: Role) -> io::Result<()> {
        let _ = self.shared.sync.set(SyncOption::of(self.entry.device.clone())?);
        control::listen(&self.entry, self.shared.clone())?;
        // Our working directory must not keep another filesystem busy.
        std::env::set_current_dir("/")?;
        if role == Role::Background { background::report_ready() } else { Ok(()) }
    }

    fn wait_for_end(&mut self) {
        let (mut last_look, mut last_use) = (Instant::now(), Instant::now());
        let mut schedule = Schedule::new(Instant::now());
        loop {
            match self.events.recv_timeout(schedule.pause()) {
                Ok(Event::Prepare(watcher)) => {
                    self.served.write_back_mappings();
                    self.watchers.retain(Watcher::is_listening);
                    watcher.tell_prepared();
                    self.watchers.push(watcher);
                }
                // A connection that was cut leaves its entry behind. A live one is a newer mount's.
                Ok(Event::Ended) if self.entry.refreshed().is_some_and(|entry| entry.is_dead()) => {
                    if self.served.may_be_mapped() {
                        self.shared.lost("the connection was cut while files could be mapped");
                    }
                    return self.leave_table();
                }
                Ok(Event::Ended | Event::Unmounted) => return,
                Ok(Event::Stop) => {
                    detach::sync_inside(&self.entry);
                    return self.leave_table();
                }
                Ok(Event::Changed) | Err(_) => {}
            }
            let is_due = schedule.is_due(Instant::now(), self.served.was_changed());
            if !is_due && last_look.elapsed() < TICK {
                continue;
            }
            last_look = Instant::now();
            self.watch_container();
            if is_due {
                if let Err(error) = self.served.commit() {
                    self.shared.problem(&error);
                }
                schedule.committed(Instant::now());
            }
            if self.served.was_used() {
                last_use = Instant::now();
            } else if self.idle.is_some_and(|idle| last_use.elapsed() >= idle) {
                // A working directory inside is a use too, and only the kernel knows of it.
                match detach::everywhere(&self.entry, When::Unused) {
                    Ok(()) => return,
                    Err(_) => last_use = Instant::now(),
                }
            }
        }
    }

    /// Sync clients replace files. What we wrote to the old one would never be seen again.
    fn watch_container(&self) {
        let storage = self.payload.storage();
        if let Some(path) = storage.current_path() {
            *self.shared.file.lock() = path;
        }
        match storage.verify_present() {
            Ok(()) => {}
            Err(error) if self.entry.is_read_only() => {
                self.shared.troubles.report(error.to_string())
            }
            Err(error) => {
                // This succeeds only if a hard link keeps the file.
                let _ = self.served.commit();
                self.served.stop_writing(&error.to_string());
                self.shared.troubles.fail(error.to_string());
            }
        }
    }

    fn leave_table(&self) {
        if let Err(failure) = detach::everywhere(&self.entry, When::Now) {
            self.shared.troubles.report(failure.cause);
        }
    }

    fn close(self) -> Result<()> {
        self.shared.closing.store(true, Ordering::Relaxed);
        self.watch_container();
        let Self { served, payload, point, shared, events, mut watchers, .. } = self;
        let outcome = served.close().and_then(|()| Ok(payload.volume().settle()?));
        drop(point);
        drop(payload);

        let cause = shared.troubles.failure().cloned().or(outcome.err().map(|e| e.to_string()));
        let (loss, problems) = (shared.troubles.loss().cloned(), shared.troubles.messages());
        let closed = Closed { failure: cause, loss, problems };
        let outcome = closed.clone().into_result();
        if let Err(failure) = &outcome {
            shared.troubles.say_last(&failure.cause);
        }
        watchers.extend(events.try_iter().filter_map(|event| match event {
            Event::Prepare(watcher) => Some(watcher),
            _ => None,
        }));
        watchers.into_iter().for_each(|watcher| watcher.tell_closed(&closed));
        outcome
    }
}

fn require_descriptors() -> io::Result<()> {
    let spare = (0..SPARE_DESCRIPTORS).map(|_| io::stderr().as_fd().try_clone_to_owned());
    spare.collect::<io::Result<Vec<_>>>().map(drop)
}

fn find_new_mount(point: &Path) -> Result<Entry> {
    let found = table::at(point).inspect_err(|_| drop(detach::detach(point, When::Now)))?;
    found.ok_or_else(|| Failure::new(Exit::Io, "the new mount is missing from the mount table"))
}

fn stop_on_signals(shared: Arc<Shared>) -> io::Result<()> {
    signals::divert(move |_| shared.send(Event::Stop))?;
    // A script's `&` ignores SIGINT, which should close a mount all the same.
    [SIGINT, SIGTERM].into_iter().try_for_each(signals::heed)
}

/// After a panic the state in memory is in doubt, and must not be committed. A crash is safe.
fn abort_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::abort();
    }));
}

fn explain_refusal(error: &io::Error) -> Failure {
    let text = error.to_string();
    let failure = Failure::new(Exit::Io, format!("cannot mount: {}", text.trim()));
    if error.kind() == io::ErrorKind::OutOfMemory {
        Failure::new(Exit::Memory, failure.cause).hint("raise `ulimit -v`, or free some memory")
    } else if error.kind() == io::ErrorKind::WouldBlock {
        failure.hint("raise `ulimit -u`; `sectorlock ls`, `get` and `put` need no mount")
    } else if Errno::from_io_error(error) == Some(Errno::MFILE) {
        failure.hint("raise `ulimit -n`")
    } else if text.contains("user_allow_other") {
        failure.hint("--allow-other needs the line `user_allow_other` in /etc/fuse.conf")
    } else if text.contains("no FUSE mount helper") {
        Failure::new(Exit::Io, "cannot mount: fusermount3 was not found")
            .hint("install the fuse3 package; `sectorlock ls`, `get` and `put` work without it")
    } else {
        failure
            .hint("mount on a folder that you own; `sectorlock ls`, `get` and `put` need no mount")
    }
}
