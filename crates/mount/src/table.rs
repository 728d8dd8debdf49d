//! The containers in the kernel's mount table, whichever process serves them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use procfs_core::process::MountInfo;
use rustix::io::Errno;

pub use crate::detach::When;
pub use crate::users::Process;
use crate::{Error, Result};

pub(crate) const PATH: &str = "/proc/self/mountinfo";

/// Our mounts have the type `fuse.sectorlock`.
pub(crate) const SUBTYPE: &str = "sectorlock";

/// An attribute of the top directory, present once a write-back has been lost. It reaches an
/// `unmount` that has no other way to ask.
pub(crate) const LOSS_ATTRIBUTE: &str = "system.sectorlock.loss";

/// One place where a container is mounted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// `MAJOR:MINOR`, the same wherever one mount is visible.
    pub device: String,
    /// The folder.
    pub point: PathBuf,
    /// The container's path when it was mounted, with anything that is not UTF-8 replaced.
    pub source: String,
    /// Another mount lies on top of it or of a folder above, so the path does not lead here.
    pub covered: bool,
    options: HashMap<String, Option<String>>,
}

impl Entry {
    /// Whether the container was `file` when it was mounted.
    pub fn is_of(&self, file: &Path) -> bool {
        self.source == file.to_string_lossy()
    }

    /// Whether the table shows an option such as `nosuid`.
    pub fn has_option(&self, name: &str) -> bool {
        self.options.contains_key(name)
    }

    /// Whether the kernel refuses changes.
    pub fn is_read_only(&self) -> bool {
        self.has_option("ro")
    }

    /// The user who mounted it.
    pub fn owner(&self) -> Option<u32> {
        self.options.get("user_id")?.as_ref()?.parse().ok()
    }

    /// Whether we may control it: root may control any.
    pub fn is_ours(&self) -> bool {
        let user = rustix::process::getuid();
        user.is_root() || self.owner() == Some(user.as_raw())
    }

    /// Whether a request through its folder goes to our own process or root's. Another user's may
    /// never answer, and not even SIGKILL ends the wait for a request that it has taken.
    fn may_be_asked(&self) -> bool {
        !self.covered && self.owner().is_some_and(is_trusted)
    }

    /// The same mount as the table has it now. A folder above it may have been renamed.
    pub(crate) fn refreshed(&self) -> Option<Self> {
        read().ok()?.into_iter().rfind(|other| other.is_same_mount(self))
    }

    pub(crate) fn is_same_mount(&self, other: &Self) -> bool {
        (&self.device, &self.source) == (&other.device, &other.source)
    }

    /// Has it commit, and waits for that. Another user's mount is left to commit by itself, which
    /// it does within a moment.
    ///
    /// # Errors
    /// If the commit fails.
    pub fn sync(&self) -> Result<()> {
        if !self.may_be_asked() {
            return Ok(());
        }
        let synced = std::fs::File::open(&self.point).map_or(Ok(()), |root| root.sync_all());
        synced.map_err(Error::host(&self.point))
    }

    /// The mounts of containers that lie in this one.
    pub fn inside(&self) -> Vec<Self> {
        let mut all = read().unwrap_or_default();
        all.retain(|inner| {
            inner.device != self.device && Path::new(&inner.source).starts_with(&self.point)
        });
        all
    }

    /// Has those mounts commit: what they hold has nowhere to go once this one is cut off.
    pub fn sync_inside(&self) {
        // Each reports a failure itself.
        self.inside().iter().for_each(|inner| drop(inner.sync()));
    }

    /// The first write-back that it has lost, if any. Another user's mount is not asked.
    pub fn loss(&self) -> Option<String> {
        self.may_be_asked().then_some(())?;
        let mut value = [0; 1024];
        let length = rustix::fs::getxattr(&self.point, LOSS_ATTRIBUTE, &mut value).ok()?;
        Some(String::from_utf8_lossy(&value[..length]).into_owned())
    }

    /// Whether the kernel says that the process behind it has gone. Another user's mount is not
    /// asked, and so never counts as dead.
    pub fn is_dead(&self) -> bool {
        self.may_be_asked()
            && matches!(rustix::fs::statfs(&self.point), Err(Errno::NOTCONN | Errno::CONNABORTED))
    }
}

/// Whether we may wait for a process of `user` without a limit.
pub(crate) fn is_trusted(user: u32) -> bool {
    user == 0 || user == rustix::process::getuid().as_raw()
}

