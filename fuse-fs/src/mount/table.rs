//! Our entries in the kernel's mount table.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::control::Daemon;
use super::point;
use crate::failure::{About, Exit, Failure, Result};
use crate::terminal::shown;

pub(super) const PATH: &str = "/proc/self/mountinfo";

/// Our mounts have the type `fuse.sectorlock`.
pub(super) const SUBTYPE: &str = "sectorlock";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// `MAJOR:MINOR`, the same wherever one mount is visible.
    pub(super) device: String,
    pub(super) point: PathBuf,
    /// The container's path when it was mounted, with anything that is not UTF-8 replaced.
    pub(super) source: String,
    /// Another mount lies on top, so the path does not lead here.
    pub(super) covered: bool,
    options: String,
}

impl Entry {
    pub(super) fn is_of(&self, file: &Path) -> bool {
        self.source == file.to_string_lossy()
    }

    pub(super) fn has_option(&self, name: &str) -> bool {
        self.options.split(',').any(|option| option == name)
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.has_option("ro")
    }

    /// The user who mounted it.
    pub(super) fn owner(&self) -> Option<u32> {
        self.options.split(',').find_map(|option| option.strip_prefix("user_id=")?.parse().ok())
    }

    /// Whether we may control it: root may control any.
    pub(super) fn is_ours(&self) -> bool {
        let user = rustix::process::getuid();
        user.is_root() || self.owner() == Some(user.as_raw())
    }

    /// The same mount as the table has it now. A folder above it may have been renamed.
    pub(super) fn refreshed(&self) -> Option<Self> {
        read().ok()?.into_iter().rfind(|other| other.is_same_mount(self))
    }

    pub(super) fn is_same_mount(&self, other: &Self) -> bool {
        (&self.device, &self.source) == (&other.device, &other.source)
    }

    /// Has it commit, and waits for that. Root may not enter another user's mount, which commits
    /// within a moment by itself.
    pub(super) fn sync(&self) -> std::io::Result<()> {
        std::fs::File::open(&self.point).map_or(Ok(()), |root| root.sync_all())
    }

    /// Whether the kernel says that the process behind it has gone.
    pub(super) fn is_dead(&self) -> bool {
        !self.covered
            && matches!(rustix::fs::statfs(&self.point), Err(Errno::NOTCONN | Errno::CONNABORTED))
    }
}

pub(super) fn read() -> Result<Vec<Entry>> {
    let path = Path::new(PATH);
    Ok(parse(&std::fs::read(path).about(path)?))
}

/// The topmost of our mounts on `point`, which is resolved.
pub(super) fn at(point: &Path) -> Result<Option<Entry>> {
    Ok(read()?.into_iter().rfind(|entry| entry.point == point))
}

/// The mount on the folder `name`, or else every mount of the container `name`.
pub(super) fn find(name: &Path) -> Result<Vec<Entry>> {
    let path = point::resolve(name).about(name)?;
    if let Some(entry) = at(&path)? {
        return Ok(vec![entry]);
    }
    let mut entries = read()?;
    // Anyone can mount something under the container's name, so strangers come last.
    let users = [Some(rustix::process::getuid().as_raw()), path.metadata().ok().map(|it| it.uid())];
    let strangers: Vec<Entry> =
        entries.extract_if(.., |entry| !users.contains(&entry.owner())).collect();
    let found = serving(entries, &path);
    Ok(if found.is_empty() { serving(strangers, &path) } else { found })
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

/// The mounts of containers that lie in `outer`.
pub(super) fn inside(outer: &Entry) -> Vec<Entry> {
    let mut all = read().unwrap_or_default();
    all.retain(|inner| {
        inner.device != outer.device && Path::new(&inner.source).starts_with(&outer.point)
    });
    all
}

pub(super) fn not_mounted(name: &Path) -> Failure {
    Failure::new(Exit::Unrecognised, format!("{} is not mounted", shown(name)))
        .hint("`sectorlock status` lists what is")
}

/// The format is in proc_pid_mountinfo(5).
fn parse(table: &[u8]) -> Vec<Entry> {
    let rows: Vec<Vec<&[u8]>> = (table.split(|&byte| byte == b'\n'))
        .map(|line| line.split(|&byte| byte == b' ').collect())
        .collect();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let entry = |row: &Vec<&[u8]>| {
        let [id, _, device, _, point, flags, .., b"-", kind, source, options] = row[..] else {
            return None;
        };
        (kind.strip_prefix(b"fuse.")? == SUBTYPE.as_bytes()).then(|| Entry {
            device: text(device),
            point: OsString::from_vec(unescape(point)).into(),
            source: text(&unescape(source)),
            covered: rows
                .iter()
                .any(|other| other.get(1) == Some(&id) && other.get(4) == Some(&point)),
            options: format!("{},{}", text(flags), text(options)),
        })
    };
    rows.iter().filter_map(entry).collect()
}

/// The kernel writes a space, a newline and the like as a backslash and three octal digits.
fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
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
            40 25 0:41 / /a\\040b ro,nosuid shared:7 - fuse.sectorlock /c\\134,d ro,user_id=1000\n\
            41 25 0:42 / /e rw - fuse.sectorlock /f rw,user_id=0\n\
            42 41 0:43 / /e rw - fuse.sshfs host: rw,user_id=0\n",
        );
        let [first, second] = &entries[..] else { panic!("{entries:?}") };
        assert_eq!((&*first.point, &*first.source), (Path::new("/a b"), r"/c\,d"));
        assert_eq!((first.owner(), first.is_read_only(), first.covered), (Some(1000), true, false));
        assert_eq!((&*second.device, second.is_read_only(), second.covered), ("0:42", false, true));
    }
}
