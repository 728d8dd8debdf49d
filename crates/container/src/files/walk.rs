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

/// As [`read_names`], but after an error it also holds the names in whatever is still sound.
pub(crate) fn salvage_names(
    fs: &dyn Filesystem,
    directory: NodeId,
    names: &mut Vec<(Vec<u8>, NodeId)>,
) -> fs::Result<()> {
    read_names(fs, directory, names).inspect_err(|_| {
        names.extend(fs.salvage_dir(directory));
        names.sort_unstable();
        names.dedup();
    })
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
        let (node, doubt) = Self::examine_leniently(fs, parent, name, id)?;
        doubt.map_or(Ok(node), Err)
    }

    /// Also gives a directory whose `..` cannot be read, with the reason.
    fn examine_leniently(
        fs: &dyn Filesystem,
        parent: NodeId,
        name: Vec<u8>,
        id: NodeId,
    ) -> fs::Result<(Self, Option<fs::Error>)> {
        if name.is_empty() || name.contains(&b'/') || name.contains(&0) {
            return Err(fs::Structure::Directory.damaged_at(
                parent.0,
                fs::Defect::Malformed,
                format!("\"{}\" is not a file name", escape(&name)),
            ));
        }
        let metadata = listed(fs, parent, &name, id)?;
        let doubt = match metadata.is_dir().then(|| fs.lookup(id, b"..")) {
            Some(_) if id == fs.root() => return Err(in_two_places()),
            Some(Ok(above)) if above.id != parent => return Err(in_two_places()),
            above => above.and_then(Result::err),
        };
        Ok((Self { parent, name, metadata }, doubt))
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
    salvages: bool,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(fs: &'a dyn Filesystem, top: Node, path: &[u8]) -> Self {
        let path = path.strip_suffix(b"/").unwrap_or(path).to_vec();
        Self {
            fs,
            top: Some(top),
            levels: Vec::new(),
            entered: HashSet::new(),
            path,
            salvages: false,
        }
    }

    /// Goes into damaged directories too, for what is left of them. That is fit only for reading.
    pub(crate) fn salvaging(self) -> Self {
        Self { salvages: true, ..self }
    }

    /// Starts again at another top. No directory below it is entered a second time.
    pub(crate) fn restart(&mut self, top: Node, path: &[u8]) {
        let (entered, salvages) = (std::mem::take(&mut self.entered), self.salvages);
        *self = Self { entered, salvages, ..Self::new(self.fs, top, path) };
    }

    /// Passes over the directory that has just been entered, with no step for leaving it.
    pub(crate) fn skip_directory(&mut self) {
        self.levels.pop();
    }

    /// The path of the latest step.
    pub(crate) fn path(&self) -> &[u8] {
        &self.path
    }

    fn visit(&mut self, node: Node, doubt: Option<fs::Error>) -> Step {
        if node.metadata.kind != FileKind::Directory {
            return Step::Leaf(node);
        }
        self.entered.insert(node.metadata.id);
        let mut names = Vec::new();
        let read = if self.salvages { salvage_names } else { read_names };
        let failure = read(self.fs, node.metadata.id, &mut names).err().or(doubt);
        let (names, path_length) = (names.into_iter(), self.path.len());
        self.levels.push(Level { node: node.clone(), names, failure, path_length });
        Step::Enter(node)
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Result<Step>> {
        if let Some(top) = self.top.take() {
            return Some(Ok(self.visit(top, None)));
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
        } else if self.salvages {
            Node::examine_leniently(self.fs, parent, name, id)
        } else {
            Node::examine(self.fs, parent, name, id).map(|node| (node, None))
        };
        Some(node.inside(&self.path).map(|(node, doubt)| self.visit(node, doubt)))
    }
}
