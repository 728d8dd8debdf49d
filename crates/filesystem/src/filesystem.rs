use crate::{
    Changes, Damage, DirEntry, Error, Metadata, NewNode, NodeId, RenameMode, Report, Result,
    SpaceChange, Statistics, Summary, XattrMode,
};

/// A filesystem, shaped for FUSE: nodes have numbers, and a name is 1 to 255 bytes without `/` or
/// NUL. Every method may be called from many threads. None checks permissions.
///
/// # Errors
/// Each method fails as its system call would. Any of them may also meet damage
/// ([`Corrupt`](Error::Corrupt)) or a failing device. A filesystem with no place for
/// something, such as links or attributes, answers [`Unsupported`](Error::Unsupported).
///
/// # Implementing it
/// The provided methods are those of a filesystem that is only read, and has no links, holes or
/// extended attributes.
#[expect(clippy::missing_errors_doc, reason = "the trait documents them once")]
#[expect(unused_variables, reason = "the provided methods name their arguments for the reader")]
pub trait Filesystem: Send + Sync {
    /// Its type, as Linux names it: "ext4", "vfat", "exfat" or "ntfs".
    fn name(&self) -> &'static str;

    /// Its type, as people name it, such as "FAT".
    fn display_name(&self) -> &'static str {
        self.name()
    }

    /// Whether this type of filesystem can [`grow`](Self::grow).
    fn can_grow(&self) -> bool {
        false
    }

    /// Whether it gives freed space back to its device, if it is
    /// [opened so](crate::OpenOptions::with_discard).
    fn can_discard(&self) -> bool {
        false
    }

    /// Whether each file records its owner.
    fn has_owners(&self) -> bool {
        false
    }

    /// Whether damage may cause a panic that it catches and returns as an error. A program that
    /// uses such a filesystem must let panics unwind.
    fn catches_panics(&self) -> bool {
        false
    }

    /// Whether a name matches in any case, so that a change to one spelling touches the others.
    fn ignores_case(&self) -> bool {
        false
    }

    /// Why it takes no changes, if it takes none.
    fn read_only_reason(&self) -> Option<String>;

    /// The damage that it takes no changes for, if that is the reason.
    fn damage(&self) -> Option<Damage> {
        None
    }

    /// Why what is read may be out of date: part of its journal could not be replayed.
    fn missing_changes(&self) -> Option<Damage> {
        None
    }

    /// Stops all writes at once, without committing.
    fn set_read_only(&self, reason: &str);

    /// The top directory.
    fn root(&self) -> NodeId;

    /// Its size, block size, label and UUID.
    fn summary(&self) -> Summary;

    /// How full it is.
    fn statistics(&self) -> Result<Statistics>;

    /// How many bytes have been written to its device since it was formatted, if it keeps count.
    /// ext4 does. A crash may add up to 1 GiB, or lose 64 MiB and the writes that were under way.
    fn lifetime_bytes_written(&self) -> Option<u64> {
        None
    }

    /// Finds a name in a directory. `.` and `..` work.
    fn lookup(&self, dir: NodeId, name: &[u8]) -> Result<Metadata>;

    /// What `stat` shows of a node.
    fn metadata(&self, id: NodeId) -> Result<Metadata>;

    /// Changes a node's mode, owner, length or times.
    fn change(&self, id: NodeId, changes: &Changes) -> Result<Metadata> {
        Err(Error::ReadOnly)
    }

    /// Makes a node of any kind.
    fn create(&self, dir: NodeId, name: &[u8], node: &NewNode<'_>) -> Result<Metadata> {
        Err(Error::ReadOnly)
    }

    /// Makes a file with no name, pinned once, for [`link`](Self::link) to name.
    fn create_unlinked(&self, dir: NodeId, node: &NewNode<'_>) -> Result<Metadata> {
        Err(Error::ReadOnly)
    }

    /// Gives a node another name.
    fn link(&self, id: NodeId, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        Err(Error::ReadOnly)
    }

    /// Removes a name of anything but a directory.
    fn unlink(&self, dir: NodeId, name: &[u8]) -> Result<()> {
        Err(Error::ReadOnly)
    }

    /// Removes an empty directory.
    fn remove_dir(&self, dir: NodeId, name: &[u8]) -> Result<()> {
        Err(Error::ReadOnly)
    }

    /// Moves a name, in one step.
    fn rename(
        &self,
        from_dir: NodeId,
        from: &[u8],
        to_dir: NodeId,
        to: &[u8],
        mode: RenameMode,
    ) -> Result<()> {
        Err(Error::ReadOnly)
    }

    /// Where a symbolic link points.
    fn read_link(&self, id: NodeId) -> Result<Vec<u8>> {
        Err(Error::InvalidArgument("it is not a symbolic link"))
    }

    /// Shows `visit` each entry from `cursor` (0 to start), `.` and `..` included, until it returns
    /// false. `visit` may call the filesystem, and cursors survive changes to the directory.
    fn read_dir(
        &self,
        dir: NodeId,
        cursor: u64,
        visit: &mut dyn FnMut(DirEntry<'_>) -> bool,
    ) -> Result<()>;

    /// Reads from a file. The count is short only at its end.
    fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// Writes to a file. The count is short only when space runs out.
    fn write(&self, id: NodeId, offset: u64, data: &[u8]) -> Result<usize> {
        Err(Error::ReadOnly)
    }

    /// As [`write`](Self::write), but the data may wait in memory until
    /// [`write_backlog`](Self::write_backlog) or a sync, so that neighbours reach the device
    /// together. Its space is taken at once. If the device fails then, so does every later write
    /// and sync.
    fn write_buffered(&self, id: NodeId, offset: u64, data: &[u8]) -> Result<usize> {
        self.write(id, offset, data)
    }

    /// How many buffered bytes have no reason to wait any longer.
    fn backlog(&self) -> usize {
        0
    }

    /// Sends the [`backlog`](Self::backlog) to the device, unless another thread is doing so.
    fn write_backlog(&self) -> Result<()> {
        Ok(())
    }

    /// Reserves, punches or zeroes a range, as `fallocate` does.
    fn change_space(
        &self,
        id: NodeId,
        offset: u64,
        length: u64,
        change: SpaceChange,
    ) -> Result<()> {
        Err(Error::ReadOnly)
    }

    /// The first offset at or after `offset` that is not in a hole.
    fn seek_data(&self, id: NodeId, offset: u64) -> Result<u64> {
        self.seek_hole(id, offset).map(|_| offset)
    }

    /// The first offset at or after `offset` that is in a hole, or the file's end.
    fn seek_hole(&self, id: NodeId, offset: u64) -> Result<u64> {
        let size = self.metadata(id)?.size;
        if offset < size { Ok(size) } else { Err(Error::NoSuchOffset) }
    }

    /// An extended attribute's value. ACLs are in the format of Linux's system calls.
    fn xattr(&self, id: NodeId, name: &[u8]) -> Result<Vec<u8>> {
        Err(Error::NoAttribute)
    }

    /// The full names of a node's extended attributes.
    fn xattr_names(&self, id: NodeId) -> Result<Vec<Vec<u8>>> {
        Ok(Vec::new())
    }

    /// Sets an extended attribute. An access ACL also sets the permissions.
    fn set_xattr(&self, id: NodeId, name: &[u8], value: &[u8], mode: XattrMode) -> Result<()> {
        Err(Error::Unsupported(format!("an extended attribute on {}", self.name())))
    }

    /// Removes an extended attribute.
    fn remove_xattr(&self, id: NodeId, name: &[u8]) -> Result<()> {
        Err(Error::NoAttribute)
    }

    /// A node's flags, as `lsattr` shows them and with Linux's values.
    fn flags(&self, id: NodeId) -> Result<u32> {
        Ok(0)
    }

    /// Replaces a node's [`flags`](Self::flags), even if it is immutable, and changes no time.
    fn set_flags(&self, id: NodeId, flags: u32) -> Result<()> {
        Err(Error::Unsupported(format!("a flag of chattr on {}", self.name())))
    }

    /// The names that can still be found in a directory which [`read_dir`](Self::read_dir) fails
    /// to list whole, without `.` and `..`. Those that it did list may be among them.
    fn salvage_dir(&self, dir: NodeId) -> Vec<(Vec<u8>, NodeId)> {
        Vec::new()
    }

    /// The nodes that can be found with no help from directories, in case those are damaged.
    fn all_nodes(&self) -> Vec<NodeId> {
        Vec::new()
    }

    /// Keeps a node and its number alive after its last name goes. Pins are counted.
    fn pin(&self, id: NodeId);

    /// Takes back `count` pins, and frees a node that has neither pins nor names.
    fn unpin(&self, id: NodeId, count: u64) -> Result<()>;

    /// Makes every change so far durable. It costs nothing if there is none.
    fn sync(&self) -> Result<()>;

    /// Makes a file's contents durable, though perhaps not its times.
    fn sync_data(&self, id: NodeId) -> Result<()> {
        self.sync()
    }

    /// Makes every change durable, marks the filesystem clean, and takes no more changes.
    fn close(&self) -> Result<()>;

    /// Fills a device that has been enlarged, even while it is in use. Safe to repeat after a crash.
    fn grow(&self) -> Result<()> {
        Err(Error::Unsupported(format!("growing {}", self.name())))
    }

    /// Does a little of what formatting left for later. It writes where no file is, so it could
    /// destroy a hidden volume.
    fn initialise_lazily(&self) -> Result<()> {
        Ok(())
    }

    /// Commits, and gives all free space back to the device, durably. Gives its size in bytes, with
    /// whatever had been given back before.
    fn trim(&self) -> Result<u64> {
        Err(Error::Unsupported(format!("trimming {}", self.display_name())))
    }

    /// The largest size in bytes that [`grow`](Self::grow) can reach.
    fn growth_limit(&self) -> u64 {
        self.summary().size
    }

    /// Reads all metadata and data, telling `progress` how much is done of how much.
    fn check(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Report>;
}
