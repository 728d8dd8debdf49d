//! Guards for a command that makes a file.

use std::ffi::c_int;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Once;
use std::{fs, thread};

use sectorlock_container::NewFile;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::failure::{Failure, Result};
use crate::terminal::shown;

/// Refuses an `output` that is one of the `inputs`, which not even `--force` may replace, and
/// sees to it that a signal leaves no half-made file. This starts a thread.
pub(crate) fn prepare(output: &Path, inputs: &[&Path]) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let target = identity(output);
    if target.is_some() && inputs.iter().any(|input| identity(input) == target) {
        return Err(Failure::usage("this command reads that file, so it cannot also replace it")
            .about(shown(output))
            .hint("choose another name for the output"));
    }
    clean_up_on_signals();
    Ok(())
}

/// From now on, a fatal signal first removes the files that are not finished.
pub(crate) fn clean_up_on_signals() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let ignored = ignored_signals();
        let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ];
        let heeded = fatal.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
        if let Ok(mut signals) = Signals::new(heeded) {
            thread::spawn(move || signals.forever().for_each(end_by));
        }
    });
}

fn end_by(signal: c_int) {
    // The write that passed the limit on file size fails too, and is reported as usual.
    if signal != SIGXFSZ {
        NewFile::remove_unfinished();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}

/// The mask of signals that our parent told us to ignore, as `nohup` does.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
