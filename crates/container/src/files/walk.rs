//! Visits a tree inside a container without recursion, and distrusts what it finds.

use std::collections::HashSet;

use crate::Result;
use crate::error::Inside;
use crate::fs::{self, FileKind, Filesystem, Metadata, NodeId};
use crate::text::escape;

/// Adds a directory's entries to `names` in byte order. After an error it holds those before it.
pub(crate) fn read_names(
    fs: &dyn Filesystem,
    directory: NodeId,
    names: &mut Vec<(Vec<u8>, NodeId)>,
) -> fs::Result<()> {
    let outcome = fs.read_dir(directory, 0, &mut |entry| {
        if entry.name != b"." && entry.name != b".." {
            names.push((entry.name.to_vec(), entry.id));
        }
        true
    });
    names.sort_unstable();
    outcome
}

/// Describes the node `id`, which a listing of `parent` gave for `name`.
fn listed(fs: &dyn Filesystem, parent: NodeId, name: &[u8], id: NodeId) -> fs::Result<Metadata> {
    match fs.metadata(id) {
        // Unless another thread has removed it, the entry names a node that is not there.
        Err(fs::Error::NotFound) => match fs.lookup(parent, name) {
            Err(error @ (fs::Error::Corrupt(_) | fs::Error::Device(_))) => Err(error),
            _ if is_listed(fs, parent, name, id)? => Err(fs::Structure::Directory.damaged_at(
                parent.0,
                fs::Defect::Inconsistent,
                "an entry names a file that is not there",
            )),
            _ => Err(fs::Error::NotFound),
        },
        other => other,
    }
}

fn is_listed(fs: &dyn Filesystem, parent: NodeId, name: &[u8], id: NodeId) -> fs::Result<bool> {
    let mut is_found = false;
    fs.read_dir(parent, 0, &mut |entry| {
        is_found = entry.name == name && entry.id == id;
        !is_found
    })?;
    Ok(is_found)
}

/// A name met on a walk. Below the top, it is never empty, `.` or `..`, and has no `/` or NUL.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) parent: NodeId,
    pub(crate) name: Vec<u8>,
    pub(crate) metadata: Metadata,
}

impl Node {
    /// Looks at an entry of `parent`, and refuses one that only damage could have made.
    pub(super) fn examine(
        fs: &dyn Filesystem,
        parent: NodeId,
        name: Vec<u8>,
        id: NodeId,
    ) -> fs::Result<Self> {
        if name.is_empty() || name.contains(&b'/') || name.contains(&0) {
            return Err(fs::Structure::Directory.damaged_at(
                parent.0,
                fs::Defect::Malformed,
                format!("\"{}\" is not a file name", escape(&name)),
            ));
        }
        let metadata = listed(fs, parent, &name, id)?;
        if metadata.kind == FileKind::Directory
            && (id == fs.root() || fs.lookup(id, b"..")?.id != parent)
        {
            return Err(in_two_places());
        }
        Ok(Self { parent, name, metadata })
    }
}

/// A second name for a directory could make a cycle, or lead out of the tree.
pub(super) fn in_two_places() -> fs::Error {
    fs::Structure::Directory.damaged(fs::Defect::CrossLinked, "a directory is in two places")
}

pub(crate) enum Step {
    /// A directory, before its entries.
    Enter(Node),
    /// Anything else.
    Leaf(Node),
    /// A directory, after its entries.
    Leave(Node),
}

/// A directory that the walk is in.
struct Level {
    node: Node,
    names: std::vec::IntoIter<(Vec<u8>, NodeId)>,
    /// Why `names` is not all of them.
    failure: Option<fs::Error>,
    path_length: usize,
}

/// A depth-first walk. An error stands for one entry, and the walk can go on after it.
pub(crate) struct Walk<'a> {
    fs: &'a dyn Filesystem,
    top: Option<Node>,
    levels: Vec<Level>,
    entered: HashSet<NodeId>,
    path: Vec<u8>,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(fs: &'a dyn Filesystem, top: Node, path: &[u8]) -> Self {
        let path = path.strip_suffix(b"/").unwrap_or(path).to_vec();
        Self { fs, top: Some(top), levels: Vec::new(), entered: HashSet::new(), path }
    }

    /// The path of the latest step.
    pub(crate) fn path(&self) -> &[u8] {
        &self.path
    }

    fn visit(&mut self, node: Node) -> Step {
        if node.metadata.kind != FileKind::Directory {
            return Step::Leaf(node);
        }
        self.entered.insert(node.metadata.id);
        let mut names = Vec::new();
        let failure = read_names(self.fs, node.metadata.id, &mut names).err();
        let (names, path_length) = (names.into_iter(), self.path.len());
        self.levels.push(Level { node: node.clone(), names, failure, path_length });
        Step::Enter(node)
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Result<Step>> {
        if let Some(top) = self.top.take() {
            return Some(Ok(self.visit(top)));
        }
        let level = self.levels.last_mut()?;
        self.path.truncate(level.path_length);
        if let Some(failure) = level.failure.take() {
            return Some(Err(failure).inside(&self.path));
        }
        let parent = level.node.metadata.id;
        let Some((name, id)) = level.names.next() else {
            return self.levels.pop().map(|level| Ok(Step::Leave(level.node)));
        };
        let is_repeated = level.names.as_slice().first().is_some_and(|next| next.0 == name);
        self.path.push(b'/');
        self.path.extend_from_slice(&name);
        let node = if self.entered.contains(&id) {
            Err(in_two_places())
        } else if is_repeated {
            Err(fs::Structure::Directory.damaged_at(
                parent.0,
                fs::Defect::Malformed,
                "its directory has this name twice",
            ))
        } else {
            Node::examine(self.fs, parent, name, id)
        };
        Some(node.inside(&self.path).map(|node| self.visit(node)))
    }
}
