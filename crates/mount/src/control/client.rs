//! The caller's end of the socket.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use rustix::event::{PollFd, PollFlags};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, getuid};
use serde::de::DeserializeOwned;

use super::messages::{CLOSE, Closed, DIRSYNC, PREPARE, RESIZE, Report, STATUS};
use super::{PREFIX, Refusal, RefusalKind, Resize, Resized};
use crate::table::{Entry, is_trusted};

/// A report needs no I/O, so a process that takes longer than this is stopped.
const TIMEOUT: Duration = Duration::from_secs(10);

/// How long we wait in all for what other users control: their mounts, or a full queue.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// How long another user's process has to close its container.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);

const RETRY_PAUSE: Duration = Duration::from_millis(2);
const MAX_ANSWER: usize = 1 << 20;

/// The name of a mount's socket.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Address {
    name: String,
    device: String,
    pid: u32,
}

impl Address {
    fn all() -> impl Iterator<Item = Self> {
        // Not procfs, which fails as a whole if anyone binds a name with a newline in it.
        let table = std::fs::read("/proc/net/unix").unwrap_or_default();
        let parse = |line: &str| {
            let name = line.rsplit(' ').next()?.strip_prefix('@')?;
            let mut parts = name.strip_prefix(PREFIX)?.split('/');
            let (device, pid) = (parts.next()?.to_owned(), parts.next()?.parse().ok()?);
            Some(Self { name: name.to_owned(), device, pid })
        };
        // Each accepted connection repeats the name.
        String::from_utf8_lossy(&table)
            .lines()
            .filter_map(parse)
            .collect::<BTreeSet<_>>()
            .into_iter()
    }

    /// Sends `request`, if the listener is one of `users`. It fails at once if the queue is full,
    /// because whose socket it is shows only after connecting.
    fn ask(&self, request: &str, users: &[u32]) -> io::Result<Connection> {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket =
            rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(self.name.as_bytes())?)?;
        let mut socket = UnixStream::from(socket);
        // Not rustix, whose type cannot hold the 0 of a process in another namespace.
        let peer = getsockopt(&socket, PeerCredentials)?;
        if !users.contains(&peer.uid()) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        socket.set_nonblocking(false)?;
        socket.write_all(format!("{request}\n").as_bytes())?;
        Ok(Connection { socket, user: peer.uid(), pid: peer.pid() as u32, received: Vec::new() })
    }
}

