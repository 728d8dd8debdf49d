//! Everything that a user can see under a directory, apart from times.

use std::collections::BTreeMap;
use std::sync::Arc;

use sectorlock_ext4::{Ext4, FileKind, Filesystem, Metadata, NodeId, Result};

/// Each node by its path.
pub type Tree = BTreeMap<Vec<u8>, Entry>;

/// One node, as any of its names shows it.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its number and generation, which no other node ever has.
    pub identity: (NodeId, u32),
    /// What it is.
    pub kind: FileKind,
    /// Its mode and owner.
    pub access: (u16, u32),
    /// Its count of links.
    pub links: u32,
    /// Its extended attributes.
    pub xattrs: BTreeMap<Vec<u8>, Vec<u8>>,
    /// A file's data or a link's target.
    pub contents: Arc<Vec<u8>>,
}

impl Entry {
    pub(crate) fn new(metadata: &Metadata, contents: Vec<u8>) -> Self {
        Self {
            identity: (metadata.id, metadata.generation),
            kind: metadata.kind,
            access: (metadata.mode, metadata.uid),
            links: metadata.links,
            xattrs: BTreeMap::new(),
            contents: Arc::new(contents),
        }
    }

    pub(crate) fn read(filesystem: &Ext4, id: NodeId) -> Result<Self> {
        let metadata = filesystem.metadata(id)?;
        let contents = match metadata.kind {
            FileKind::Symlink => filesystem.read_link(id)?,
            FileKind::File => {
                let mut data = vec![0xAA; metadata.size as usize + 1];
                let count = filesystem.read(id, 0, &mut data)?;
                data.truncate(count);
                data
            }
            _ => Vec::new(),
        };
        let mut entry = Self::new(&metadata, contents);
        for name in filesystem.xattr_names(id)? {
            entry.xattrs.insert(name.clone(), filesystem.xattr(id, &name)?);
        }
        Ok(entry)
    }

    /// Whether the two agree in all but their contents.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        (self.identity, self.kind, self.access, self.links, &self.xattrs)
            == (other.identity, other.kind, other.access, other.links, &other.xattrs)
    }
}

impl std::fmt::Debug for Entry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { identity, kind, access, links, xattrs, contents } = self;
        let (size, hash) = (contents.len(), &sectorlock_testkit::sha256_hex(contents)[..8]);
        let xattrs: Vec<_> = xattrs.values().map(Vec::len).collect();
        write!(
            formatter,
            "{identity:?} {kind:?} {access:?} {links} links {xattrs:?} {size} B {hash}"
        )
    }
}

/// Reads all that is under `top`, which has the empty path.
pub fn read_tree(filesystem: &Ext4, top: NodeId) -> Result<Tree> {
    let mut tree = Tree::new();
    let mut pending = vec![(Vec::new(), top)];
    while let Some((path, id)) = pending.pop() {
        let entry = Entry::read(filesystem, id)?;
        if entry.kind == FileKind::Directory {
            filesystem.read_dir(id, 0, &mut |child| {
                if !matches!(child.name, b"." | b"..") {
                    pending.push(([&path, &b"/"[..], child.name].concat(), child.id));
                }
                true
            })?;
        }
        assert!(tree.insert(path, entry).is_none(), "a name was listed twice");
    }
    Ok(tree)
}
