//! The process around a mount: its signals, its panics and its control socket.

use std::io;
use std::sync::OnceLock;

use sectorlock_mount::{Content, Error, Handle, MountOptions, MountPoint, Server};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::background::{self, Role};
use super::log::Log;
use crate::control::{Closed, Listener, Report};
use crate::failure::Result;
use crate::signals;
use crate::terminal::shown;

static MOUNT: OnceLock<Handle> = OnceLock::new();

/// Mounts. From now on a fatal signal closes the mount.
pub(super) fn start(content: Content, point: MountPoint, options: &MountOptions) -> Result<Server> {
    stop_on_signals().map_err(|source| Error::Refused { dir: point.path().to_owned(), source })?;
    // The NTFS parser panics on some damage, which its engine turns into an error.
    if !matches!(&content, Content::Files(files) if files.filesystem().catches_panics()) {
        abort_on_panic();
    }
    let server = Server::start(content, point, options)?;
    MOUNT.get_or_init(|| server.handle());
    Ok(server)
}

/// Serves until the mount ends, and tells those who wait how it did. `report` has the parts of a
/// status that the mount does not know.
pub(super) fn run(server: Server, report: Report, role: Role, log: &Log) -> Result<()> {
    let (handle, name) = (server.handle(), shown(&server.entry().point));
    let listener = Listener::start(server.entry(), handle.clone(), report)?;
    // Our working directory must not keep another filesystem busy.
    let ready = std::env::set_current_dir("/")
        .and_then(|()| if role == Role::Background { background::report_ready() } else { Ok(()) });
    if ready.is_err() {
        handle.stop();
    }
    // The status has the outcome too, with the problems that were met on the way.
    let _ = server.run();
    let closed = Closed::from(handle.status());
    let outcome = closed.clone().into_result();
    if let Some(error) = outcome.as_ref().err().filter(|_| log.is_detached()) {
        log.warn(&format!("{name}: {error}"));
    }
    listener.finish(closed);
    outcome?;
    Ok(ready?)
}

fn stop_on_signals() -> io::Result<()> {
    signals::divert(|_| MOUNT.wait().stop())?;
    // A script's `&` ignores SIGINT, which should close a mount all the same.
    [SIGINT, SIGTERM].into_iter().try_for_each(signals::watch_even_if_ignored)
}

/// After a panic the state in memory is in doubt, and must not be committed. A crash is safe.
fn abort_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::abort();
    }));
}
