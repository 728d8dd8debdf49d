//! The filesystem inside a container, addressed by node.

mod detect;
mod format;

use std::sync::Arc;

#[cfg(unix)]
pub(crate) use detect::largest_sector;
pub(crate) use detect::shows_lost_ext;
pub use format::FilesystemType;
pub(crate) use format::{Formatting, Needs};
pub(crate) use sectorlock_ext4::trim_before_recovery;
pub(crate) use sectorlock_filesystem::OpenOptions;
pub use sectorlock_filesystem::{
    Changes, Damage, Defect, DeviceNumber, DirEntry, Error, FileKind, Filesystem, Metadata,
    NewNode, NodeId, Problem, Provisioner, RenameMode, Report, Reservation, Result, Room,
    SpaceChange, Statistics, Structure, Summary, Timestamp, XattrMode,
};

use crate::block::BlockDevice;
use crate::volume::Signature;

type Opened = Result<Arc<dyn Filesystem>>;

struct Engine {
    /// The names of the signatures that it answers for.
    signatures: &'static [&'static str],
    probe: fn(&dyn BlockDevice) -> Result<Summary>,
    open: fn(Arc<dyn BlockDevice>, &OpenOptions) -> Opened,
}

/// In the order in which they are tried.
const ENGINES: &[Engine] = &[
    Engine {
        signatures: &["ext4"],
        probe: sectorlock_ext4::probe,
        open: |device, options| match has_replaced_ext4(&device) {
            true => Err(Error::Unrecognised("ext4")),
            false => Ok(Arc::new(sectorlock_ext4::Ext4::open(device, options)?)),
        },
    },
    #[cfg(feature = "ntfs")]
    Engine {
        signatures: &["NTFS"],
        probe: sectorlock_ntfs::probe,
        open: |device, options| Ok(Arc::new(sectorlock_ntfs::Ntfs::open(device, options)?)),
    },
    Engine {
        signatures: &["FAT", "exFAT"],
        probe: sectorlock_fat::probe,
        open: |device, options| Ok(Arc::new(sectorlock_fat::Fat::open(device, options)?)),
    },
];

/// Describes the filesystem on a decrypted device from its superblock, and writes nothing.
///
/// FAT, exFAT and NTFS have a serial number at the start of the UUID, and show a label only once
/// they are open.
///
/// # Errors
/// [`UnknownFilesystem`](crate::Error::UnknownFilesystem), a damaged superblock, or failed I/O.
pub fn probe(device: &dyn BlockDevice) -> crate::Result<Summary> {
    with_engine(device, |engine| (engine.probe)(device))
}

pub(crate) fn open(
    device: Arc<dyn BlockDevice>,
    options: &OpenOptions,
) -> crate::Result<Arc<dyn Filesystem>> {
    let (uid, gid) = caller();
    let options = options.clone().with_owner(uid, gid);
    with_engine(&device, |engine| (engine.open)(device.clone(), &options))
}

/// Whether something else has been made where ext4 would begin. Its backups may outlive that.
pub(crate) fn has_replaced_ext4(device: &dyn BlockDevice) -> bool {
    matches!(sectorlock_ext4::probe(device), Err(Error::Unrecognised(_)))
        && Signature::find(device).is_some_and(|found| found.name != "ext4")
}

/// Whether an engine would open what has this signature, if it were whole.
pub(crate) fn has_engine(signature: Signature) -> bool {
    ENGINES.iter().any(|engine| engine.signatures.contains(&signature.name))
}

/// Gives the answer of the engine that recognises `device`.
fn with_engine<T>(
    device: &dyn BlockDevice,
    attempt: impl Fn(&Engine) -> Result<T>,
) -> crate::Result<T> {
    // The others are tried whatever ext4's error, since a FAT's table can hold its magic number.
    let outcome = attempt(&ENGINES[0]).or_else(|error| {
        let mut others = ENGINES[1..].iter().map(&attempt);
        others.find(|other| !matches!(other, Err(Error::Unrecognised(_)))).unwrap_or(Err(error))
    });
    outcome.map_err(|error| match error {
        Error::Unrecognised(_) => crate::Error::UnknownFilesystem {
            looks_like: Signature::find(device).map(|found| found.name),
        },
        other => other.into(),
    })
}

/// This process's user and group.
pub(crate) fn caller() -> (u32, u32) {
    #[cfg(unix)]
    return (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    #[cfg(not(unix))]
    (0, 0)
}
