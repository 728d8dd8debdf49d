//! FAT and exFAT as a [`Filesystem`].

use std::sync::Arc;

use sectorlock_fat::{self as fat, Fat, FormatOptions, OpenOptions, Variant};

use super::filesystem::Sealed;
use super::plain::{self, sought};
use super::{
    Changes, DirEntry, Error, FileKind, Filesystem, Formatting, Metadata, NewNode, NodeId,
    RenameMode, Report, Result, SpaceChange, Statistics, Summary, XattrMode,
};
use crate::block::BlockDevice;

const OWNER_WRITES: u16 = 0o200;

fn format_options(formatting: &Formatting) -> FormatOptions {
    // A small FAT's root cannot grow, so it gets some room to spare, and one entry for the label.
    let needed = formatting.root_entries + 1;
    let root_entries = (needed + 256).min(32_768).max(needed).min(u16::MAX.into());
    let mut options = FormatOptions::new().with_root_entries(root_entries as u16);
    if let Some(bytes) = formatting.block_size {
        options = options.with_cluster_size(bytes);
    }
    if let Some(label) = &formatting.label {
        options = options.with_label(label);
    }
    if let Some([a, b, c, d, ..]) = formatting.uuid {
        options = options.with_serial(u32::from_be_bytes([a, b, c, d]));
    }
    if let Some(time) = formatting.time {
        options = options.with_time(time.into());
    }
    options
}

pub(super) fn format(device: &dyn BlockDevice, formatting: &Formatting) -> Result<()> {
    fat::format(device, &format_options(formatting))
}

pub(super) fn minimum_size(formatting: &Formatting) -> u64 {
    format_options(formatting).minimum_size()
}

pub(super) fn size_for(contents: &fat::Contents, formatting: &Formatting) -> u64 {
    format_options(formatting).size_for(contents)
}

/// `None` if the device holds no FAT or exFAT.
pub(super) fn probe(device: &dyn BlockDevice) -> Option<Result<Summary>> {
    recognised(fat::probe(device).map(|found| summary(&found)))
}

pub(super) fn open(
    device: Arc<dyn BlockDevice>,
    options: &OpenOptions,
) -> Option<Result<Arc<dyn Filesystem>>> {
    recognised(Fat::open(device, options).map(|fat| Arc::new(Adaptor(fat)) as _))
}

fn recognised<T>(outcome: Result<T>) -> Option<Result<T>> {
    (!matches!(outcome, Err(Error::Unrecognised(_)))).then_some(outcome)
}

fn summary(found: &fat::Summary) -> Summary {
    plain::summary(found.cluster_size, found.size, &found.label, &found.serial.to_be_bytes())
}

fn kind(is_directory: bool) -> FileKind {
    if is_directory { FileKind::Directory } else { FileKind::File }
}

fn new_name(name: &[u8]) -> Result<&str> {
    str::from_utf8(name).map_err(|_| Error::InvalidArgument("a FAT name must be UTF-8"))
}

struct Adaptor(Fat);

impl Adaptor {
    fn describe(&self, found: Result<fat::Metadata>) -> Result<Metadata> {
        let found = found?;
        let mut metadata = plain::metadata(found.id, kind(found.is_directory), found.is_read_only);
        let cluster_size = self.0.summary().cluster_size.into();
        metadata.links = found.is_linked.into();
        metadata.size = found.size;
        metadata.allocated = found.size.checked_next_multiple_of(cluster_size).unwrap_or(0);
        (metadata.created, metadata.accessed) = (found.created.into(), found.accessed.into());
        (metadata.modified, metadata.changed) = (found.modified.into(), found.modified.into());
        Ok(metadata)
    }

    /// Owners, and all of a mode but whether a file may be written, are accepted and dropped.
    /// Refusing them would fail `cp -a` and most editors.
    fn apply(&self, id: NodeId, changes: &Changes) -> Result<fat::Metadata> {
        changes.size.map(|size| self.0.set_size(id, size)).transpose()?;
        changes.modified.map(|time| self.0.set_modified(id, time.into())).transpose()?;
        changes.accessed.map(|time| self.0.set_accessed(id, time.into())).transpose()?;
        if let Some(mode) = changes.mode
            && !self.0.metadata(id)?.is_directory
        {
            self.0.set_read_only_attribute(id, mode & OWNER_WRITES == 0)?;
        }
        self.0.metadata(id)
    }

    fn with_mode(&self, made: Result<fat::Metadata>, new: &NewNode<'_>) -> Result<Metadata> {
        let mode = Changes::new().with_mode(new.mode & !new.umask);
        self.describe(made.and_then(|made| self.apply(made.id, &mode)))
    }
}

