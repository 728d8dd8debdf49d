//! One writer or many readers, by `flock`, and who they are.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::FlockOperation;
use rustix::io::Errno;

use super::Identity;
use super::loops::{LoopDevice, WHOLE};
use crate::error::OnHost;
use crate::{Error, Holder, Result};

/// Locks are also held for a moment by udev, by an unmount that is finishing, and by any child
/// process between its `fork` and its `exec`. A loop device outlives its last user as briefly.
const PATIENCE: Duration = Duration::from_secs(1);

/// Locks `file`, and sees that the kernel is not using it either.
pub(crate) fn lock(file: &File, exclusive: bool, path: &Path) -> Result<()> {
    patiently(|| flock(file, exclusive, path))?;
    let stat = rustix::fs::fstat(file).on_host("examine", path)?;
    patiently(|| refuse_loop_devices(Identity::of(&stat), WHOLE, exclusive, None, path))
}

/// If `device` is a loop device, keeps others away from its part of the file behind it. Gives that
/// file, locked, if the device shows all of it.
pub(super) fn lock_backing(device: &File, exclusive: bool) -> Result<Option<File>> {
    let Some(ours) = LoopDevice::of(device) else { return Ok(None) };
    let path = &ours.backing_file;
    let Some(identity) = Identity::at(path) else { return Ok(None) };
    let file = open_to_lock(path).filter(|_| ours.range == WHOLE);
    if let Some(file) = &file {
        patiently(|| flock(file, exclusive, path))?;
    }
    patiently(|| refuse_loop_devices(identity, ours.range.clone(), exclusive, Some(&ours), path))?;
    Ok(file)
}

/// Locks a file that is about to be replaced, so that nobody is using it or starts to.
pub(super) fn lock_old(path: &Path) -> Result<Option<File>> {
    let Some(file) = open_to_lock(path) else { return refuse_if_held(path).map(|()| None) };
    match lock(&file, true, path) {
        // Nothing is written to it, and a mount notices that its file was replaced.
        Ok(()) | Err(Error::NoLocks { .. }) => Ok(Some(file)),
        Err(error) => Err(error),
    }
}

fn patiently(attempt: impl Fn() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(Error::InUse { .. } | Error::LoopDevice { .. }) if start.elapsed() < PATIENCE => {
                thread::sleep(Duration::from_millis(10));
            }
            Err(Error::InUse { path, .. }) => return Err(in_use(&path)),
            other => return other,
        }
    }
}

fn flock(file: &File, exclusive: bool, path: &Path) -> Result<()> {
    let operation = match exclusive {
        true => FlockOperation::NonBlockingLockExclusive,
        false => FlockOperation::NonBlockingLockShared,
    };
    match rustix::io::retry_on_intr(|| rustix::fs::flock(file, operation)) {
        Err(Errno::WOULDBLOCK) => Err(Error::InUse { path: path.into(), holders: Vec::new() }),
        // A reader can harm nobody.
        Err(Errno::NOLCK | Errno::NOTSUP | Errno::NOSYS) if !exclusive => Ok(()),
        Err(Errno::NOLCK | Errno::NOTSUP | Errno::NOSYS) => {
            Err(Error::NoLocks { path: path.into() })
        }
        other => other.on_host("lock", path),
    }
}

/// A writer is refused by any loop device, whose cache it would not update. A reader is refused by
/// one that is being written through.
fn refuse_loop_devices(
    file: Identity,
    range: Range<u64>,
    exclusive: bool,
    ours: Option<&LoopDevice>,
    path: &Path,
) -> Result<()> {
    let mut others = LoopDevice::over(file, range)
        .filter(|device| ours.is_none_or(|ours| ours.node() != device.node()));
    match others.find(|device| exclusive || device.has_writer()) {
        Some(device) => Err(Error::LoopDevice { path: path.into(), device: device.node() }),
        None => Ok(()),
    }
}

/// For a file that we may not open, and so cannot lock.
pub(crate) fn refuse_if_held(path: &Path) -> Result<()> {
    match holders(path) {
        holders if holders.is_empty() => Identity::at(path)
            .map_or(Ok(()), |file| refuse_loop_devices(file, WHOLE, true, None, path)),
        holders => Err(Error::InUse { path: path.to_owned(), holders }),
    }
}

/// NFS gives an exclusive lock only to a writer.
fn open_to_lock(path: &Path) -> Option<File> {
    File::options().read(true).write(true).open(path).or_else(|_| File::open(path)).ok()
}

pub(super) fn in_use(path: &Path) -> Error {
    Error::InUse { path: path.to_owned(), holders: holders(path) }
}

/// The processes that have the container at `path` locked, as far as Linux's `/proc` shows them.
pub fn holders(path: impl AsRef<Path>) -> Vec<Holder> {
    let path = path.as_ref();
    let (Some(identity), Ok(path)) = (Identity::at(path), path.canonicalize()) else {
        return Vec::new();
    };
    // `/proc/locks` names whoever took a lock, who may have left it to a daemon. So ask each
    // process first, and use that list only for other users' processes.
    let processes = numbered(Path::new("/proc"));
    let mut found: Vec<Holder> =
        processes.filter_map(|pid| held_by(pid, identity, &path)).collect();
    if found.is_empty() {
        let locks = fs::read_to_string("/proc/locks").unwrap_or_default();
        let ours = locks.lines().filter_map(Lock::parse).filter(|lock| lock.file == identity);
        found.extend(ours.filter(|lock| lock.pid != 0).map(|lock| holder(lock.pid, &lock)));
    }
    found.sort_by_key(|holder| holder.pid);
    found.dedup();
    found
}

fn numbered(directory: &Path) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn held_by(pid: u32, identity: Identity, path: &Path) -> Option<Holder> {
    numbered(format!("/proc/{pid}/fdinfo").as_ref()).find_map(|descriptor| {
        let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{descriptor}")).ok()?;
        let lock = info.lines().find_map(|line| Lock::parse(line.strip_prefix("lock:")?))?;
        // On Btrfs and overlays, `stat` shows another device than the lock does.
        let named =
            || fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).is_ok_and(|to| to == path);
        (lock.file == identity || named()).then(|| holder(pid, &lock))
    })
}

fn holder(pid: u32, lock: &Lock) -> Holder {
    let command = fs::read_to_string(format!("/proc/{pid}/comm")).ok();
    Holder { pid, command: command.map(|name| name.trim_end().to_owned()), writing: lock.exclusive }
}

struct Lock {
    exclusive: bool,
    pid: u32,
    file: Identity,
}

impl Lock {
    /// Reads a line such as `1: FLOCK ADVISORY WRITE 4021 fe:00:131 0 EOF`.
    fn parse(line: &str) -> Option<Self> {
        let [_, "FLOCK", _, kind, pid, file, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let [major, minor, inode] = file.split(':').collect::<Vec<_>>()[..] else { return None };
        let hex = |text| u32::from_str_radix(text, 16).ok();
        #[allow(clippy::unnecessary_cast, reason = "the type differs between systems")]
        let device = rustix::fs::makedev(hex(major)?, hex(minor)?) as u64;
        let file = Identity { device, inode: inode.parse().ok()? };
        Some(Self { exclusive: kind == "WRITE", pid: pid.parse().ok()?, file })
    }
}
