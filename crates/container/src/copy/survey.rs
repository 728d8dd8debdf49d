//! A first pass over a tree that is to be copied out: its size, and what damage has cut off.

use std::collections::HashSet;

use crate::files::{Node, Step, Walk, salvage_names};
use crate::fs::{Filesystem, NodeId};

#[derive(Default)]
pub(super) struct Survey {
    /// The lengths of all files, each counted once.
    pub(super) bytes: u64,
    /// The tops of the trees that no path leads to any more, named by number as e2fsck names them.
    pub(super) lost: Vec<Node>,
}

impl Survey {
    /// What is lost is looked for only from the root, since nothing tells where it belonged.
    pub(super) fn of(fs: &dyn Filesystem, top: &Node) -> Self {
        let (mut survey, mut seen) = (Self::default(), HashSet::new());
        let mut walk = Walk::new(fs, top.clone(), b"").salvaging();
        if survey.follow(&mut walk, &mut seen) || top.metadata.id != fs.root() {
            return survey;
        }
        let unseen = fs.all_nodes().into_iter().filter(|id| !seen.contains(id));
        let mut unseen = Vec::from_iter(unseen.filter_map(|id| fs.metadata(id).ok()));
        let mut named = HashSet::new();
        for directory in unseen.iter().filter(|node| node.is_dir()) {
            let mut names = Vec::new();
            let _ = salvage_names(fs, directory.id, &mut names);
            named.extend(names.into_iter().map(|(_, id)| id));
        }
        // What a lost directory names keeps its name, unless the way down to it is damaged too.
        unseen.sort_by_key(|node| (named.contains(&node.id), !node.is_dir()));
        for metadata in unseen {
            if !seen.contains(&metadata.id) {
                let name = format!("#{}", metadata.id.0).into_bytes();
                let top = Node { parent: fs.root(), name, metadata };
                walk.restart(top.clone(), b"");
                survey.follow(&mut walk, &mut seen);
                survey.lost.push(top);
            }
        }
        survey
    }

    /// Counts what `walk` reaches, and says whether it met no damage.
    fn follow(&mut self, walk: &mut Walk<'_>, seen: &mut HashSet<NodeId>) -> bool {
        let mut is_sound = true;
        for step in walk {
            is_sound &= step.is_ok();
            if let Ok(Step::Enter(node) | Step::Leaf(node)) = step
                && seen.insert(node.metadata.id)
                && node.metadata.is_file()
            {
                self.bytes = self.bytes.saturating_add(node.metadata.size);
            }
        }
        is_sound
    }
}
