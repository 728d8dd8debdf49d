//! Where a mount's warnings and traces go.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use tracing_subscriber::fmt::format::FmtSpan;

use super::background::Role;
use crate::terminal;

/// Standard error, or the terminal that it was before the mount went into the background.
#[derive(Clone)]
pub(super) struct Log {
    /// Held by a path only: that does not keep it open.
    terminal: Option<Arc<OwnedFd>>,
}

impl Log {
    /// Remembers the terminal, if `role` is about to leave it.
    pub(super) fn new(role: Role) -> Self {
        let leaves_terminal = role == Role::Background && io::stderr().is_terminal();
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let find = || rustix::fs::open("/proc/self/fd/2", flags, Mode::empty()).ok();
        Self { terminal: leaves_terminal.then(find).flatten().map(Arc::new) }
    }

    /// Whether it reaches a terminal that standard error no longer does.
    pub(super) fn is_detached(&self) -> bool {
        self.terminal.is_some()
    }

    pub(super) fn warn(&self, text: &str) {
        match self.is_detached() {
            true => drop(writeln!(self.writer(), "sectorlock: {}", terminal::escape(text))),
            false => terminal::warn(text),
        }
    }

    /// From now on, writes a line for each request that has been answered.
    pub(super) fn trace_requests(self) {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_span_events(FmtSpan::CLOSE)
            .with_target(false)
            // It would report a failed write with `eprintln!`, which may panic.
            .log_internal_errors(false)
            .with_writer(move || self.writer())
            .init();
    }

    fn writer(&self) -> Box<dyn Write> {
        let Some(terminal) = &self.terminal else { return Box::new(io::stderr()) };
        let path = format!("/proc/self/fd/{}", terminal.as_raw_fd());
        let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::open(path, flags, Mode::empty()) {
            Ok(terminal) => Box::new(File::from(terminal)),
            Err(_) => Box::new(io::sink()),
        }
    }
}
