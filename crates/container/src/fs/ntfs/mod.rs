//! NTFS as a read-only [`Filesystem`].

mod check;
mod listing;
mod node;
mod reader;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ntfs::Ntfs;

use self::listing::Listing;
use self::node::{Node, ROOT, ntfs_text};
use self::reader::guarded;
use super::filesystem::Sealed;
use super::{
    Changes, DirEntry, Error, FileKind, Filesystem, Metadata, NewNode, NodeId, RenameMode, Report,
    Result, SpaceChange, Statistics, Summary, XattrMode, plain,
};
use crate::block::{BlockDevice, Unaligned};
use crate::stream::CHUNK;

/// The file that has a bit for each cluster.
const BITMAP: NodeId = NodeId(6);

/// `None` if the device holds no NTFS.
pub(super) fn probe(device: &dyn BlockDevice) -> Option<Result<Summary>> {
    Some(read_boot_sector(&Unaligned::new(device))?.map(|ntfs| summary(&ntfs, "")))
}

pub(super) fn open(device: Arc<dyn BlockDevice>) -> Option<Result<Arc<dyn Filesystem>>> {
    let device = Unaligned::new(device);
    Some(read_boot_sector(&device)?.and_then(|ntfs| {
        let (nodes, listings, free) = Default::default();
        let adaptor = Adaptor { device, ntfs, nodes, listings, free };
        adaptor.listing(ROOT).map(|_| Arc::new(adaptor) as _)
    }))
}

fn read_boot_sector(device: &dyn BlockDevice) -> Option<Result<Ntfs>> {
    let mut signature = [0; 8];
    device.read_at(3, &mut signature).ok().filter(|()| signature == *b"NTFS    ")?;
    Some(guarded(device, |reader| match Ntfs::new(reader)? {
        ntfs if ntfs.file_record_size() > 64 << 10 => reader::corrupt("its records are too large"),
        ntfs => Ok(ntfs),
    }))
}

fn summary(ntfs: &Ntfs, label: &str) -> Summary {
    plain::summary(ntfs.cluster_size(), ntfs.size(), label, &ntfs.serial_number().to_be_bytes())
}

/// Recently loaded things, and their total weight.
struct Recent<T>(Mutex<(HashMap<NodeId, Arc<T>>, usize)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    const MOST_WEIGHT: usize = 1 << 18;

    fn get(
        &self,
        id: NodeId,
        load: impl FnOnce() -> Result<T>,
        weigh: fn(&T) -> usize,
    ) -> Result<Arc<T>> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().0.get(&id) {
            return Ok(known.clone());
        }
        let loaded = Arc::new(load()?);
        let (known, weight) = &mut *lock();
        if *weight > Self::MOST_WEIGHT {
            (*known, *weight) = Default::default();
        }
        *weight += 64 + weigh(&loaded);
        known.insert(id, loaded.clone());
        Ok(loaded)
    }
}

struct Adaptor {
    device: Unaligned<Arc<dyn BlockDevice>>,
    ntfs: Ntfs,
    nodes: Recent<Node>,
    listings: Recent<Listing>,
    free: OnceLock<u64>,
}

impl Adaptor {
    fn node(&self, id: NodeId) -> Result<Arc<Node>> {
        let load = || guarded(&self.device, |reader| Node::load(&self.ntfs, reader, id));
        self.nodes.get(id, load, |node| node.extents().count())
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
        let load = || guarded(&self.device, |reader| Listing::load(&self.ntfs, reader, id));
        self.listings.get(id, load, |listing| listing.0.len())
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
        let label = guarded(&self.device, |reader| {
            Ok(self.ntfs.volume_name(reader).transpose()?.map(|label| ntfs_text(label.name().0)))
        });
        summary(&self.ntfs, &label.ok().flatten().unwrap_or_default())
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
                Ok(self.child(dir, listing.find(name).ok_or(Error::NotFound)?)?.metadata.clone())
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
        for number in cursor..listing.0.len() as u64 + 2 {
            let (name, id, kind) = match number {
                0 => (".", dir, FileKind::Directory),
                1 => ("..", self.node(dir)?.parent, FileKind::Directory),
                _ => {
                    let (name, id) = &listing.0[number as usize - 2];
                    // A damaged record fails when it is used, and does not hide its neighbours.
                    let node = self.node(*id).ok().map(|_| self.child(dir, *id)).transpose()?;
                    (&**name, *id, node.map_or(FileKind::File, |node| node.metadata.kind))
                }
            };
            if !visit(DirEntry::new(name.as_bytes(), id, kind, number + 1)) {
                break;
            }
        }
        Ok(())
    }

    fn read(&self, id: NodeId, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.node(id)?.read(&self.device, offset, buffer)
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
