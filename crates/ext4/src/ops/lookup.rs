//! Looking at names and nodes.

use super::check_name;
use crate::mapping::Backing;
use crate::ondisk::inode::{self, Inode};
use crate::store::state::State;
use crate::{Defect, DirEntry, Error, Ext4, FileKind, Metadata, NodeId, Result, Structure};

impl Ext4 {
    /// Finds `name` in a directory. `.` and `..` are names too.
    ///
    /// # Errors
    /// [`Error::NotFound`], [`Error::NotDirectory`] or [`Error::NameTooLong`].
    pub fn lookup(&self, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        check_name(name)?;
        self.inspect(|state| {
            let directory = state.directory(dir)?;
            let number = state.resolve(&directory, name)?;
            let node = number.map(|number| state.named_node(&directory, number)).transpose()?;
            if matches!(name, b"." | b"..") && !node.as_ref().is_some_and(Inode::is_directory) {
                return Err(directory.bad_directory(Defect::Missing, "without . or .."));
            }
            Ok(node.ok_or(Error::NotFound)?.metadata())
        })
    }

    /// Describes a node.
    ///
    /// # Errors
    /// [`Error::NotFound`].
    pub fn metadata(&self, id: NodeId) -> Result<Metadata> {
        self.inspect(|state| Ok(state.node(id)?.metadata()))
    }

    /// Where a symbolic link points.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for anything else.
    pub fn read_link(&self, id: NodeId) -> Result<Vec<u8>> {
        self.inspect(|state| match state.node(id)? {
            link if link.kind == FileKind::Symlink => state.link_target(&link),
            _ => Err(Error::InvalidArgument("not a symbolic link")),
        })
    }

    /// Shows `visit` the entries of a directory, `.` and `..` included, until it returns `false`.
    ///
    /// `cursor` is 0, or an entry's [`next`](DirEntry::next). However the directory changes
    /// between calls, a name that stays in it is shown exactly once. No lock is held in `visit`.
    ///
    /// # Errors
    /// [`Error::NotDirectory`].
    pub fn read_dir(
        &self,
        dir: NodeId,
        mut cursor: u64,
        visit: &mut dyn FnMut(DirEntry<'_>) -> bool,
    ) -> Result<()> {
        loop {
            let listed = self.inspect(|state| {
                let directory = state.directory(dir)?;
                state.list(&directory, cursor)
            })?;
            if listed.is_empty() {
                return Ok(());
            }
            for entry in listed {
                let id = NodeId(entry.inode.into());
                // A damaged node is listed all the same, so that the error comes with its name.
                let kind = entry.kind.or_else(|| self.metadata(id).ok().map(|node| node.kind));
                cursor = entry.position + 1;
                if !visit(DirEntry::new(&entry.name, id, kind.unwrap_or(FileKind::File), cursor)) {
                    return Ok(());
                }
            }
        }
    }
}

impl State {
    pub(crate) fn link_target(&mut self, link: &Inode) -> Result<Vec<u8>> {
        let mut target = match self.run_at(link, 0)?.backing {
            _ if link.has(inode::INLINE_DATA) => self.inline_data(link)?,
            _ if !link.has_blocks() => link.map().to_vec(),
            Backing::Written(block) => self.cache.read(block)?.to_vec(),
            _ => Vec::new(),
        };
        target.truncate(link.size() as usize);
        if target.is_empty() || target.len() as u64 != link.size() || target.contains(&0) {
            return Err(link.damaged(
                Structure::Inode,
                Defect::Malformed,
                "is a symbolic link with a bad target",
            ));
        }
        Ok(target)
    }
}
