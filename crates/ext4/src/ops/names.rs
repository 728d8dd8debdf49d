//! Giving nodes names and taking them away, with the counts of links that follow.

use super::{check_appendable, check_changeable, check_name};
use crate::directory::Found;
use crate::ondisk::features::RoCompat;
use crate::ondisk::inode::{self, Inode, Time};
use crate::store::state::State;
use crate::{Defect, Error, Ext4, Metadata, NodeId, Result};

const MAX_LINKS: u16 = 65_000;

/// The count of a directory with more subdirectories than a count can hold.
const UNCOUNTED: u16 = 1;

impl Ext4 {
    pub(crate) fn remove(&self, dir: NodeId, name: &[u8], expect_directory: bool) -> Result<()> {
        let orphan = self.transact(|state| {
            let mut directory = state.directory(dir)?;
            let (found, inode) = state.removable(&directory, name)?.ok_or(Error::NotFound)?;
            state.check_replaceable(&inode, expect_directory)?;
            state.remove_entry(&directory, &found)?;
            state.count_subdirectories(&mut directory, -i16::from(expect_directory))?;
            directory.set_modified(state.now());
            state.store(&directory)?;
            state.drop_link(inode.number)
        })?;
        orphan.map_or(Ok(()), |id| self.reap(id))
    }
}

impl State {
    pub(crate) fn link(
        &mut self,
        id: NodeId,
        dir: NodeId,
        name: &[u8],
        is_pinned: bool,
    ) -> Result<Metadata> {
        check_name(name)?;
        let mut directory = self.directory_without(dir, name)?;
        let mut inode = self.node(id)?;
        check_changeable(&inode)?;
        match inode.links() {
            _ if inode.is_directory() => {
                return Err(Error::NotPermitted("a directory has only one name"));
            }
            MAX_LINKS.. => return Err(Error::TooManyLinks),
            0 if !is_pinned => return Err(Error::NotFound),
            0 => self.remove_orphan(&mut inode)?,
            _ => {}
        }
        inode.set_links(inode.links() + 1);
        inode.set_time(Time::Changed, self.now());
        self.store(&inode)?;
        self.add_name(&mut directory, name, &inode)?;
        Ok(inode.metadata())
    }

    /// A directory that can take `name`.
    pub(super) fn directory_without(&mut self, dir: NodeId, name: &[u8]) -> Result<Inode> {
        let directory = self.directory(dir)?;
        if self.find_entry(&directory, name)?.is_some() {
            return Err(Error::Exists);
        }
        check_appendable(&directory)?;
        Ok(directory)
    }

    /// Adds an entry, and stores the directory.
    pub(crate) fn add_name(
        &mut self,
        directory: &mut Inode,
        name: &[u8],
        node: &Inode,
    ) -> Result<()> {
        self.add_entry(directory, name, node)?;
        self.count_subdirectories(directory, node.is_directory().into())?;
        directory.set_modified(self.now());
        self.store(directory)
    }

    /// Finds a name that may be removed or moved, and its node.
    pub(super) fn removable(
        &mut self,
        directory: &Inode,
        name: &[u8],
    ) -> Result<Option<(Found, Inode)>> {
        check_name(name)?;
        if matches!(name, b"." | b"..") {
            return Err(Error::InvalidArgument(". and .. cannot be removed or renamed"));
        }
        let Some(found) = self.find_entry(directory, name)? else { return Ok(None) };
        if [directory.number, inode::ROOT].contains(&found.inode) {
            return Err(directory.bad_directory(Defect::Loop, "that holds itself or the root"));
        }
        let node = self.named_node(directory, found.inode)?;
        check_changeable(directory)?;
        check_changeable(&node)?;
        Ok(Some((found, node)))
    }

    /// Checks that `node` may lose its name to a directory, or to something else.
    pub(super) fn check_replaceable(&mut self, node: &Inode, by_directory: bool) -> Result<()> {
        match (node.is_directory(), by_directory) {
            (true, false) => Err(Error::IsDirectory),
            (false, true) => Err(Error::NotDirectory),
            (true, true) if !self.is_empty_directory(node)? => Err(Error::NotEmpty),
            _ => Ok(()),
        }
    }

    /// Counts the `..` of subdirectories that have come or gone.
    pub(super) fn count_subdirectories(&self, directory: &mut Inode, change: i16) -> Result<()> {
        let links = directory.links().saturating_add_signed(change).max(2);
        let may_stop_counting = directory.has(inode::INDEXED)
            && self.layout.features.ro_compat.contains(RoCompat::DIR_NLINK);
        match links {
            _ if change == 0 || directory.links() == UNCOUNTED => {}
            ..=MAX_LINKS => directory.set_links(links),
            _ if may_stop_counting => directory.set_links(UNCOUNTED),
            _ => return Err(Error::TooManyLinks),
        }
        Ok(())
    }

    /// Counts a name that a node has lost. Gives the node if that made it an orphan.
    pub(super) fn drop_link(&mut self, number: u32) -> Result<Option<NodeId>> {
        self.update(number, |state, node| {
            node.set_links(if node.is_directory() { 0 } else { node.links().saturating_sub(1) });
            node.set_time(Time::Changed, state.now());
            if node.links() == 0 {
                state.add_orphan(node);
            }
            Ok((node.links() == 0).then_some(NodeId(number.into())))
        })
    }
}
