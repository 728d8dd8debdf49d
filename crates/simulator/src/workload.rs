//! Seeded random operations, each done to a filesystem and to the model, which must agree.

use std::mem::discriminant;
use std::sync::Arc;

use sectorlock_ext4::{
    Changes, DeviceNumber, Error, Ext4, FileKind, Filesystem, NewNode, NodeId, RenameMode, Result,
    SpaceChange, XattrMode,
};
use sectorlock_testkit::{Rng, seeded_bytes};

use crate::model::{Model, Place};
use crate::{Entry, Tree, read_tree};

/// With more blocks available than this, no operation here may run out of space.
const PLENTY: u64 = 400;

/// One user's work in a directory of their own.
pub struct Workload {
    model: Model,
    rng: Rng,
    largest_file: usize,
    /// Whether it reserves and zeroes space, as well as punching holes.
    pub reserves: bool,
    /// How many operations ran out of space.
    pub refusals: usize,
}

impl Workload {
    /// Makes the directory `name` in the root, to work in. Files reach about `largest_file` bytes.
    pub fn new(filesystem: &Ext4, name: &str, seed: u64, largest_file: usize) -> Self {
        let top = filesystem.create(filesystem.root(), name.as_bytes(), &NewNode::directory());
        let model = Model::new(Entry::new(&top.expect("a new directory"), Vec::new()));
        Self { model, rng: Rng::with_seed(seed), largest_file, reserves: true, refusals: 0 }
    }

    /// The directory that it works in.
    pub fn top(&self) -> NodeId {
        self.model.top
    }

    /// What should be under [`top`](Self::top).
    pub fn expected(&self) -> Tree {
        self.model.tree()
    }

    /// The files that only its pins keep.
    pub(crate) fn nameless(&self) -> Vec<Entry> {
        self.model.nodes.values().filter(|node| node.links == 0).cloned().collect()
    }

    /// Fails the test unless the filesystem shows exactly what it should.
    #[track_caller]
    pub fn assert_matches(&self, filesystem: &Ext4) {
        let (found, expected) = (read_tree(filesystem, self.top()).unwrap(), self.expected());
        for path in expected.keys().chain(found.keys()) {
            assert_eq!(found.get(path), expected.get(path), "{}", path.escape_ascii());
        }
    }

    /// Forgets its pins, as the filesystem does when it is closed.
    pub fn drop_pins(&mut self) {
        self.model.pinned.clear();
        self.model.recount();
    }

    /// Does so many operations, and then compares everything.
    pub fn run(&mut self, filesystem: &Ext4, steps: usize) {
        for _ in 0..steps {
            self.step(filesystem);
        }
        self.assert_matches(filesystem);
    }

    /// Does one operation, and fails the test if its outcome is wrong. Gives whether it was a sync.
    pub fn step(&mut self, filesystem: &Ext4) -> bool {
        let file = self.pick(|node| node.kind == FileKind::File);
        match (self.rng.u32(..100), file) {
            (0..26, Some(file)) => self.write(filesystem, file),
            (26..33, Some(file)) => self.truncate(filesystem, file),
            (33..40, Some(file)) => self.change_space(filesystem, file),
            (40..44, Some(file)) => self.read(filesystem, file),
            (44..47, Some(file)) => return filesystem.sync_data(file).map(|()| true).unwrap(),
            (47..52, _) => return filesystem.sync().map(|()| true).unwrap(),
            (52..62, _) => self.remove(filesystem),
            (62..71, _) => self.rename(filesystem),
            (71..74, Some(file)) => self.link(filesystem, file),
            (74..78, Some(file)) => self.toggle_pin(filesystem, file),
            (78..83, _) => self.change_attributes(filesystem),
            _ => self.create(filesystem),
        }
        self.model.recount();
        false
    }

    fn pick(&mut self, wanted: impl Fn(&Entry) -> bool) -> Option<NodeId> {
        let ids: Vec<_> = self.model.nodes.iter().filter(|(_, node)| wanted(node)).collect();
        self.rng.choice(ids).map(|(&id, _)| id)
    }

    /// Often taken, and long enough that directories soon need an index.
    fn place(&mut self, taken_percent: u32) -> Place {
        if self.rng.u32(..100) < taken_percent
            && let Some(place) = self.rng.choice(self.model.names.keys())
        {
            return place.clone();
        }
        let anywhere = self.pick(|node| node.kind == FileKind::Directory);
        let directory = anywhere.filter(|_| self.rng.bool()).unwrap_or(self.top());
        let length =
            if self.rng.bool() { self.rng.usize(3..12) } else { self.rng.usize(200..=255) };
        (directory, (0..length).map(|_| self.rng.u8(b'0'..)).collect())
    }

