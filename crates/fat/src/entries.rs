//! Finds the directory entry of a node, or of one of the filesystem's own files.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use crate::chain::Chain;
use crate::error::bad_directory;
use crate::nodes::{Location, ROOT};
use crate::ondisk::slot::{self, Short};
use crate::ondisk::{Entry, SLOT, Slot, exfat, le32, le64, name, put};
use crate::state::State;
use crate::store::Stage;
use crate::{Defect, Error, FileKind, Metadata, NodeId, Result};

pub(crate) fn kind(is_directory: bool) -> FileKind {
    if is_directory { FileKind::Directory } else { FileKind::File }
}

impl State {
    pub(crate) fn slot_at(&mut self, offset: u64) -> Result<Slot> {
        self.store.bytes(offset)?.first_chunk().copied().ok_or(Error::NotFound)
    }

    fn place_of(&mut self, id: NodeId) -> Result<Location> {
        let directories = self.layout.table + self.layout.copies * self.layout.table_size
            ..self.layout.offset_of(self.layout.cluster_numbers().end);
        let flag = u64::from(self.layout.is_exfat());
        match self.nodes.location(id) {
            Some(Location::At(at)) if !directories.contains(&at) || at % SLOT > flag => None,
            location => location,
        }
        .ok_or(Error::NotFound)
    }

    /// The FAT entry of any node but the root.
    pub(crate) fn short(&mut self, id: NodeId) -> Result<Short> {
        match self.place_of(id)? {
            Location::Nameless(short) => Ok(short),
            Location::At(place) => match Short(self.slot_at(place)?) {
                Short([slot::END | slot::DELETED, ..]) => Err(Error::NotFound),
                short if short.has(slot::LABEL) => Err(Error::NotFound),
                short => Ok(short),
            },
        }
    }

    pub(crate) fn update(&mut self, id: NodeId, short: Short) -> Result<()> {
        match self.place_of(id)? {
            Location::Nameless(_) => self.nodes.set_location(id, Location::Nameless(short)),
            Location::At(at) => {
                self.store.edit(Stage::Publish, at, |slot| put(slot, 0, &short.0))?
            }
        }
        Ok(())
    }

    pub(crate) fn is_linked(&mut self, id: NodeId) -> bool {
        !matches!(self.nodes.location(id), Some(Location::Nameless(_)))
    }

    pub(crate) fn entry(&mut self, id: NodeId) -> Result<Entry> {
        if id == ROOT {
            let blank = Short::new(slot::DIRECTORY, UNIX_EPOCH).entry(self.layout.variant);
            return Ok(Entry { first: self.layout.root_cluster, ..blank });
        }
        if !self.layout.is_exfat() {
            return Ok(self.short(id)?.entry(self.layout.variant));
        }
        let Location::At(place) = self.place_of(id)? else { return Err(Error::NotFound) };
        let (offset, is_contiguous) = (place & !1, place & 1 != 0);
        let mut second = offset + SLOT;
        if second == self.layout.area_end(offset) && !is_contiguous {
            let next = self.successor(self.layout.cluster_at(offset.max(self.layout.heap)))?;
            if !self.layout.holds(next) {
                return Err(Error::NotFound);
            }
            second = self.layout.offset_of(next);
        }
        match self.slot_at(offset)? {
            file @ [exfat::FILE, ..] => Ok(exfat::entry(&file, &self.slot_at(second)?)),
            _ => Err(Error::NotFound),
        }
    }

    pub(crate) fn metadata(&mut self, id: NodeId) -> Result<Metadata> {
        let entry = self.entry(id)?;
        let mut metadata = Metadata::new(id, kind(entry.is_directory()))
            .with_dos_permissions(self.owner, entry.attributes & slot::READ_ONLY != 0);
        metadata.links = self.is_linked(id).into();
        metadata.size = entry.size;
        metadata.allocated =
            entry.size.checked_next_multiple_of(self.layout.cluster_size).unwrap_or(0);
        (metadata.created, metadata.accessed) = (entry.created.into(), entry.accessed.into());
        (metadata.modified, metadata.changed) = (entry.modified.into(), entry.modified.into());
        Ok(metadata)
    }

    fn find_in_root(&mut self, wanted: impl Fn(&Slot) -> bool) -> Result<Option<Slot>> {
        let root = self.directory(ROOT)?;
        for number in 0.. {
            match self.slot(&root, number)? {
                Some(slot) if wanted(&slot) => return Ok(Some(slot)),
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    pub(crate) fn label(&mut self) -> Result<String> {
        let label = if self.layout.is_exfat() {
            self.find_in_root(|slot| slot[0] == exfat::LABEL)?.map(|slot| exfat::label(&slot))
        } else {
            let is_label = |slot: &Slot| slot[0] != slot::DELETED && slot[11] & 0x1f == slot::LABEL;
            self.find_in_root(is_label)?.map(|slot| name::decode_padded(&slot[..11]))
        };
        Ok(label.unwrap_or_default())
    }

    pub(crate) fn exfat_system_file(&mut self, kind: u8) -> Result<Arc<Chain>> {
        let Some(slot) = self.find_in_root(|slot| slot[0] == kind)? else {
            let how = "its root directory lacks the bitmap or the table of upper case";
            return bad_directory(ROOT, Defect::Missing, how);
        };
        let root = self.entry(ROOT)?;
        self.chain(&Entry { attributes: 0, first: le32(&slot, 20), size: le64(&slot, 24), ..root })
    }
}
