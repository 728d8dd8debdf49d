//! One writer or many readers, by `flock`, and who they are.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{FileType, FlockOperation};
use rustix::io::Errno;

use super::Identity;
use crate::error::OnHost;
use crate::{Error, Holder, Result};

/// Locks are also held for a moment by udev, by an unmount that is finishing, and by any child
/// process between its `fork` and its `exec`.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn lock(file: &File, exclusive: bool, path: &Path) -> Result<()> {
    let operation = match exclusive {
        true => FlockOperation::NonBlockingLockExclusive,
        false => FlockOperation::NonBlockingLockShared,
    };
    let start = Instant::now();
    loop {
        match rustix::fs::flock(file, operation) {
            Err(Errno::WOULDBLOCK) if start.elapsed() > PATIENCE => return Err(in_use(path)),
            Err(Errno::WOULDBLOCK | Errno::INTR) => thread::sleep(Duration::from_millis(10)),
            // Some network hosts have no locks at all, and refusing them would keep people out.
            Err(Errno::NOLCK | Errno::NOTSUP | Errno::NOSYS) => return Ok(()),
            other => return other.on_host("lock", path),
        }
    }
}

/// If `device` is a loop device over a whole file that can be opened, gives that file, locked.
pub(super) fn lock_backing(device: &File, exclusive: bool) -> Result<Option<File>> {
    let find = || {
        let stat = rustix::fs::fstat(device).ok()?;
        (FileType::from_raw_mode(stat.st_mode) == FileType::BlockDevice).then_some(())?;
        let (major, minor) = (rustix::fs::major(stat.st_rdev), rustix::fs::minor(stat.st_rdev));
        let read = |name| fs::read(format!("/sys/dev/block/{major}:{minor}/loop/{name}")).ok();
        (read("offset")? == b"0\n" && read("sizelimit")? == b"0\n").then_some(())?;
        let path = PathBuf::from(OsStr::from_bytes(read("backing_file")?.strip_suffix(b"\n")?));
        Some((open_to_lock(&path)?, path))
    };
    find().map(|(file, path)| lock(&file, exclusive, &path).map(|()| file)).transpose()
}

/// Locks a file that is about to be replaced, so that nobody is using it or starts to.
pub(super) fn lock_old(path: &Path) -> Result<Option<File>> {
    match open_to_lock(path) {
        Some(file) => lock(&file, true, path).map(|()| Some(file)),
        None => refuse_if_held(path).map(|()| None),
    }
}

/// For a file that we may not open, and so cannot lock.
pub(super) fn refuse_if_held(path: &Path) -> Result<()> {
    match holders(path) {
        holders if holders.is_empty() => Ok(()),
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
