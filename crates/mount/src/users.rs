//! The processes that keep a mount busy.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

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
    /// It reads links and never follows them, so no filesystem is asked and none can hang it.
    pub fn users(&self) -> Vec<Process> {
        let processes = children(Path::new("/proc")).filter_map(|process| {
            let pid: u32 = process.file_name()?.to_str()?.parse().ok()?;
            let name =
                uses(&process, &self.point).then(|| fs::read(process.join("comm")).ok())??;
            Some(Process { pid, name: name.trim_ascii_end().to_vec() })
        });
        processes.collect()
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
