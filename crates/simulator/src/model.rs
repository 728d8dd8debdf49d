//! What POSIX says that names and links do, in the most obvious way.

use std::collections::{BTreeMap, BTreeSet};

use sectorlock_ext4::{Error, FileKind, NodeId, RenameMode, Result};

use crate::{Entry, Tree};

/// A directory, and a name in it.
pub(crate) type Place = (NodeId, Vec<u8>);

pub(crate) struct Model {
    pub(crate) top: NodeId,
    pub(crate) nodes: BTreeMap<NodeId, Entry>,
    pub(crate) names: BTreeMap<Place, NodeId>,
    pub(crate) pinned: BTreeSet<NodeId>,
}

impl Model {
    pub(crate) fn new(top: Entry) -> Self {
        let id = top.identity.0;
        Self { top: id, nodes: [(id, top)].into(), names: BTreeMap::new(), pinned: BTreeSet::new() }
    }

    pub(crate) fn is_directory(&self, id: NodeId) -> bool {
        self.nodes[&id].kind == FileKind::Directory
    }

    fn children(&self, directory: NodeId) -> impl Iterator<Item = (&[u8], NodeId)> {
        let from = self.names.range((directory, Vec::new())..);
        from.take_while(move |(place, _)| place.0 == directory)
            .map(|(place, &id)| (&place.1[..], id))
    }

    fn contains(&self, directory: NodeId, id: NodeId) -> bool {
        directory == id || self.children(directory).any(|(_, child)| self.contains(child, id))
    }

    pub(crate) fn check_free(&self, place: &Place) -> Result<()> {
        if self.names.contains_key(place) { Err(Error::Exists) } else { Ok(()) }
    }

    pub(crate) fn check_removal(&self, place: &Place, as_directory: bool) -> Result<()> {
        let id = *self.names.get(place).ok_or(Error::NotFound)?;
        match (self.is_directory(id), as_directory) {
            (true, false) => Err(Error::IsDirectory),
            (false, true) => Err(Error::NotDirectory),
            _ if self.children(id).next().is_some() => Err(Error::NotEmpty),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_rename(&self, from: &Place, to: &Place, mode: RenameMode) -> Result<()> {
        let moved = *self.names.get(from).ok_or(Error::NotFound)?;
        match (mode, self.names.get(to).copied()) {
            (RenameMode::NoReplace, Some(_)) => Err(Error::Exists),
            (RenameMode::Exchange, None) => Err(Error::NotFound),
            (_, Some(other)) if other == moved => Ok(()),
            _ if self.contains(moved, to.0) => Err(Error::InvalidArgument("")),
            (RenameMode::Exchange, Some(other)) if self.contains(other, from.0) => {
                Err(Error::InvalidArgument(""))
            }
            (RenameMode::Replace, Some(_)) => self.check_removal(to, self.is_directory(moved)),
            _ => Ok(()),
        }
    }

    pub(crate) fn rename(&mut self, from: Place, to: Place, mode: RenameMode) {
        let moved = self.names[&from];
        match self.names.insert(to, moved) {
            Some(other) if other == moved => {}
            Some(other) if mode == RenameMode::Exchange => drop(self.names.insert(from, other)),
            _ => drop(self.names.remove(&from)),
        }
    }

    /// Counts every node's links again, and forgets those that nothing keeps.
    pub(crate) fn recount(&mut self) {
        let mut links = BTreeMap::from([(self.top, 2)]);
        for (place, &id) in &self.names {
            let directory = u32::from(self.is_directory(id));
            *links.entry(id).or_default() += 1 + directory;
            *links.entry(place.0).or_default() += directory;
        }
        self.nodes.retain(|id, node| {
            node.links = links.get(id).copied().unwrap_or(0);
            node.links > 0 || self.pinned.contains(id)
        });
    }

    pub(crate) fn tree(&self) -> Tree {
        let mut tree = Tree::new();
        let mut pending = vec![(Vec::new(), self.top)];
        while let Some((path, id)) = pending.pop() {
            let children = self.children(id);
            pending
                .extend(children.map(|(name, child)| ([&path, &b"/"[..], name].concat(), child)));
            tree.insert(path, self.nodes[&id].clone());
        }
        tree
    }
}
