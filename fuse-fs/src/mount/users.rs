//! The processes that keep a mount busy.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::terminal::escape;

/// Each process that we may inspect and that uses something under `point`, as `name (pid)`.
///
/// It reads links and never follows them, so no filesystem is asked and none can hang it.
pub(super) fn of(point: &Path) -> Vec<String> {
    let processes = children(Path::new("/proc")).filter_map(|process| {
        let pid: u32 = process.file_name()?.to_str()?.parse().ok()?;
        let name = uses(&process, point).then(|| fs::read(process.join("comm")).ok())??;
        Some(format!("{} ({pid})", escape(name.trim_ascii_end())))
    });
    processes.collect()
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