    /// Checks an outcome against what was `expected`, and gives its value if it took effect.
    #[track_caller]
    fn judge<T>(
        &mut self,
        filesystem: &Ext4,
        expected: Result<()>,
        outcome: Result<T>,
    ) -> Option<T> {
        match (expected, outcome) {
            (Ok(()), Ok(value)) => return Some(value),
            (Ok(()), Err(Error::NoSpace | Error::NoInodes)) => self.ran_out(filesystem),
            (Err(expected), Err(found)) if discriminant(&expected) == discriminant(&found) => {}
            (expected, found) => panic!("expected {expected:?}, found {:?}", found.map(drop)),
        }
        None
    }

    fn ran_out(&mut self, filesystem: &Ext4) {
        let free = filesystem.statistics().unwrap();
        assert!(free.available_blocks < PLENTY || free.free_inodes == 0, "no space, with {free:?}");
        self.refusals += 1;
    }

    fn contents(&mut self, file: NodeId) -> &mut Vec<u8> {
        Arc::make_mut(&mut self.model.nodes.get_mut(&file).unwrap().contents)
    }

    /// An offset that is often at or next to the edge of a block or the end of the file.
    fn offset(&mut self, file: NodeId) -> usize {
        let anywhere = self.rng.usize(..self.largest_file) >> self.rng.u32(..4);
        match self.rng.u32(..4) {
            0 => self.model.nodes[&file].contents.len().min(self.largest_file),
            1 => (anywhere / 1024 * 1024 + self.rng.usize(..3)).saturating_sub(1),
            2 => anywhere / 4096 * 4096,
            _ => anywhere,
        }
    }

    fn length(&mut self) -> usize {
        let length = 1 + (self.rng.usize(..self.largest_file.min(200_000)) >> self.rng.u32(..8));
        if self.rng.bool() { length.next_multiple_of(1024) } else { length }
    }

    fn write(&mut self, filesystem: &Ext4, file: NodeId) {
        let (offset, data) = (self.offset(file), seeded_bytes(self.rng.u64(..), self.length()));
        // Chosen by the length, so that a seed's operations do not depend on it.
        let write = if data.len() % 3 == 0 { Ext4::write } else { Ext4::write_buffered };
        let outcome = write(filesystem, file, offset as u64, &data);
        if data.len() % 5 == 0 {
            filesystem.write_backlog().unwrap();
        }
        let Some(count) = self.judge(filesystem, Ok(()), outcome) else { return };
        if count < data.len() {
            self.ran_out(filesystem);
        }
        let contents = self.contents(file);
        contents.resize(contents.len().max(offset + count), 0);
        contents[offset..][..count].copy_from_slice(&data[..count]);
    }

    fn read(&mut self, filesystem: &Ext4, file: NodeId) {
        let (offset, mut buffer) = (self.offset(file), vec![0xAA; self.length()]);
        let count = filesystem.read(file, offset as u64, &mut buffer).unwrap();
        let rest = self.model.nodes[&file].contents.get(offset..).unwrap_or_default();
        assert!(buffer[..count] == rest[..rest.len().min(buffer.len())], "{file:?} at {offset}");

        let skipped = match filesystem.seek_data(file, offset as u64) {
            Err(Error::NoSuchOffset) => rest,
            data => &rest[..data.unwrap() as usize - offset],
        };
        assert!(skipped.iter().all(|&byte| byte == 0), "a hole in {file:?} holds data");
    }

    fn truncate(&mut self, filesystem: &Ext4, file: NodeId) {
        let size = self.offset(file);
        let outcome = filesystem.change(file, &Changes::new().with_size(size as u64));
        assert_eq!(outcome.unwrap().size, size as u64);
        self.contents(file).resize(size, 0);
    }

    fn change_space(&mut self, filesystem: &Ext4, file: NodeId) {
        let (offset, length, keep_size) = (self.offset(file), self.length(), self.rng.bool());
        let (change, zeroes, extends) = [
            (SpaceChange::Punch, true, false),
            (SpaceChange::Reserve { keep_size }, false, !keep_size),
            (SpaceChange::Zero { keep_size }, true, !keep_size),
        ][self.rng.usize(..if self.reserves { 3 } else { 1 })];
        let outcome = filesystem.change_space(file, offset as u64, length as u64, change);
        if change != SpaceChange::Punch && matches!(outcome, Err(Error::Unsupported(_))) {
            return;
        }
        let done = self.judge(filesystem, Ok(()), outcome).is_some();
        let contents = self.contents(file);
        let before = contents.clone();
        contents.resize(before.len().max(if extends { offset + length } else { 0 }), 0);
        contents.iter_mut().skip(offset).take(if zeroes { length } else { 0 }).for_each(|b| *b = 0);
        if !done {
            // Part of it may have happened.
            let found = Entry::read(filesystem, file).unwrap().contents;
            assert_eq!(found.len(), before.len(), "a failure changed the length");
            let either = |(at, byte): (usize, &u8)| contents[at] == *byte || before[at] == *byte;
            assert!(found.iter().enumerate().all(either));
            contents.clone_from(&found);
        }
    }

