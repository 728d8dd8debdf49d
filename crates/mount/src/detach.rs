//! Changing the mount table: as root by a system call, otherwise through `fusermount3`.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::io::Errno;
use rustix::mount::UnmountFlags;
use sectorlock_container::text::shown;

use crate::table::{self, Entry};
use crate::{Error, MountOptions, Result, point};

/// Whether to remove a mount that is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Only if it is not.
    Unused,
    /// At once. Files that are open stay so.
    Now,
}

impl Entry {
    /// Removes the mount from each place that shows it now, bind mounts included. Its process
    /// closes the container afterwards.
    ///
    /// # Errors
    /// [`Error::Busy`], [`Error::Covered`], or the system's refusal.
    pub fn detach(&self, when: When) -> Result<()> {
        let is_same = |other: &Entry| other.is_same_mount(self);
        // One removal can take several entries with it, so the table is read afresh.
        let places = table::read()?.iter().filter(|other| is_same(other)).count();
        for _ in 0..places {
            let Some(place) = table::read()?.into_iter().rfind(is_same) else { break };
            if place.covered {
                return Err(Error::Covered(place.point));
            }
            if let Err(source) = topmost(&place.point, when)
                && table::read()?.contains(&place)
            {
                return Err(match source.kind() {
                    io::ErrorKind::ResourceBusy => Error::Busy(place.point),
                    _ => Error::Host { path: place.point, source },
                });
            }
        }
        Ok(())
    }

    /// Removes a [dead](Self::is_dead) mount, and its folder if a mount made that. Then it warns.
    ///
    /// # Errors
    /// As [`detach`](Self::detach).
    pub fn clear(&self, warn: impl FnOnce(&str)) -> Result<()> {
        self.detach(When::Now)?;
        point::remove_if_made_by_us(&self.point);
        warn(&format!(
            "cleared a dead mount on {}; changes from its last seconds are kept if they were synced",
            shown(&self.point)
        ));
        Ok(())
    }

    /// Changes `ro`, `suid`, `dev`, `exec` and `sync`. The container stays open as it was.
    ///
    /// # Errors
    /// The system's refusal: it needs root.
    pub fn remount(&self, options: &MountOptions) -> Result<()> {
        rustix::mount::mount_remount(&self.point, options.remount_flags(), "")
            .map_err(Error::host(&self.point))
    }
}

/// Removes the topmost mount on `point`.
pub(crate) fn topmost(point: &Path, when: When) -> io::Result<()> {
    let lazy = if when == When::Now { UnmountFlags::DETACH } else { UnmountFlags::empty() };
    match rustix::mount::unmount(point, lazy | UnmountFlags::NOFOLLOW) {
        Err(Errno::PERM | Errno::ACCESS) => fusermount(point, when),
        outcome => Ok(outcome?),
    }
}

/// Tries the helpers that fuser tries for mounting.
fn fusermount(point: &Path, when: When) -> io::Result<()> {
    let chosen = std::env::var_os("FUSERMOUNT_PATH");
    let helpers = ["fusermount3", "fusermount", "/bin/fusermount3"].map(Into::into);
    let flags = if when == When::Now { "-uz" } else { "-u" };
    let run =
        |helper| Command::new(helper).args([flags, "--"]).arg(point).stdin(Stdio::null()).output();
    let output = (chosen.into_iter().chain(helpers).find_map(|helper| run(helper).ok()))
        .ok_or_else(|| io::Error::other("fusermount3 was not found; install the fuse3 package"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match complaint.trim() {
        _ if output.status.success() => Ok(()),
        busy if busy.ends_with("busy") => Err(Errno::BUSY.into()),
        other => Err(io::Error::other(other)),
    }
}
