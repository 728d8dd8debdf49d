//! From the name of a folder or container to its mounts.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Daemon;
use crate::table::{self, Entry};
use crate::{MountPoint, Result};

/// The mount on the folder `name`, or else every mount of the container `name`.
///
/// # Errors
/// If the name cannot be resolved, or the mount table cannot be read.
pub fn find(name: &Path) -> Result<Vec<Entry>> {
    let path = MountPoint::new(name)?.path().to_owned();
    if let Some(entry) = table::at(&path)? {
        return Ok(vec![entry]);
    }
    let mut entries = table::read()?;
    // Anyone can mount something under the container's name, so strangers come last.
    let strangers: Vec<Entry> =
        entries.extract_if(.., |entry| is_strangers(entry, &path)).collect();
    let found = serving(entries, &path);
    Ok(if found.is_empty() { serving(strangers, &path) } else { found })
}

/// Whether `entry` was mounted neither by us nor by the owner of `file`.
pub fn is_strangers(entry: &Entry, file: &Path) -> bool {
    entry.owner() != Some(rustix::process::getuid().as_raw())
        && entry.owner() != file.metadata().ok().map(|file| file.uid())
}

/// Those of `entries` whose container is `file`, or else those whose container had that name.
fn serving(entries: Vec<Entry>, file: &Path) -> Vec<Entry> {
    let holders = sectorlock_container::holders(file);
    let daemons = Daemon::of_each(&entries);
    // The lock finds a container by any of its names, however lately it was renamed.
    let holds = |daemon: &Daemon| holders.iter().any(|holder| holder.pid == daemon.report.pid);
    let is_held = daemons.iter().flatten().any(holds);
    let (mut present, mut former) = (Vec::new(), Vec::new());
    for (entry, daemon) in entries.into_iter().zip(daemons) {
        let serves = match daemon {
            Some(daemon) if is_held => holds(&daemon),
            Some(daemon) => daemon.report.file == file,
            None => entry.is_of(file),
        };
        if serves {
            present.push(entry);
        } else if entry.is_of(file) && !file.exists() {
            former.push(entry);
        }
    }
    if present.is_empty() { former } else { present }
}