    fn create(&mut self, filesystem: &Ext4) {
        let place = self.place(5);
        let target = vec![b't'; [1, 59, 60, 900][self.rng.usize(..4)]];
        let node = match self.rng.u32(..10) {
            0 | 1 => NewNode::directory(),
            2 => NewNode::symlink(&target),
            3 => NewNode::special(FileKind::CharDevice, DeviceNumber::new(300, 70_000)),
            4 => {
                let outcome = filesystem.create_unlinked(place.0, &NewNode::file());
                let Some(file) = self.judge(filesystem, Ok(()), outcome) else { return };
                self.model.pinned.insert(file.id);
                return assert!(
                    self.model.nodes.insert(file.id, Entry::new(&file, vec![])).is_none()
                );
            }
            _ => NewNode::file(),
        };
        let outcome = filesystem.create(place.0, &place.1, &node);
        let Some(made) = self.judge(filesystem, self.model.check_free(&place), outcome) else {
            return;
        };
        assert_eq!((made.kind, made.mode, made.device), (node.kind, node.mode, node.device));
        assert!(
            self.model.nodes.insert(made.id, Entry::new(&made, node.target.to_vec())).is_none()
        );
        self.model.names.insert(place, made.id);
    }

    fn link(&mut self, filesystem: &Ext4, file: NodeId) {
        let place = self.place(10);
        let outcome = filesystem.link(file, place.0, &place.1);
        if self.judge(filesystem, self.model.check_free(&place), outcome).is_some() {
            self.model.names.insert(place, file);
        }
    }

    fn remove(&mut self, filesystem: &Ext4) {
        let place = self.place(95);
        let is_directory =
            self.model.names.get(&place).is_some_and(|&id| self.model.is_directory(id));
        let as_directory = is_directory != (self.rng.u32(..10) == 0);
        let remove = if as_directory { Ext4::remove_dir } else { Ext4::unlink };
        let outcome = remove(filesystem, place.0, &place.1);
        assert!(!matches!(outcome, Err(Error::NoSpace)), "removing needs no space");
        if self.judge(filesystem, self.model.check_removal(&place, as_directory), outcome).is_some()
        {
            self.model.names.remove(&place);
        }
    }

    fn rename(&mut self, filesystem: &Ext4) {
        let (from, to) = (self.place(95), self.place(50));
        let modes = [RenameMode::Replace, RenameMode::NoReplace, RenameMode::Exchange];
        let mode = modes[self.rng.usize(..4) % 3];
        let outcome = filesystem.rename(from.0, &from.1, to.0, &to.1, mode);
        if self.judge(filesystem, self.model.check_rename(&from, &to, mode), outcome).is_some() {
            self.model.rename(from, to, mode);
        }
    }

    fn toggle_pin(&mut self, filesystem: &Ext4, file: NodeId) {
        if self.model.pinned.insert(file) {
            return filesystem.pin(file);
        }
        assert_eq!(Entry::read(filesystem, file).unwrap(), self.model.nodes[&file]);
        self.model.pinned.remove(&file);
        filesystem.unpin(file, 1).unwrap();
    }

    fn change_attributes(&mut self, filesystem: &Ext4) {
        let id = self.pick(|node| node.kind != FileKind::Symlink).unwrap_or(self.top());
        let mut node = self.model.nodes[&id].clone();
        let name = format!("user.{}", self.rng.u8(..3)).into_bytes();
        let (expected, outcome) = match self.rng.u32(..4) {
            0 => {
                node.access = (self.rng.u16(..0o1000), self.rng.u32(..100_000));
                let changes = Changes::new().with_mode(node.access.0).with_uid(node.access.1);
                (Ok(()), filesystem.change(id, &changes).map(drop))
            }
            1 => (
                node.xattrs.remove(&name).map(drop).ok_or(Error::NoAttribute),
                filesystem.remove_xattr(id, &name),
            ),
            _ => {
                let value =
                    seeded_bytes(self.rng.u64(..), self.rng.usize(..300) >> self.rng.u32(..4));
                node.xattrs.insert(name.clone(), value.clone());
                (Ok(()), filesystem.set_xattr(id, &name, &value, XattrMode::Any))
            }
        };
        if self.judge(filesystem, expected, outcome).is_some() {
            self.model.nodes.insert(id, node);
        }
    }
}
