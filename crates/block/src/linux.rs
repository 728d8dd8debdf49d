//! What Linux knows of the other users of a file. No safe wrapper offers these calls.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use libc::c_int;
use rustix::fs::OFlags;
use rustix::ioctl::{Getter, Opcode, ioctl};

/// The device and inode numbers of the file behind a loop device, as `stat` gives them.
///
/// # Errors
/// If `device` is not a loop device that has a file.
pub fn loop_backing_file(device: &File) -> io::Result<(u64, u64)> {
    const LOOP_MAJOR: u32 = 7;
    const LOOP_GET_STATUS64: Opcode = 0x4c05;
    /// `struct loop_info64` has 232 bytes everywhere, and begins with the device and the inode.
    type LoopInfo = [u64; 29];

    let node = device.metadata()?;
    if !node.file_type().is_block_device() || rustix::fs::major(node.rdev()) != LOOP_MAJOR {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: The loop driver receives this request, and fills the whole of a `loop_info64`.
    let info = unsafe { ioctl(device, Getter::<LOOP_GET_STATUS64, LoopInfo>::new()) }?;
    Ok((info[0], info[1]))
}

/// Whether the file is open elsewhere too: for writing if `file` is read-only, and otherwise in any
/// way. Every process counts, this one included, and so does a loop device.
///
/// It takes a lease and gives it back at once. Whoever opens the file in that instant waits for it,
/// or fails if they asked not to wait, and this process gets SIGURG, which is ignored by default.
///
/// # Errors
/// If the file is another user's, or its filesystem cannot tell.
pub fn is_open_elsewhere(file: &File) -> io::Result<bool> {
    const F_SETSIG: c_int = 10;
    /// NFS, CIFS and SMB2 also refuse a lease whenever their server has not granted one.
    const NETWORK_FILESYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

    if NETWORK_FILESYSTEMS.contains(&(rustix::fs::fstatfs(file)?.f_type as u32)) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let set = |command: c_int, value: c_int| {
        // SAFETY: The descriptor is open, and both commands below take an integer.
        let outcome = unsafe { libc::fcntl(file.as_raw_fd(), command, value) };
        if outcome == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // The usual signal is SIGIO, which would end the process.
    set(F_SETSIG, libc::SIGURG)?;
    let writes = rustix::fs::fcntl_getfl(file)?.intersects(OFlags::WRONLY | OFlags::RDWR);
    match set(libc::F_SETLEASE, if writes { libc::F_WRLCK } else { libc::F_RDLCK }) {
        Ok(()) => set(libc::F_SETLEASE, libc::F_UNLCK).map(|()| false),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(error) => Err(error),
    }
}

/// Locks a range of bytes, which may lie past the end. The lock belongs to the open file, as one of
/// `flock` does, but on a local filesystem the two kinds take no notice of each other.
///
/// # Errors
/// If a lock is in the way, or the filesystem has none.
pub fn lock_range(file: &File, range: Range<u64>, exclusive: bool) -> io::Result<()> {
    range_request(file, libc::F_OFD_SETLK, lock_kind(exclusive), range).map(drop)
}

/// Undoes [`lock_range`].
///
/// # Errors
/// If the filesystem has no locks.
pub fn unlock_range(file: &File, range: Range<u64>) -> io::Result<()> {
    range_request(file, libc::F_OFD_SETLK, libc::F_UNLCK, range).map(drop)
}

/// The first byte of a lock that is in the way of [`lock_range`], if there is one.
///
/// # Errors
/// If the filesystem has no locks.
pub fn range_conflict(file: &File, range: Range<u64>, exclusive: bool) -> io::Result<Option<u64>> {
    let found = range_request(file, libc::F_OFD_GETLK, lock_kind(exclusive), range)?;
    Ok((c_int::from(found.l_type) != libc::F_UNLCK).then_some(found.l_start as u64))
}

fn lock_kind(exclusive: bool) -> c_int {
    if exclusive { libc::F_WRLCK } else { libc::F_RDLCK }
}

fn range_request(
    file: &File,
    command: c_int,
    kind: c_int,
    range: Range<u64>,
) -> io::Result<libc::flock> {
    let offset = |bytes: u64| libc::off_t::try_from(bytes).map_err(io::Error::other);
    // SAFETY: It holds only integers. Zero is `SEEK_SET`, and the `l_pid` that these commands need.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind as libc::c_short;
    (lock.l_start, lock.l_len) = (offset(range.start)?, offset(range.end - range.start)?);
    // SAFETY: The descriptor is open, and both commands take a pointer to a `flock`.
    let outcome = unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) };
    if outcome == -1 { Err(io::Error::last_os_error()) } else { Ok(lock) }
}
