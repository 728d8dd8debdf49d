//! The ways back to the first copies of files with several names, each of a bounded length.

use std::collections::HashMap;
use std::sync::Arc;

use rustix::fs::{AtFlags, linkat};
use rustix::io::Result;

use crate::fs::{Metadata, NodeId};
use crate::host::draft::Spare;
use crate::host::{Directory, system};

/// A file at most this many names below the top is found again by walking there.
const LONGEST_WAY: usize = 16;

enum Way {
    /// The names that lead to it from the top.
    Names(Vec<Vec<u8>>),
    /// A temporary name in the top itself, unless the host refused that.
    Shortcut(Result<Spare>),
}

pub(super) struct FirstCopies {
    top: Directory,
    /// Each with how many of its names are still to come.
    ways: HashMap<NodeId, (Way, u32)>,
}

impl FirstCopies {
    pub(super) fn below(top: Directory) -> Self {
        Self { top, ways: HashMap::new() }
    }

    /// Notes that `file` now has its copy at `name` in `here`, to which `folders` lead from the top.
    pub(super) fn add<'a>(
        &mut self,
        file: &Metadata,
        folders: impl ExactSizeIterator<Item = &'a [u8]>,
        here: &Directory,
        name: &'a [u8],
    ) {
        let way = if folders.len() < LONGEST_WAY {
            Way::Names(folders.chain([name]).map(<[u8]>::to_vec).collect())
        } else {
            Way::Shortcut(link(here, name, &self.top))
        };
        self.ways.insert(file.id, (way, file.links - 1));
    }

    /// Gives the copy of the file `id`, if it has one, a temporary name in `here`.
    pub(super) fn link(&mut self, id: NodeId, here: &Directory) -> Option<Result<Spare>> {
        let (way, left) = self.ways.get_mut(&id)?;
        let linked = match way {
            Way::Names(names) => {
                let (name, folders) = names.split_last()?;
                let there = folders.iter().try_fold(self.top.clone(), |directory, name| {
                    system::open_anchor(&directory, name, false).map(Arc::new)
                });
                there.and_then(|there| link(&there, name, here))
            }
            Way::Shortcut(Ok(spare)) => link(&self.top, spare.name(), here),
            Way::Shortcut(Err(refusal)) => Err(*refusal),
        };
        *left -= 1;
        if *left == 0 {
            self.ways.remove(&id);
        }
        Some(linked)
    }
}

fn link(from: &Directory, name: &[u8], to: &Directory) -> Result<Spare> {
    Spare::make(to, |spare| linkat(from, name, to, spare, AtFlags::empty())).map(|made| made.0)
}
