//! What a filesystem tells about itself and its files.

use crate::Timestamp;

/// A file, directory or other node, whatever its names. On ext4 it is the inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u64);

/// What a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A Unix socket.
    Socket,
    /// A character device.
    CharDevice,
    /// A block device.
    BlockDevice,
}

impl FileKind {
    /// Whether it is a directory.
    pub fn is_dir(self) -> bool {
        self == Self::Directory
    }

    /// Whether it is a regular file.
    pub fn is_file(self) -> bool {
        self == Self::File
    }

    /// Whether it is a symbolic link.
    pub fn is_symlink(self) -> bool {
        self == Self::Symlink
    }
}

/// The device that a device node stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceNumber {
    /// The driver, below 2^12.
    pub major: u32,
    /// The unit, below 2^20.
    pub minor: u32,
}

impl DeviceNumber {
    /// A device number from its parts.
    pub fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

/// What `stat` shows of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The node.
    pub id: NodeId,
    /// Tells this node from earlier ones with the same `id`.
    pub generation: u32,
    /// What it is.
    pub kind: FileKind,
    /// Permissions, with the setuid, setgid and sticky bits: at most `0o7777`.
    pub mode: u16,
    /// The owner.
    pub uid: u32,
    /// The group.
    pub gid: u32,
    /// How many names it has.
    pub links: u32,
    /// Its length in bytes.
    pub size: u64,
    /// The bytes of storage that it takes.
    pub allocated: u64,
    /// The access time. Reading does not change it.
    pub accessed: Timestamp,
    /// When its contents last changed.
    pub modified: Timestamp,
    /// When its contents or metadata last changed.
    pub changed: Timestamp,
    /// When it was made, or 1970 if the filesystem does not record that.
    pub created: Timestamp,
    /// The device, if it is a device node.
    pub device: DeviceNumber,
}

impl Metadata {
    /// An empty node with one name, for an engine to fill in.
    pub fn new(id: NodeId, kind: FileKind) -> Self {
        Self {
            id,
            generation: 0,
            kind,
            mode: 0,
            uid: 0,
            gid: 0,
            links: 1,
            size: 0,
            allocated: 0,
            accessed: Timestamp::default(),
            modified: Timestamp::default(),
            changed: Timestamp::default(),
            created: Timestamp::default(),
            device: DeviceNumber::default(),
        }
    }

    /// Makes up an owner and a mode, for a filesystem that has only a read-only attribute.
    #[must_use]
    pub fn with_dos_permissions(self, (uid, gid): (u32, u32), is_read_only: bool) -> Self {
        let mode = match self.kind {
            FileKind::Symlink => 0o777,
            // On a directory, Windows uses the attribute to mark a customised folder.
            FileKind::Directory => 0o755,
            _ if is_read_only => 0o444,
            _ => 0o644,
        };
        Self { mode, uid, gid, ..self }
    }

    /// Whether it is a directory.
    pub fn is_dir(&self) -> bool {
        self.kind.is_dir()
    }

    /// Whether it is a regular file.
    pub fn is_file(&self) -> bool {
        self.kind.is_file()
    }

    /// Whether it is a symbolic link.
    pub fn is_symlink(&self) -> bool {
        self.kind.is_symlink()
    }

    /// Its length in bytes, as [`std::fs::Metadata`] names it.
    #[expect(clippy::len_without_is_empty, reason = "a directory's length does not tell")]
    pub fn len(&self) -> u64 {
        self.size
    }
}

/// One name in a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirEntry<'a> {
    /// The name: any bytes but `/` and NUL.
    pub name: &'a [u8],
    /// The node that it names.
    pub id: NodeId,
    /// What that node is.
    pub kind: FileKind,
    /// The cursor that resumes the listing after this entry: above 0 and below 2^63.
    pub next: u64,
}

impl<'a> DirEntry<'a> {
    /// An entry from its parts.
    pub fn new(name: &'a [u8], id: NodeId, kind: FileKind, next: u64) -> Self {
        Self { name, id, kind, next }
    }
}

/// What `statfs` shows of a filesystem.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The bytes in a block.
    pub block_size: u32,
    /// The blocks that can hold files.
    pub blocks: u64,
    /// Those not in use.
    pub free_blocks: u64,
    /// Those that new data may take. A few are kept back, so that deleting always works.
    pub available_blocks: u64,
    /// How many nodes there can be.
    pub inodes: u64,
    /// How many more can be made.
    pub free_inodes: u64,
    /// The longest name, in bytes.
    pub max_name_length: u32,
}

impl Statistics {
    /// For a filesystem that counts only clusters, and has no limit on nodes.
    pub fn of_clusters(cluster_size: u32, clusters: u64, free: u64) -> Self {
        Self {
            block_size: cluster_size,
            blocks: clusters,
            free_blocks: free,
            available_blocks: free,
            max_name_length: 255,
            ..Self::default()
        }
    }
}

/// What a filesystem says about itself, before it is opened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The bytes in a block.
    pub block_size: u32,
    /// The bytes of the device that it covers.
    pub size: u64,
    /// Its label.
    pub label: Vec<u8>,
    /// Its UUID. FAT and NTFS put their serial number at the start, in the order it is printed.
    pub uuid: [u8; 16],
}
