//! The caller's end of the socket.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::time::Duration;

use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, PidfdFlags};
use serde_json::Value;

use super::super::table::Entry;
use super::PREFIX;
use super::messages::{CLOSE, Closed, PREPARE, Report, STATUS};

/// A report needs no I/O, so a process that takes longer than this is stopped.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_ANSWER: u64 = 1 << 20;

/// The name of a mount's socket.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Address {
    name: String,
    device: String,
    pid: u32,
}

impl Address {
    fn all() -> impl Iterator<Item = Self> {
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

    fn holding(file: &Path) -> impl Iterator<Item = Self> {
        let holders = sectorlock_container::holders(file);
        Self::all().filter(move |address| holders.iter().any(|holder| holder.pid == address.pid))
    }

    /// Sends `request`, if the listener is `owner`. Gives the listener's process number too.
    fn ask(&self, request: &str, owner: Option<u32>) -> io::Result<(UnixStream, u32)> {
        let mut socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(&self.name)?)?;
        // Not rustix, whose type cannot hold the 0 of a process in another namespace.
        let peer = getsockopt(&socket, PeerCredentials)?;
        if owner.is_some_and(|owner| owner != peer.uid()) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        socket.write_all(format!("{request}\n").as_bytes())?;
        Ok((socket, peer.pid() as u32))
    }
}

/// The process behind a mount.
pub(crate) struct Daemon {
    address: Address,
    owner: Option<u32>,
    pub(crate) report: Report,
}

impl Daemon {
    /// None for a dead mount, and for one that we may not control.
    pub(crate) fn of(entry: &Entry) -> Option<Self> {
        let owner = entry.owner().filter(|_| entry.is_ours())?;
        // The kernel reuses a device number while the last mount that had it may still be closing.
        Address::all()
            .filter(|address| address.device == entry.device)
            .filter_map(|address| Self::reach(address, Some(owner)))
            .filter(|daemon| entry.is_of(&daemon.report.file))
            .min_by_key(|daemon| daemon.report.closing)
    }

    fn reach(address: Address, owner: Option<u32>) -> Option<Self> {
        let (socket, pid) = address.ask(STATUS, owner).ok()?;
        socket.set_read_timeout(Some(PATIENCE)).ok()?;
        let report = Report::from_json(&receive(&mut BufReader::new(socket)).ok()?, pid)?;
        Some(Self { address, owner, report })
    }

    /// Has it collect what the kernel holds back, and asks to hear how it ends.
    pub(crate) fn prepare(self) -> io::Result<Parting> {
        let (socket, pid) = self.address.ask(PREPARE, self.owner)?;
        let process = Pid::from_raw(pid as i32)
            .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok());
        let mut answers = BufReader::new(socket);
        let first = receive(&mut answers)?;
        Ok(Parting { daemon: self, answers, first, process })
    }
}

/// A mount that is ready to be closed.
pub(crate) struct Parting {
    daemon: Daemon,
    answers: BufReader<UnixStream>,
    /// The last word already, if it was closing anyway.
    first: Value,
    process: Option<OwnedFd>,
}

impl Parting {
    /// Has it close the container, and waits until the process is gone.
    pub(crate) fn close(mut self) -> Closed {
        // It may have seen the unmount for itself, and be past listening.
        let _ = self.daemon.address.ask(CLOSE, self.daemon.owner);
        let mut answer = Ok(self.first);
        while answer.as_ref().is_ok_and(Value::is_null) {
            answer = receive(&mut self.answers);
        }
        // Kernels before 5.3 have no handle on a process. Its socket closes just before the end.
        let _ = io::copy(&mut self.answers, &mut io::sink());
        if let Some(process) = &self.process {
            let mut ended = [PollFd::new(process, PollFlags::IN)];
            let _ = rustix::io::retry_on_intr(|| rustix::event::poll(&mut ended, None));
        }
        answer.map(|answer| Closed::from_json(&answer)).unwrap_or_else(|_| Closed {
            failure: Some("its process ended before it had closed the container".to_owned()),
            problems: Vec::new(),
        })
    }
}

fn receive(answers: &mut BufReader<UnixStream>) -> io::Result<Value> {
    let mut line = String::new();
    answers.take(MAX_ANSWER).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// The mounts that have `file` locked, as far as they answer us.
pub(crate) fn daemons_holding(file: &Path) -> Vec<Daemon> {
    let genuine = |address: Address| {
        let pid = address.pid;
        Daemon::reach(address, None).filter(|daemon| daemon.report.pid == pid)
    };
    Address::holding(file).filter_map(genuine).collect()
}

/// The device numbers of the mounts that serve `file`.
pub(crate) fn devices_served_from(file: &Path) -> Vec<String> {
    let serving = daemons_holding(file).into_iter().filter(|daemon| !daemon.report.closing);
    serving.map(|daemon| daemon.address.device).collect()
}

pub(crate) fn is_being_closed(file: &Path) -> bool {
    daemons_holding(file).iter().any(|daemon| daemon.report.closing)
}
