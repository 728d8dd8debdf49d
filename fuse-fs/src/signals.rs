//! The signals that end the program, and what must happen first.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::{fs, io, thread};

use parking_lot::Mutex;
use procfs_core::FromRead;
use procfs_core::process::Status;
use sectorlock_container::NewFile;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::{Handle, Signals};

use crate::passphrase;

pub(crate) const FATAL: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

static WATCHER: Mutex<Option<Handle>> = Mutex::new(None);
static HANDLER: OnceLock<Box<dyn Fn(c_int) + Send + Sync>> = OnceLock::new();

/// From now on a fatal signal goes through [`end_by`], unless our parent told us to ignore it.
pub(crate) fn watch() -> io::Result<()> {
    let ignored = ignored_signals();
    let watched = FATAL.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
    // With `SIGXFSZ` caught, a limit on file size is an error to report, not our end.
    watched.chain([SIGXFSZ]).try_for_each(watch_even_if_ignored)
}

/// As [`watch`], but `handler` gets the signals, and the program goes on. There can be only one.
pub(crate) fn divert(handler: impl Fn(c_int) + Send + Sync + 'static) -> io::Result<()> {
    HANDLER.get_or_init(|| Box::new(handler));
    watch()
}

pub(crate) fn watch_even_if_ignored(signal: c_int) -> io::Result<()> {
    let mut watcher = WATCHER.lock();
    if let Some(handle) = &*watcher {
        return handle.add_signal(signal);
    }
    let mut signals = Signals::new::<_, c_int>([])?;
    let handle = signals.handle();
    match thread::Builder::new().spawn(move || signals.forever().for_each(receive)) {
        Ok(_) => watcher.insert(handle).add_signal(signal),
        // With no thread to receive it, the signal just ends us, which every command survives.
        Err(_) if HANDLER.get().is_none() => Ok(()),
        Err(error) => Err(error),
    }
}

fn receive(signal: c_int) {
    match HANDLER.get() {
        _ if signal == SIGXFSZ => {}
        Some(handler) => handler(signal),
        None => end_by(signal),
    }
}

/// Puts the terminal back, removes the files that are not finished, and dies of `signal`.
pub(crate) fn end_by(signal: c_int) {
    passphrase::abandon_prompt();
    NewFile::remove_unfinished();
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// The mask of signals that are ignored, as under `nohup`.
fn ignored_signals() -> u64 {
    let status = fs::read("/proc/self/status").unwrap_or_default();
    // The name of a process need not be UTF-8.
    Status::from_read(String::from_utf8_lossy(&status).as_bytes()).map_or(0, |status| status.sigign)
}