fn is_queue_full(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

struct Connection {
    socket: UnixStream,
    user: u32,
    pid: u32,
    received: Vec<u8>,
}

impl Connection {
    /// The next answer. After a time-out it may be called again.
    fn receive<T: DeserializeOwned>(&mut self, deadline: Option<Instant>) -> io::Result<T> {
        loop {
            if let Some(end) = self.received.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.received.drain(..=end).collect();
                return Ok(serde_json::from_slice(&line)?);
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            self.socket.set_read_timeout(left)?;
            let mut buffer = [0; 16 << 10];
            match self.socket.read(&mut buffer) {
                Ok(length) if length == 0 || self.received.len() > MAX_ANSWER => {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                Ok(length) => self.received.extend(&buffer[..length]),
                Err(error) => match error.kind() {
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => {}
                    _ => return Err(error),
                },
            }
        }
    }
}

/// The process behind a mount.
pub struct Daemon {
    address: Address,
    user: u32,
    /// How it was doing when it was reached.
    pub report: Report,
}

impl Daemon {
    /// None for a dead mount, and for one that we may not control.
    pub fn of(entry: &Entry) -> Option<Self> {
        Self::behind(entry, Instant::now() + SHORT_TIMEOUT)
    }

    /// As [`of`](Self::of), but other users can delay all of it no more than they could one.
    pub fn of_each(entries: &[Entry]) -> Vec<Option<Self>> {
        let deadline = Instant::now() + SHORT_TIMEOUT;
        entries.iter().map(|entry| Self::behind(entry, deadline)).collect()
    }

    fn behind(entry: &Entry, deadline: Instant) -> Option<Self> {
        let owner = entry.owner().filter(|_| entry.is_ours())?;
        let addresses = Address::all().filter(|address| address.device == entry.device).collect();
        let mut found = Self::reach(addresses, &[owner], deadline);
        // The kernel reuses a device number while the last mount that had it may still be closing.
        found.retain(|daemon| daemon.report.is_of(entry));
        found.into_iter().min_by_key(|daemon| daemon.report.closing)
    }

    /// Those at `addresses` that belong to `users`. Only our own may take longer than `deadline`.
    fn reach(mut addresses: Vec<Address>, users: &[u32], deadline: Instant) -> Vec<Self> {
        let mut found = Vec::new();
        loop {
            addresses.retain(|address| match address.ask(STATUS, users) {
                Ok(connection) => {
                    found.extend(Self::read_report(address.clone(), connection, deadline));
                    false
                }
                Err(error) => is_queue_full(&error),
            });
            let is_settled = found.iter().any(|daemon: &Self| !daemon.report.closing);
            if is_settled || addresses.is_empty() || Instant::now() >= deadline {
                return found;
            }
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    fn read_report(
        address: Address,
        mut connection: Connection,
        deadline: Instant,
    ) -> Option<Self> {
        let is_ours = connection.user == getuid().as_raw();
        let deadline = if is_ours { Instant::now() + TIMEOUT } else { deadline };
        let report = Report { pid: connection.pid, ..connection.receive(Some(deadline)).ok()? };
        Some(Self { address, user: connection.user, report })
    }

    fn ask(&self, request: &str) -> io::Result<Connection> {
        let deadline = Instant::now() + SHORT_TIMEOUT;
        loop {
            match self.address.ask(request, &[self.user]) {
                Err(error) if is_queue_full(&error) && Instant::now() < deadline => {
                    std::thread::sleep(RETRY_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }

    /// Calls [`Handle::set_dirsync`](crate::Handle::set_dirsync) there.
    ///
    /// # Errors
    /// If it does not answer.
    pub fn set_dirsync(&self) -> io::Result<()> {
        self.ask(DIRSYNC)?.receive(Some(Instant::now() + TIMEOUT))
    }

    /// Has it grow or trim its container, and waits for as long as that takes.
    ///
    /// # Errors
    /// If it refuses, fails or ends meanwhile.
    pub fn resize(&self, request: Resize) -> Result<Resized, Refusal> {
        let ask =
            || self.ask(&format!("{RESIZE} {}", serde_json::to_string(&request)?))?.receive(None);
        ask().unwrap_or_else(|_: io::Error| {
            let message = "its mount did not answer: it has ended, or an older version made it";
            Err(Refusal::new(RefusalKind::MustUnmount, message))
        })
    }

    /// Has it collect what the kernel holds back, and asks to hear how it ends.
    ///
    /// # Errors
    /// If it can no longer be reached.
    pub fn prepare(self) -> io::Result<PendingClose> {
        let mut answers = self.ask(PREPARE)?;
        let process = Pid::from_raw(answers.pid as i32)
            .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok());
        let deadline = (!is_trusted(self.user)).then(|| Instant::now() + CLOSE_TIMEOUT);
        let first = match answers.receive(deadline) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => None,
            first => first?,
        };
        Ok(PendingClose { daemon: self, answers, first, process, deadline })
    }
}

/// A mount that is ready to be closed.
pub struct PendingClose {
    daemon: Daemon,
    answers: Connection,
    /// The outcome already, if it was closing anyway.
    first: Option<Closed>,
    process: Option<OwnedFd>,
    deadline: Option<Instant>,
}

impl PendingClose {
    /// Has it close the container, and waits until the process is gone. For another user's process
    /// the wait has a limit, and reaching that is a failure.
    pub fn close(mut self) -> Closed {
        let deadline = self.deadline;
        let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let mut answer = Ok(self.first);
        while answer.as_ref().is_ok_and(Option::is_none) {
            // It may have seen the unmount for itself, and be past listening.
            let asked = self.daemon.address.ask(CLOSE, &[self.daemon.user]);
            let retry =
                asked.is_err_and(|error| is_queue_full(&error)) && left() != Some(Duration::ZERO);
            let until = if retry { Some(Instant::now() + RETRY_PAUSE) } else { deadline };
            answer = match self.answers.receive(until) {
                Err(error) if retry && error.kind() == io::ErrorKind::TimedOut => continue,
                answer => answer,
            };
        }
        // Kernels before 5.3 have no handle on a process. Its socket closes just before the end.
        while self.answers.receive::<Option<Closed>>(deadline).is_ok() {}
        if let Some(process) = &self.process {
            let mut ended = [PollFd::new(process, PollFlags::IN)];
            let _ = rustix::io::retry_on_intr(|| {
                let timeout = left().and_then(|left| left.try_into().ok());
                rustix::event::poll(&mut ended, timeout.as_ref())
            });
        }
        let failure = match answer {
            Ok(Some(closed)) => return closed,
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                "its process is another user's, and has not yet closed the container"
            }
            _ => "its process ended before it had closed the container",
        };
        Closed { failure: Some(failure.to_owned()), ..Closed::default() }
    }
}

/// The mounts that have `file` locked, as far as they answer us. Whoever can read a file can lock
/// it, so only its owner's, root's and our own are believed.
pub fn daemons_holding(file: &Path) -> Vec<Daemon> {
    let holders = sectorlock_container::holders(file);
    let holds = |pid| holders.iter().any(|holder| holder.pid == pid);
    let users = [0, getuid().as_raw(), file.metadata().map_or(0, |file| file.uid())];
    let addresses = Address::all().filter(|address| holds(address.pid)).collect();
    let mut found = Daemon::reach(addresses, &users, Instant::now() + SHORT_TIMEOUT);
    found.retain(|daemon| daemon.report.pid == daemon.address.pid);
    found
}
