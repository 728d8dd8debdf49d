//! NTFS as a read-only [`Filesystem`].

mod check;
mod listing;
mod node;
mod reader;
mod recent;
mod record;
mod stream;

use std::io::Cursor;
use std::sync::{Arc, OnceLock};

use ntfs::{Ntfs, NtfsAttributeType};

use self::listing::Listing;
use self::node::Node;
use self::reader::{Fault, Reader, Table, guarded};
use self::recent::Recent;
use self::record::ROOT;
use self::stream::Stream;
use super::filesystem::Sealed;
use super::{
    Changes, DirEntry, Error, FileKind, Filesystem, Metadata, NewNode, NodeId, RenameMode, Report,
    Result, SpaceChange, Statistics, Summary, XattrMode, plain,
};
use crate::block::{BlockDevice, Unaligned};
use crate::stream::CHUNK;

/// NTFS's own files: the table of records, the one with the label, and a bit for each cluster.
const TABLE: NodeId = NodeId(0);
const VOLUME: NodeId = NodeId(3);
const BITMAP: NodeId = NodeId(6);

/// `None` if the device holds no NTFS.
pub(super) fn probe(device: &dyn BlockDevice) -> Option<Result<Summary>> {
    Some(read_boot_sector(&Unaligned::new(device))?.map(|ntfs| summary(&ntfs, "")))
}

pub(super) fn open(device: Arc<dyn BlockDevice>) -> Option<Result<Arc<dyn Filesystem>>> {
    let device = Unaligned::new(device);
    Some(read_boot_sector(&device)?.and_then(|ntfs| {
        let (nodes, listings, free) = Default::default();
        let table = read_table(&device, &ntfs)?;
        let adaptor = Adaptor { device, ntfs, table, nodes, listings, free };
        if adaptor.node(ROOT)?.metadata.kind != FileKind::Directory {
            return Err(Error::Corrupt("its root is no directory".into()));
        }
        adaptor.listing(ROOT).map(|_| Arc::new(adaptor) as _)
    }))
}

fn read_boot_sector(device: &dyn BlockDevice) -> Option<Result<Ntfs>> {
    // Read here, because the crate panics if a read fails.
    let mut sector = [0; 512];
    device.read_at(0, &mut sector).ok().filter(|()| sector[3..].starts_with(b"NTFS    "))?;
    Some(guarded(device, &Table::default(), |_| match Ntfs::new(&mut Cursor::new(sector))? {
        ntfs if [1024, 2048, 4096].contains(&ntfs.file_record_size()) => Ok(ntfs),
        _ => reader::corrupt("its records have an impossible size"),
    }))
}

/// The table's own records lie in it, so each try reaches them through the parts found so far.
/// A damaged part hides only the files in it.
fn read_table(device: &dyn BlockDevice, ntfs: &Ntfs) -> Result<Table> {
    const MOST_TRIES: usize = 16;
    let mut table = Table::new(ntfs);
    for _ in 0..MOST_TRIES {
        let mut found = Stream::default();
        let outcome = guarded(device, &table, |reader| {
            record::each_attribute(&record::open(ntfs, reader, TABLE)?, reader, |part, reader| {
                let is_data = part.ty()? == NtfsAttributeType::Data && part.name_length() == 0;
                if is_data { found.add(ntfs, part, reader) } else { Ok(()) }
            })
        });
        let is_whole = found.finish(ntfs);
        if found.allocated() <= table.contents.allocated() {
            return match outcome {
                Err(error) if found.size == 0 || matches!(error, Error::Device(_)) => Err(error),
                _ => Ok(table),
            };
        }
        table.contents = found;
        if is_whole {
            break;
        }
    }
    Ok(table)
}

fn summary(ntfs: &Ntfs, label: &str) -> Summary {
    plain::summary(ntfs.cluster_size(), ntfs.size(), label, &ntfs.serial_number().to_be_bytes())
}

struct Adaptor {
    device: Unaligned<Arc<dyn BlockDevice>>,
    ntfs: Ntfs,
    table: Table,
    nodes: Recent<Node>,
    listings: Recent<Listing>,
    free: OnceLock<u64>,
}