/// Every place where a container is mounted, in the order of mounting.
///
/// # Errors
/// If the table cannot be read.
pub fn read() -> Result<Vec<Entry>> {
    let path = Path::new(PATH);
    Ok(parse(&std::fs::read(path).map_err(Error::host(path))?))
}

/// The topmost of our mounts on `point`, which is [resolved](crate::MountPoint::path).
///
/// # Errors
/// If the table cannot be read.
pub fn at(point: &Path) -> Result<Option<Entry>> {
    Ok(read()?.into_iter().rfind(|entry| entry.point == point))
}

fn parse(table: &[u8]) -> Vec<Entry> {
    // The parser takes text, and a path need not be UTF-8, so each byte becomes one character.
    let table: String = table.iter().copied().map(char::from).collect();
    let rows: Vec<_> = table.split('\n').filter_map(|row| MountInfo::from_line(row).ok()).collect();
    let entry = |row: &MountInfo| Entry {
        device: row.majmin.clone(),
        point: OsString::from_vec(unescape(&row.mount_point.to_string_lossy())).into(),
        source: String::from_utf8_lossy(&unescape(row.mount_source.as_deref().unwrap_or("none")))
            .into_owned(),
        covered: is_covered(row, &rows),
        options: row.mount_options.clone().into_iter().chain(row.super_options.clone()).collect(),
    };
    rows.iter()
        .filter(|row| row.fs_type.strip_prefix("fuse.") == Some(SUBTYPE))
        .map(entry)
        .collect()
}

fn is_covered(row: &MountInfo, rows: &[MountInfo]) -> bool {
    let parent = |child: &&MountInfo| {
        rows.iter().find(|parent| parent.mnt_id == child.pid && parent.mnt_id != child.mnt_id)
    };
    // A path starts below whatever is mounted on `/`.
    let hides = |top: &MountInfo, below: &MountInfo| {
        top.pid == below.pid
            && top.mount_point.parent().is_some()
            && below.mount_point.parent().is_some_and(|above| above.starts_with(&top.mount_point))
    };
    // A table that changed while it was read may show a cycle.
    let mut chain = std::iter::successors(Some(row), parent).take(rows.len());
    rows.iter().any(|top| top.pid == row.mnt_id && top.mount_point == row.mount_point)
        || chain.any(|below| rows.iter().any(|top| hides(top, below)))
}

/// The kernel writes a space, a newline and the like as a backslash and three octal digits.
fn unescape(field: &str) -> Vec<u8> {
    let field: Vec<u8> = field.chars().map(|byte| byte as u8).collect();
    let (mut field, mut bytes) = (&field[..], Vec::new());
    loop {
        field = match field {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                bytes.push((high & 7) << 6 | (middle & 7) << 3 | low & 7);
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return bytes,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_mounts_are_listed_with_their_names_restored() {
        let entries = parse(
            b"25 1 254:0 / / rw - ext4 /dev/vda rw\n\
            40 25 0:41 / /a\\040b\xff\x85\xc3\xa9 ro,nosuid shared:7 - \
            fuse.sectorlock /c\\134,d ro,user_id=1000\n\
            41 25 0:42 / /e rw - fuse.sectorlock /f rw,user_id=0\n\
            42 41 0:43 / /e rw - fuse.sshfs host: rw,user_id=0\n",
        );
        let [first, second] = &entries[..] else { panic!("{entries:?}") };
        assert_eq!(first.point.as_os_str().as_encoded_bytes(), b"/a b\xff\x85\xc3\xa9");
        assert_eq!(first.source, r"/c\,d");
        assert_eq!((first.owner(), first.is_read_only(), first.covered), (Some(1000), true, false));
        assert_eq!((&*second.device, second.is_read_only(), second.covered), ("0:42", false, true));
    }

    #[test]
    fn a_mount_on_a_folder_above_covers_only_what_was_there_before() {
        let entries = parse(
            b"1 1 254:0 / / rw - ext4 /dev/vda rw\n\
            2 1 0:2 / /a/b rw - tmpfs none rw\n\
            3 2 0:3 / /a/b/m rw - fuse.sectorlock /v rw\n\
            4 1 0:4 / /a rw - fuse.sshfs host: rw\n\
            5 4 0:5 / /a/m rw - fuse.sectorlock /v rw\n\
            6 1 0:6 / /ab/m rw - fuse.sectorlock /v rw\n\
            7 1 0:7 / / rw - tmpfs none rw\n",
        );
        assert_eq!(Vec::from_iter(entries.iter().map(|it| it.covered)), [true, false, false]);
    }
}