impl Sealed for Adaptor {}

impl Filesystem for Adaptor {
    plain::shared_methods!();

    fn name(&self) -> &'static str {
        if self.0.summary().variant == Variant::ExFat { "exfat" } else { "vfat" }
    }

    fn read_only_reason(&self) -> Option<String> {
        self.0.read_only_reason()
    }

    fn damage(&self) -> Option<String> {
        self.0.damage()
    }

    fn set_read_only(&self, reason: &str) {
        self.0.set_read_only(reason);
    }

    fn root(&self) -> NodeId {
        self.0.root()
    }

    fn summary(&self) -> Summary {
        summary(self.0.summary())
    }

    fn statistics(&self) -> Result<Statistics> {
        let (whole, free) = (self.0.summary(), self.0.free_clusters()?.into());
        Ok(plain::statistics(whole.cluster_size, whole.clusters.into(), free))
    }

    fn lookup(&self, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        self.describe(self.0.lookup(dir, sought(name)?))
    }

    fn metadata(&self, id: NodeId) -> Result<Metadata> {
        self.describe(self.0.metadata(id))
    }

    fn change(&self, id: NodeId, changes: &Changes) -> Result<Metadata> {
        self.describe(self.apply(id, changes))
    }

    fn create(&self, dir: NodeId, name: &[u8], new: &NewNode<'_>) -> Result<Metadata> {
        match new.kind {
            FileKind::File => self.with_mode(self.0.create_file(dir, new_name(name)?), new),
            FileKind::Directory => self.describe(self.0.create_dir(dir, new_name(name)?)),
            FileKind::Symlink => plain::unsupported("a symbolic link on FAT"),
            _ => plain::unsupported("a special file on FAT"),
        }
    }

    fn create_unlinked(&self, _: NodeId, new: &NewNode<'_>) -> Result<Metadata> {
        self.with_mode(self.0.create_unlinked(), new)
    }

    fn link(&self, id: NodeId, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        self.describe(self.0.link(id, dir, new_name(name)?))
    }

    fn unlink(&self, dir: NodeId, name: &[u8]) -> Result<()> {
        self.0.unlink(dir, sought(name)?)
    }

    fn remove_dir(&self, dir: NodeId, name: &[u8]) -> Result<()> {
        self.0.remove_dir(dir, sought(name)?)
    }

    fn rename(
        &self,
        from_dir: NodeId,
        from: &[u8],
        to_dir: NodeId,
        to: &[u8],
        mode: RenameMode,
    ) -> Result<()> {
        self.0.rename(from_dir, sought(from)?, to_dir, new_name(to)?, mode)
    }

    fn read_link(&self, _: NodeId) -> Result<Vec<u8>> {
        Err(Error::InvalidArgument("it is not a symbolic link"))
    }

    fn read_dir(
        &self,
        dir: NodeId,
        cursor: u64,
        visit: &mut dyn FnMut(DirEntry<'_>) -> bool,
    ) -> Result<()> {
        for entry in self.0.read_dir_from(dir, cursor) {
            let fat::DirEntry { name, id, is_directory, next, .. } = entry?;
            if !visit(DirEntry::new(name.as_bytes(), id, kind(is_directory), next)) {
                break;
            }
        }
        Ok(())
    }

    fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.0.read(id, offset, buffer)
    }

    fn write(&self, id: NodeId, offset: u64, data: &[u8]) -> Result<usize> {
        self.0.write(id, offset, data)
    }

    fn change_space(
        &self,
        id: NodeId,
        offset: u64,
        length: u64,
        change: SpaceChange,
    ) -> Result<()> {
        if change != (SpaceChange::Reserve { keep_size: false }) {
            return plain::unsupported("a hole, or space past a file's end, on FAT");
        }
        self.0.extend(id, offset.saturating_add(length))
    }

    fn seek_data(&self, id: NodeId, offset: u64) -> Result<u64> {
        self.seek_hole(id, offset).map(|_| offset)
    }

    fn seek_hole(&self, id: NodeId, offset: u64) -> Result<u64> {
        let size = self.0.metadata(id)?.size;
        if offset < size { Ok(size) } else { Err(Error::NoSuchOffset) }
    }

    fn pin(&self, id: NodeId) {
        self.0.pin(id);
    }

    fn unpin(&self, id: NodeId, count: u64) -> Result<()> {
        self.0.unpin(id, count)
    }

    fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    fn close(&self) -> Result<()> {
        self.0.close()
    }

    fn check(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Report> {
        self.0.check(progress)
    }
}
