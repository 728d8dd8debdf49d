use super::path::{Last, resolve};
use super::walk::{Node, Step, Walk};
use crate::error::Inside;
use crate::fs::{self, FileKind};
use crate::text::split;
use crate::{AsPath, Container, Result};

impl Container {
    /// Removes a file, a symbolic link or an empty directory.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if it is missing, is the root, has entries or meets damage.
    pub fn remove(&self, path: impl AsPath) -> Result<()> {
        let path = path.path_bytes();
        self.changeable()?;
        self.removable(path).and_then(|node| self.remove_node(&node)).inside(path)
    }

    /// Removes anything, with all that is below it. Symbolic links are removed, not followed.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if it is missing, is the root or meets damage.
    pub fn remove_all(&self, path: impl AsPath) -> Result<()> {
        let path = path.path_bytes();
        let mut walk = Walk::new(self.changeable()?, self.removable(path).inside(path)?, path);
        while let Some(step) = walk.next() {
            if let Step::Leaf(node) | Step::Leave(node) = step? {
                self.remove_node(&node).inside(walk.path())?;
            }
        }
        Ok(())
    }

    fn removable(&self, path: &[u8]) -> fs::Result<Node> {
        let fs = &**self.filesystem();
        let (parent, name) = split(path)
            .ok_or(fs::Error::InvalidArgument("\"/\", \".\" and \"..\" cannot be removed"))?;
        let parent = resolve(fs, parent, Last::Follow)?.id;
        let node = Node::examine(fs, parent, name.to_vec(), fs.lookup(parent, name)?.id)?;
        if node.metadata.kind != FileKind::Directory && path.ends_with(b"/") {
            return Err(fs::Error::NotDirectory);
        }
        Ok(node)
    }

    fn remove_node(&self, node: &Node) -> fs::Result<()> {
        match node.metadata.kind {
            FileKind::Directory => self.filesystem().remove_dir(node.parent, &node.name),
            _ => self.filesystem().unlink(node.parent, &node.name),
        }
    }
}
