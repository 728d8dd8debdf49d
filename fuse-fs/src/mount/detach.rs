//! Changing the mount table: as root by a system call, otherwise through `fusermount3`.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use fuser::MountOption;
use rustix::io::Errno;
use rustix::mount::{MountFlags, UnmountFlags};

use super::control::Daemon;
use super::options::Options;
use super::point;
use super::table::{self, Entry};
use crate::failure::{About, Exit, Failure, Result};
use crate::terminal::{shown, warn};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    /// Fails with [`Exit::InUse`] if the mount is busy.
    Unused,
    /// Files that are open stay so.
    Now,
}

/// Removes the mount behind `entry` from each place that shows it now, bind mounts included.
pub(super) fn everywhere(entry: &Entry, when: When) -> Result<()> {
    let is_same = |other: &Entry| other.is_same_mount(entry);
    // One removal can take several entries with it, so the table is read afresh.
    let places = table::read()?.iter().filter(|other| is_same(other)).count();
    for _ in 0..places {
        let Some(place) = table::read()?.into_iter().rfind(is_same) else { break };
        if place.covered {
            let cause = format!("another mount lies on top of {}", shown(&place.point));
            return Err(Failure::new(Exit::InUse, cause).hint("unmount that one first"));
        }
        if let Err(error) = detach(&place.point, when)
            && table::read()?.contains(&place)
        {
            return Err(error).about(&place.point);
        }
    }
    Ok(())
}

/// Removes the topmost mount on `point`.
pub(super) fn detach(point: &Path, when: When) -> io::Result<()> {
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

/// Has the containers that lie in `outer` commit: what they hold has nowhere to go once it is cut
/// off. A stranger's mount is not waited for, since it might never answer.
pub(super) fn sync_inside(outer: &Entry) {
    let trusted = [outer.owner(), Some(rustix::process::getuid().as_raw())];
    for inner in table::inside(outer).iter().filter(|inner| trusted.contains(&inner.owner())) {
        // It reports a failure itself.
        let _ = inner.sync();
    }
}

/// Removes what a crash left of the mounts that `concerns` picks.
pub(super) fn clear_dead(concerns: impl Fn(&Entry) -> bool) -> Result<()> {
    let entries = table::read()?.into_iter().rev();
    let mut dead = entries.filter(|entry| concerns(entry) && entry.is_ours() && entry.is_dead());
    dead.try_for_each(|entry| clear(&entry))
}

/// Removes a mount whose process has gone.
pub(super) fn clear(dead: &Entry) -> Result<()> {
    everywhere(dead, When::Now)?;
    point::remove_if_made_by_us(&dead.point);
    warn(format_args!(
        "cleared a dead mount on {}; changes from its last seconds are kept if they were synced",
        shown(&dead.point)
    ));
    Ok(())
}

/// What `mount -o remount` asks of us. The container stays open as it was.
pub(super) fn remount(point: &Path, options: &Options) -> Result<()> {
    let entry = table::at(point)?.ok_or_else(|| table::not_mounted(point))?;
    let daemon = Daemon::of(&entry);
    let refuses_writes =
        |daemon: &Daemon| daemon.report.read_only || daemon.report.failure.is_some();
    if !options.has(&MountOption::RO) && daemon.as_ref().is_some_and(refuses_writes) {
        return Err(Failure::new(Exit::Io, "its container is not open for writing")
            .about(shown(point))
            .hint("unmount it, and mount it again"));
    }
    let mut flags = MountFlags::NOATIME;
    flags.set(MountFlags::RDONLY, options.has(&MountOption::RO));
    flags.set(MountFlags::NOSUID, !options.has(&MountOption::Suid));
    flags.set(MountFlags::NODEV, !options.has(&MountOption::Dev));
    flags.set(MountFlags::NOEXEC, options.has(&MountOption::NoExec));
    flags.set(MountFlags::SYNCHRONOUS, options.has(&MountOption::Sync));
    rustix::mount::mount_remount(point, flags, "").map_err(io::Error::from).about(point)?;
    // The kernel ignores this option in a remount.
    if options.has(&MountOption::DirSync) {
        let unreachable = || io::Error::other("its process cannot be reached to set dirsync");
        daemon.ok_or_else(unreachable).and_then(|daemon| daemon.set_dirsync()).about(point)?;
    }
    entry.sync().about(point)
}
