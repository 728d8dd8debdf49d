//! The processes that keep a mount busy.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::table::Entry;

/// A process that uses a mount.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Process {
    /// Its number.
    pub pid: u32,
    /// The name that it goes by, which may hold any byte.
    pub name: Vec<u8>,
}

impl Entry {
    /// Each process that we may inspect and that uses something in this folder.
    ///
    /// It reads links and never follows them, so no filesystem is asked. But a process can block the
    /// reading of its mappings, so a thread searches, and this gives what it finds in ten seconds.
    pub fn users(&self) -> Vec<Process> {
        let (deadline, point) = (Instant::now() + Duration::from_secs(10), self.point.clone());
        let (sender, found) = mpsc::channel();
        let _ = thread::Builder::new().spawn(move || {
            let processes = children(Path::new("/proc")).filter_map(|process| {
                let pid: u32 = process.file_name()?.to_str()?.parse().ok()?;
                let name =
                    uses(&process, &point).then(|| fs::read(process.join("comm")).ok())??;
                Some(Process { pid, name: name.trim_ascii_end().to_vec() })
            });
            processes.for_each(|process| drop(sender.send(process)));
        });
        let next = || found.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        std::iter::from_fn(next).collect()
    }
}

fn uses(process: &Path, point: &Path) -> bool {
    let mut links = ["cwd", "root", "exe"]
        .map(|name| process.join(name))
        .into_iter()
        .chain(children(&process.join("fd")));
    links.any(|link| fs::read_link(link).is_ok_and(|target| target.starts_with(point)))
        || maps(process, point)
}

fn maps(process: &Path, point: &Path) -> bool {
    let prefix = [b" ", point.as_os_str().as_bytes(), b"/"].concat();
    let mappings = fs::read(process.join("maps")).unwrap_or_default();
    mappings.windows(prefix.len()).any(|window| window == prefix)
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
