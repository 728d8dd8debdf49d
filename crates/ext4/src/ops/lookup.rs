//! Looking at names and nodes.

use super::check_name;
use crate::mapping::Backing;
use crate::ondisk::inode::{self, Inode};
use crate::store::state::State;
use crate::{Defect, Error, Metadata, NodeId, Result, Structure};

impl State {
    pub(crate) fn lookup(&mut self, dir: NodeId, name: &[u8]) -> Result<Metadata> {
        check_name(name)?;
        let directory = self.directory(dir)?;
        let number = self.resolve(&directory, name)?;
        let node = number.map(|number| self.named_node(&directory, number)).transpose()?;
        if matches!(name, b"." | b"..") && !node.as_ref().is_some_and(Inode::is_directory) {
            return Err(directory.bad_directory(Defect::Missing, "without . or .."));
        }
        Ok(node.ok_or(Error::NotFound)?.metadata())
    }

    pub(crate) fn link_target(&mut self, link: &Inode) -> Result<Vec<u8>> {
        let mut target = match self.run_at(link, 0)?.backing {
            _ if link.has(inode::INLINE_DATA) => self.inline_data(link)?,
            _ if !link.has_blocks() => link.map().to_vec(),
            Backing::Written(block) => self.cache.read(block)?.to_vec(),
            _ => Vec::new(),
        };
        target.truncate(link.size() as usize);
        if target.is_empty() || target.len() as u64 != link.size() || target.contains(&0) {
            let how = "is a symbolic link with a bad target";
            return Err(link.damaged(Structure::Inode, Defect::Malformed, how));
        }
        Ok(target)
    }
}
