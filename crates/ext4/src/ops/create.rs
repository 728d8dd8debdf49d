//! Making nodes.

use super::{check_appendable, check_name};
use crate::mapping::{Backing, Run};
use crate::ondisk::inode::{Inode, MAP_SIZE, Time};
use crate::store::cache::Role;
use crate::store::state::State;
use crate::{Error, Ext4, FileKind, Metadata, NewNode, NodeId, Result};

const SETGID: u16 = 0o2000;

impl Ext4 {
    /// Makes a node with one name.
    ///
    /// # Errors
    /// [`Error::Exists`], [`Error::NotDirectory`], [`Error::NameTooLong`], [`Error::TooManyLinks`],
    /// [`Error::NoInodes`] or [`Error::DirectoryFull`].
    pub fn create(&self, dir: NodeId, name: &[u8], node: &NewNode<'_>) -> Result<Metadata> {
        check_name(name)?;
        self.transact(|state| {
            let mut directory = state.directory_without(dir, name)?;
            let mut inode = state.make_node(&directory, node)?;
            inode.set_links(if inode.is_directory() { 2 } else { 1 });
            state.store(&inode)?;
            state.add_name(&mut directory, name, &inode)?;
            Ok(inode.metadata())
        })
    }
}

impl State {
    /// Makes an orphan that inherits from `dir`.
    pub(crate) fn create_unlinked(&mut self, dir: NodeId, node: &NewNode<'_>) -> Result<Metadata> {
        if node.kind == FileKind::Directory {
            return Err(Error::IsDirectory);
        }
        let directory = self.directory(dir)?;
        check_appendable(&directory)?;
        let mut inode = self.make_node(&directory, node)?;
        self.add_orphan(&mut inode);
        self.store(&inode)?;
        Ok(inode.metadata())
    }

    /// A node with no names, for the caller to store.
    fn make_node(&mut self, directory: &Inode, node: &NewNode<'_>) -> Result<Inode> {
        let mut inode = self.allocate_inode(node.kind)?;
        self.stamp_new(&mut inode);
        inode.inherit_flags(directory);
        let setgid = directory.mode() & SETGID;
        inode.set_uid(node.uid);
        inode.set_gid(if setgid != 0 { directory.gid() } else { node.gid });
        inode.set_mode(node.mode | if inode.is_directory() { setgid } else { 0 });
        match node.kind {
            FileKind::File => self.start_map(&mut inode),
            FileKind::Directory => self.start_directory(&mut inode, directory.number)?,
            FileKind::Symlink => return self.write_target(&mut inode, node.target).map(|()| inode),
            FileKind::CharDevice | FileKind::BlockDevice => {
                if node.device.major >= 1 << 12 || node.device.minor >= 1 << 20 {
                    return Err(Error::InvalidArgument("the device number is too large"));
                }
                inode.set_device(node.device);
            }
            _ => {}
        }
        self.inherit_acl(directory, &mut inode, node.umask)?;
        Ok(inode)
    }

    pub(crate) fn stamp_new(&self, inode: &mut Inode) {
        let now = self.now();
        for which in [Time::Accessed, Time::Modified, Time::Changed, Time::Created] {
            inode.set_time(which, now);
        }
    }

    fn write_target(&mut self, link: &mut Inode, target: &[u8]) -> Result<()> {
        if target.is_empty() || target.contains(&0) {
            return Err(Error::InvalidArgument("a link's target is not empty, and has no NUL"));
        }
        if target.len() as u64 >= self.layout.block_size.min(4096) {
            return Err(Error::NameTooLong);
        }
        link.set_size(target.len() as u64);
        let place = if target.len() < MAP_SIZE {
            &mut link.map_mut()[..]
        } else {
            self.start_map(link);
            let blocks = self.fill_hole(link, Run::new(0..1, Backing::Hole), Backing::Written)?;
            self.cache.replace(blocks.start, Role::Plain)
        };
        place[..target.len()].copy_from_slice(target);
        Ok(())
    }
}
