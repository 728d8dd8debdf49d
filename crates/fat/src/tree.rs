//! Makes and removes names.

use crate::directory::{Directory, Record, Use};
use crate::error::unsupported;
use crate::nodes::{Location, ROOT};
use crate::ondisk::name::{self, ShortName};
use crate::ondisk::slot::{self, Short};
use crate::ondisk::{SLOT, Slot, put};
use crate::state::State;
use crate::store::Stage;
use crate::{Error, NodeId, Result};

/// How a name is stored.
pub(crate) struct Naming {
    alias: ShortName,
    case: u8,
    /// The long entries, if the alias alone will not do.
    pub(crate) spelling: Vec<Slot>,
}

impl Naming {
    /// How many slots it takes.
    pub(crate) fn length(&self) -> u32 {
        self.spelling.len() as u32 + 1
    }

    pub(crate) fn apply(&self, short: Short) -> Short {
        short.named(self.alias, self.case)
    }
}

impl State {
    pub(crate) fn choose_naming(&mut self, dir: &Directory, long: &str) -> Result<Naming> {
        self.require_dots(dir)?;
        for attempt in 0..1 << 20 {
            let alias = name::alias(long, attempt);
            let text = name::decode_short(alias, 0);
            if (attempt == 0 && !text.eq_ignore_ascii_case(long))
                || self.find(dir, &text)?.is_some()
            {
                continue;
            }
            return Ok(match name::case_as_short(alias, long) {
                Some(case) => Naming { alias, case, spelling: Vec::new() },
                None => Naming { alias, case: 0, spelling: slot::spell(long, &alias) },
            });
        }
        Err(Error::DirectoryFull)
    }

    /// Finds `count` free slots in a row, and grows the directory if it must.
    fn find_slots(&mut self, dir: &mut Directory, count: usize) -> Result<u32> {
        let uses = &self.index(dir)?.uses;
        let mut free = 0;
        let hole_end = uses.iter().position(|&slot| {
            free = if slot == Use::Free { free + 1 } else { 0 };
            free == count
        });
        let start = (hole_end.map_or(uses.len(), |last| last + 1) - free) as u64;
        let end = start + count as u64;
        while end * SLOT > dir.chain.length() {
            if dir.entry.first == 0 {
                return Err(Error::RootFull);
            } else if end * SLOT > self.layout.largest_directory() {
                return Err(Error::DirectoryFull);
            }
            let added = self.allocate(1)?;
            self.store.write_directory_cluster(self.layout.offset_of(added[0]), &[])?;
            self.append(&dir.entry, &added)?;
            *dir = self.directory(dir.id)?;
        }
        self.clear_past_end(dir, end as u32).map(|()| start as u32)
    }

    /// Old bytes past the end mark must not be read as entries when the mark moves to slot `end`.
    pub(crate) fn clear_past_end(&mut self, dir: &Directory, end: u32) -> Result<()> {
        for number in self.index(dir)?.uses.len() as u32..=end {
            self.edit_slot(Stage::Prepare, dir, number, |slot| slot[0] = slot::END)?;
        }
        Ok(())
    }

    pub(crate) fn edit_slot(
        &mut self,
        stage: Stage,
        dir: &Directory,
        number: u32,
        edit: impl Fn(&mut [u8]),
    ) -> Result<()> {
        let offset = dir.chain.locate(u64::from(number) * SLOT);
        offset.map_or(Ok(()), |offset| self.store.edit(stage, offset, edit))
    }

    /// Writes all of a name but its short entry. Gives its first slot, and that entry's offset.
    pub(crate) fn reserve(&mut self, dir: &mut Directory, naming: &Naming) -> Result<(u32, u64)> {
        let start = self.find_slots(dir, naming.length() as usize)?;
        for (number, part) in (start..).zip(&naming.spelling) {
            self.edit_slot(Stage::Link, dir, number, |slot| put(slot, 0, part))?;
        }
        let last = u64::from(start + naming.length() - 1);
        let place = dir.chain.locate(last * SLOT).ok_or(Error::DirectoryFull)?;
        // No end mark may be left before an entry that reaches the device.
        self.store.edit(Stage::Link, place, slot::delete)?;
        Ok((start, place))
    }

    /// Notes the record that has just been written from slot `start`.
    pub(crate) fn admit(&mut self, dir: &Directory, start: u32) -> Result<Record> {
        let record = self.record(dir, start)?;
        self.index(dir)?.note(&record, true);
        Ok(record)
    }

    fn insert(&mut self, dir: &mut Directory, long: &str, short: Short) -> Result<Record> {
        let naming = self.choose_naming(dir, long)?;
        let (start, place) = self.reserve(dir, &naming)?;
        self.store.edit(Stage::Publish, place, |slot| put(slot, 0, &naming.apply(short).0))?;
        self.touch(dir.id)?;
        self.admit(dir, start)
    }

