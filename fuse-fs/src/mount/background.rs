//! Going into the background.
//!
//! The program starts itself again, and waits until that copy says that the folder is usable. The
//! copy does all the work, the prompt included. So no secret crosses between processes, nothing has
//! to survive a `fork`, and the process that the kernel names as the lock's holder is the real one.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::fs::{FileType, Mode, OFlags};

use crate::failure::{Exit, Failure, Result};
use crate::terminal;

/// Set for the copy.
const MARK: &str = "SECTORLOCK_BACKGROUND";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Foreground,
    Background,
}

impl Role {
    pub(super) fn of_this_process() -> Self {
        if std::env::var_os(MARK).is_some() { Self::Background } else { Self::Foreground }
    }
}

/// Runs this command line again, and returns when it has mounted or failed.
pub(super) fn launch() -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(MARK, "1").stdout(Stdio::piped());
    let mut copy = command.spawn()?;
    if copy.stdout.take().is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok()) {
        return Ok(());
    }
    let status = copy.wait()?;
    Err(match (status.code(), status.signal()) {
        (Some(code), _) => Failure::silent(code as u8),
        (_, Some(signal_hook::consts::SIGKILL)) => {
            Failure::new(Exit::Memory, "the mount was killed while it opened the container")
                .hint("the system may have run out of memory for the key derivation")
        }
        _ => Failure::new(Exit::Io, format!("the mount ended before it was ready ({status})")),
    })
}

/// Where a mount's warnings go.
#[derive(Default)]
pub(super) struct Voice {
    /// The terminal that started the mount, held by a path only: that does not keep it open.
    terminal: Option<OwnedFd>,
}

impl Voice {
    /// Remembers the terminal, if `role` is about to leave it.
    pub(super) fn new(role: Role) -> Self {
        let leaves_terminal = role == Role::Background && io::stderr().is_terminal();
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let find = || rustix::fs::open("/proc/self/fd/2", flags, Mode::empty()).ok();
        Self { terminal: leaves_terminal.then(find).flatten() }
    }

    pub(super) fn warn(&self, text: &str) {
        let Some(terminal) = &self.terminal else { return terminal::warn(text) };
        let path = format!("/proc/self/fd/{}", terminal.as_raw_fd());
        let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        if let Ok(terminal) = rustix::fs::open(path, flags, Mode::empty()) {
            let _ = writeln!(File::from(terminal), "sectorlock: {}", terminal::escape(text));
        }
    }
}

/// Lets the waiting process return, and leaves its session. Fails if nobody waits any more.
pub(super) fn report_ready() -> io::Result<()> {
    rustix::process::setsid()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // A file may go on collecting warnings. Anything else would keep its reader waiting.
    let errors = FileType::from_raw_mode(rustix::fs::fstat(io::stderr())?.st_mode);
    if errors != FileType::RegularFile {
        rustix::stdio::dup2_stderr(&null)?;
    }
    rustix::stdio::dup2_stdin(&null)?;
    rustix::io::write(io::stdout(), b"\n")?;
    Ok(rustix::stdio::dup2_stdout(&null)?)
}