impl Adaptor {
    fn parse<T>(&self, work: impl FnOnce(&mut Reader<'_>) -> Result<T, Fault>) -> Result<T> {
        guarded(&self.device, &self.table, work)
    }

    fn node(&self, id: NodeId) -> Result<Arc<Node>> {
        let load = || self.parse(|reader| Node::load(&self.ntfs, reader, id));
        self.nodes.get(id, load, |node| node.data.weight())
    }

    /// A directory must name `parent` as its own, or a walk could go round for ever.
    fn child(&self, parent: NodeId, id: NodeId) -> Result<Arc<Node>> {
        let node = self.node(id)?;
        if node.metadata.kind == FileKind::Directory && node.parent != parent {
            return Err(Error::Corrupt("a directory has two parents".into()));
        }
        Ok(node)
    }

    fn listing(&self, id: NodeId) -> Result<Arc<Listing>> {
        if self.node(id)?.metadata.kind != FileKind::Directory {
            return Err(Error::NotDirectory);
        }
        let load = || self.parse(|reader| Listing::load(&self.ntfs, reader, id));
        self.listings.get(id, load, |listing| listing.names.len())
    }

    /// A device that failed may recover, so a name that it hid is looked for again next time.
    fn retrying<T>(&self, dir: NodeId, listing: &Listing, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() && listing.failure.is_some() {
            self.listings.forget(dir);
        }
        outcome
    }

    fn count_free(&self, clusters: u64) -> Result<u64> {
        let (bitmap, mut buffer, mut free) = (self.node(BITMAP)?, vec![0; CHUNK], 0);
        for offset in (0..clusters / 8).step_by(CHUNK) {
            let wanted = (clusters / 8 - offset).min(CHUNK as u64) as usize;
            let count = bitmap.read(&self.device, offset, &mut buffer[..wanted])?;
            free += buffer[..count].iter().map(|byte| u64::from(byte.count_zeros())).sum::<u64>();
        }
        Ok(free)
    }
}

macro_rules! refuse {
    ($(fn $name:ident($($type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self $(, _: $type)*) -> Result<$result> {
            Err(Error::ReadOnly)
        }
    )*};
}

impl Sealed for Adaptor {}

impl Filesystem for Adaptor {
    plain::shared_methods!();

    refuse! {
        fn change(NodeId, &Changes) -> Metadata;
        fn create(NodeId, &[u8], &NewNode<'_>) -> Metadata;
        fn create_unlinked(NodeId, &NewNode<'_>) -> Metadata;
        fn link(NodeId, NodeId, &[u8]) -> Metadata;
        fn unlink(NodeId, &[u8]) -> ();
        fn remove_dir(NodeId, &[u8]) -> ();
        fn rename(NodeId, &[u8], NodeId, &[u8], RenameMode) -> ();
        fn write(NodeId, u64, &[u8]) -> usize;
        fn change_space(NodeId, u64, u64, SpaceChange) -> ();
    }

    fn name(&self) -> &'static str {
        "ntfs"
    }

    fn read_only_reason(&self) -> Option<String> {
        Some("writing to NTFS is not supported".into())
    }

    fn set_read_only(&self, _: &str) {}

    fn root(&self) -> NodeId {
        ROOT
    }

    fn summary(&self) -> Summary {
        let mut label = String::new();
        // A label that cannot be read is left out.
        let _ = self.parse(|reader| {
            let volume = record::open(&self.ntfs, reader, VOLUME)?;
            record::each_attribute(&volume, reader, |attribute, reader| {
                if attribute.ty()? == NtfsAttributeType::VolumeName {
                    label = record::text(&record::small_value(attribute, reader, 256)?);
                }
                Ok(())
            })
        });
        summary(&self.ntfs, &label)
    }

    fn statistics(&self) -> Result<Statistics> {
        let clusters =
            self.ntfs.size().min(self.device.size()) / u64::from(self.ntfs.cluster_size());
        let free = self.free.get().map_or_else(|| self.count_free(clusters), |&free| Ok(free))?;
        Ok(plain::statistics(self.ntfs.cluster_size(), clusters, *self.free.get_or_init(|| free)))
    }

    fn lookup(&self, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        let listing = self.listing(dir)?;
        match plain::sought(name)? {
            "." => self.metadata(dir),
            ".." => self.metadata(self.node(dir)?.parent),
            name => {
                let id = self.retrying(dir, &listing, listing.find(name))?;
                Ok(self.child(dir, id)?.metadata.clone())
            }
        }
    }

    fn metadata(&self, id: NodeId) -> Result<Metadata> {
        Ok(self.node(id)?.metadata.clone())
    }

    fn read_link(&self, id: NodeId) -> Result<Vec<u8>> {
        self.node(id)?.target.clone().ok_or(Error::InvalidArgument("it is not a symbolic link"))
    }

    fn read_dir(
        &self,
        dir: NodeId,
        cursor: u64,
        visit: &mut dyn FnMut(DirEntry<'_>) -> bool,
    ) -> Result<()> {
        let listing = self.listing(dir)?;
        for number in cursor..listing.names.len() as u64 + 2 {
            let (name, id, kind) = match number {
                0 => (".", dir, FileKind::Directory),
                1 => ("..", self.node(dir)?.parent, FileKind::Directory),
                _ => {
                    let (name, id) = &listing.names[number as usize - 2];
                    // A damaged record fails when it is used, and does not hide its neighbours.
                    let node = self.node(*id).ok().map(|_| self.child(dir, *id)).transpose()?;
                    (&**name, *id, node.map_or(FileKind::File, |node| node.metadata.kind))
                }
            };
            if !visit(DirEntry::new(name.as_bytes(), id, kind, number + 1)) {
                return Ok(());
            }
        }
        self.retrying(dir, &listing, listing.require_whole())
    }

    fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.node(id)?.read(&self.device, offset, buffer)
    }

    fn seek_data(&self, id: NodeId, offset: u64) -> Result<u64> {
        self.node(id)?.stored_from(offset).next().map(|part| part.start).ok_or(Error::NoSuchOffset)
    }

    fn seek_hole(&self, id: NodeId, offset: u64) -> Result<u64> {
        let node = self.node(id)?;
        if offset >= node.metadata.size {
            return Err(Error::NoSuchOffset);
        }
        let mut end = offset;
        for part in node.stored_from(offset) {
            if part.start > end {
                break;
            }
            end = part.end;
        }
        Ok(end)
    }

    fn pin(&self, _: NodeId) {}

    fn unpin(&self, _: NodeId, _: u64) -> Result<()> {
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn close(&self) -> Result<()> {
        Ok(())
    }

    fn check(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Report> {
        Ok(check::check(self, progress))
    }
}