    pub(crate) fn erase(&mut self, dir: &Directory, record: &Record) -> Result<()> {
        self.index(dir)?.note(record, false);
        for number in record.slots.clone() {
            // The short entry goes first, or a crash could leave the file under its alias.
            let stage = if number + 1 == record.slots.end { Stage::Prepare } else { Stage::Link };
            self.edit_slot(stage, dir, number, slot::delete)?;
        }
        self.touch(dir.id)
    }

    pub(crate) fn touch(&mut self, id: NodeId) -> Result<()> {
        let now = self.now();
        self.edit_entry(id, |short| short.set_modified(now))
    }

    /// A directory in which `name` can be made.
    fn directory_for_new_name(&mut self, dir: NodeId, name: &str) -> Result<Directory> {
        let dir = self.directory(dir)?;
        if matches!(name, "." | "..") || self.find(&dir, name)?.is_some() {
            return Err(Error::Exists);
        }
        name::validate(name).map(|()| dir)
    }

    pub(crate) fn create_file(&mut self, dir: NodeId, name: &str) -> Result<NodeId> {
        let mut dir = self.directory_for_new_name(dir, name)?;
        let record = self.insert(&mut dir, name, Short::new(slot::ARCHIVE, self.now()))?;
        self.identify(dir.id, &record)
    }

    pub(crate) fn create_dir(&mut self, dir: NodeId, name: &str) -> Result<NodeId> {
        let mut dir = self.directory_for_new_name(dir, name)?;
        let first = self.allocate(1)?[0];
        let short = Short::new(slot::DIRECTORY, self.now()).with_contents(first, 0);
        let above = short.with_contents(dir.as_parent(), 0);
        let dots = [short.named(slot::DOT, 0).0, above.named(slot::DOT_DOT, 0).0];
        self.store.write_directory_cluster(self.layout.offset_of(first), dots.as_flattened())?;
        let record = (self.insert(&mut dir, name, short))
            .inspect_err(|_| self.space.released.push(first..first + 1))?;
        self.identify(dir.id, &record)
    }

    pub(crate) fn create_unlinked(&mut self) -> NodeId {
        let id = self.nodes.assign_id(Location::Nameless(Short::new(slot::ARCHIVE, self.now())));
        self.nodes.pins.insert(id, 1);
        id
    }

    pub(crate) fn link(&mut self, id: NodeId, dir: NodeId, name: &str) -> Result<()> {
        let short = match self.nodes.location(id) {
            Some(Location::Nameless(short)) if !short.has(slot::DIRECTORY) => short,
            _ => return unsupported("a hard link on FAT"),
        };
        let mut dir = self.directory_for_new_name(dir, name)?;
        let record = self.insert(&mut dir, name, short)?;
        self.nodes.set_location(id, Location::At(record.place));
        Ok(())
    }

    /// Checks that a node may go, and gives it with its entry.
    pub(crate) fn check_removable(
        &mut self,
        dir: NodeId,
        record: &Record,
        is_directory: bool,
    ) -> Result<(NodeId, Short)> {
        let id = self.identify(dir, record)?;
        match (is_directory, record.entry.is_directory()) {
            (true, false) => return Err(Error::NotDirectory),
            (false, true) => return Err(Error::IsDirectory),
            (true, true) => {
                let doomed = self.directory(id)?;
                self.require_dots(&doomed)?;
                if !self.index(&doomed)?.is_empty() {
                    return Err(Error::NotEmpty);
                }
            }
            (false, false) => {}
        }
        Ok((id, self.short(id)?))
    }

    pub(crate) fn orphan(&mut self, id: NodeId, short: Short) -> Result<()> {
        self.indexes.remove(&id);
        self.nodes.parents.remove(&id);
        self.nodes.set_location(id, Location::Nameless(short));
        self.reap(id)
    }

    /// Frees a node if it has neither a name nor a pin.
    pub(crate) fn reap(&mut self, id: NodeId) -> Result<()> {
        if self.is_linked(id) || self.nodes.pins.contains_key(&id) {
            return Ok(());
        }
        let entry = self.entry(id)?;
        self.nodes.forget(id);
        match self.chain(&entry) {
            Ok(chain) => self.release(&entry, &chain, 0),
            // A damaged chain may lead into another file, so it is left for fsck.
            Err(Error::Corrupt(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self, dir: NodeId, name: &str, is_directory: bool) -> Result<()> {
        let dir = self.directory(dir)?;
        let record = self.find(&dir, name)?.ok_or(Error::NotFound)?;
        let (id, short) = self.check_removable(dir.id, &record, is_directory)?;
        self.erase(&dir, &record)?;
        self.orphan(id, short)
    }
}

impl Directory {
    /// The cluster that the `..` of its subdirectories names.
    pub(crate) fn as_parent(&self) -> u32 {
        if self.id == ROOT { 0 } else { self.entry.first }
    }
}
