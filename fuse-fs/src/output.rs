//! Guards for a command that makes a file.

use std::ffi::c_int;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Once;
use std::{fs, io, thread};

use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::io::Errno;
use sectorlock_container::NewFile;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::failure::{Failure, Result};
use crate::terminal::shown;

/// Refuses an `output` that cannot be made, or is one of the `inputs`, which not even `--force` may
/// replace. Then sees to it that a signal leaves no half-made file, which starts a thread.
pub(crate) fn prepare(output: &Path, inputs: &[&Path]) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let target = identity(output);
    if target.is_some() && inputs.iter().any(|input| identity(input) == target) {
        return Err(Failure::usage("this command reads that file, so it cannot also replace it")
            .about(shown(output))
            .hint("choose another name for the output"));
    }
    if target.is_none() {
        // Found out now, so that nobody types a passphrase in vain.
        let folder = output.parent().filter(|parent| !parent.as_os_str().is_empty());
        let allowed =
            accessat(CWD, folder.unwrap_or(Path::new(".")), Access::WRITE_OK, AtFlags::EACCESS);
        if let Err(refusal @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::ROFS)) = allowed
        {
            let subject = format!("cannot create {}", shown(output));
            return Err(Failure::from(io::Error::from(refusal)).about(subject));
        }
    }
    clean_up_on_signals();
    Ok(())
}

/// From now on, a fatal signal first removes the files that are not finished.
fn clean_up_on_signals() {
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
