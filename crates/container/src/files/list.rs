//! Lists directories, which other threads may be changing.

use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;

use super::AsPath;
use super::path::{Last, resolve};
use super::walk::{in_two_places, read_names};
use crate::error::Inside;
use crate::fs::{self, FileKind, Metadata, NodeId};
use crate::text::split;
use crate::{Container, Result};

/// A name in a directory, with what it names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Any bytes, control characters too: [`escape`](crate::text::escape) it for a terminal.
    pub name: Vec<u8>,
    /// The node itself, even if it is a symbolic link.
    pub metadata: Metadata,
    /// Where it points, if it is a symbolic link.
    pub target: Option<Vec<u8>>,
}

/// A name, and what it names.
type Listed = (Vec<u8>, fs::Result<Entry>);

/// The entries that [`Container::read_dir`] found. Damage to one is an error in its place.
#[derive(Debug)]
pub struct ReadDir(std::vec::IntoIter<Result<DirEntry>>);

impl Iterator for ReadDir {
    type Item = Result<DirEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

/// An [`Entry`] with its path, and the methods of [`std::fs::DirEntry`].
#[derive(Clone, Debug)]
pub struct DirEntry {
    path: Vec<u8>,
    entry: Entry,
}

#[expect(clippy::missing_errors_doc, reason = "they give a `Result` only to match `std`")]
impl DirEntry {
    /// The directory's path as it was given, joined with the name.
    pub fn path(&self) -> PathBuf {
        os_string(&self.path).into()
    }

    /// The name alone.
    pub fn file_name(&self) -> OsString {
        os_string(&self.entry.name)
    }

    /// The node itself when it was listed, even if it is a symbolic link. It never fails.
    pub fn metadata(&self) -> Result<Metadata> {
        Ok(self.entry.metadata.clone())
    }

    /// What the node is. It never fails.
    pub fn file_type(&self) -> Result<FileKind> {
        Ok(self.entry.metadata.kind)
    }
}

fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec());
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}

fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    let has_separator = directory.is_empty() || directory.ends_with(b"/");
    [directory, if has_separator { b"" } else { b"/" }, name].concat()
}

impl Container {
    /// What `path` names, which may be a symbolic link.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if it names nothing or meets damage.
    pub fn entry(&self, path: impl AsPath) -> Result<Entry> {
        let path = path.path_bytes();
        let name = split(path).map_or(&b"."[..], |(_, name)| name);
        let metadata = resolve(&**self.filesystem(), path, Last::Keep);
        metadata.and_then(|metadata| self.describe(name, metadata)).inside(path)
    }

    /// A directory's entries, as [`std::fs::read_dir`] gives them, but in byte order. A name that
    /// is made or removed during the call may be left out.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if it is no directory or meets damage.
    pub fn read_dir(&self, path: impl AsPath) -> Result<ReadDir> {
        let path = path.path_bytes();
        let with_path = |(name, entry): Listed| {
            let path = join(path, &name);
            entry.inside(&path).map(|entry| DirEntry { path, entry })
        };
        let entries = self.entries(self.metadata(path)?.id).inside(path)?;
        Ok(ReadDir(entries.map(with_path).collect::<Vec<_>>().into_iter()))
    }

    /// A directory's entries in byte order, without `.` and `..`. Anything else lists itself.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if it names nothing or meets damage.
    pub fn list(&self, path: impl AsPath) -> Result<Vec<Entry>> {
        let path = path.path_bytes();
        match self.metadata(path) {
            Ok(found) if found.is_dir() => {
                self.read_dir(path)?.map(|listed| Ok(listed?.entry)).collect()
            }
            _ => Ok(vec![self.entry(path)?]),
        }
    }

    /// As [`list`](Self::list), with everything below too. Each directory comes just before its
    /// contents, whose names are paths from `path`. No symbolic link below `path` is followed.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if it names nothing or meets damage.
    pub fn list_all(&self, path: impl AsPath) -> Result<Vec<Entry>> {
        let mut all = Vec::new();
        self.visit_all(path, |name, entry| {
            all.push(Entry { name: name.to_vec(), ..entry });
            ControlFlow::<()>::Continue(())
        })
        .map(|_| all)
    }

    /// Shows `visit` each entry of [`list_all`](Self::list_all) with its path from `path`, until it
    /// breaks off. Only the directories on the way down are held in memory.
    ///
    /// # Errors
    /// As `list_all`.
    pub fn visit_all<B>(
        &self,
        path: impl AsPath,
        mut visit: impl FnMut(&[u8], Entry) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
        let path = path.path_bytes();
        let top = match self.metadata(path) {
            Ok(found) if found.is_dir() => found,
            _ => return self.entry(path).map(|entry| visit(&entry.name.clone(), entry)),
        };
        let mut entered = HashSet::from([(top.id, top.generation)]);
        let below = self.entries(top.id).inside(path)?;
        let mut path = join(path, b"");
        let prefix = path.len();
        let mut levels = vec![(below, prefix)];
        while let Some((level, length)) = levels.last_mut() {
            let Some((name, entry)) = level.next() else {
                levels.pop();
                continue;
            };
            path.truncate(*length);
            path.extend(name);
            let entry = entry.inside(&path)?;
            let Metadata { id, generation, kind, .. } = entry.metadata;
            if kind.is_dir() {
                if !entered.insert((id, generation)) {
                    return Err(in_two_places()).inside(&path);
                }
                match self.entries(id) {
                    // Another thread has removed it, and its number may be a file's by now.
                    Err(fs::Error::NotFound | fs::Error::NotDirectory) => continue,
                    below => levels.push((below.inside(&path)?, path.len() + 1)),
                }
            }
            if let stop @ ControlFlow::Break(_) = visit(&path[prefix..], entry) {
                return Ok(stop);
            }
            path.push(b'/');
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Describes each entry by its number, which is quicker than by name. A number can pass to
    /// another file meanwhile, so the names are read again, and any that changed is looked up.
    fn entries(&self, directory: NodeId) -> fs::Result<std::vec::IntoIter<Listed>> {
        let (fs, mut names, mut later) = (&**self.filesystem(), Vec::new(), Vec::new());
        read_names(fs, directory, &mut names)?;
        let by_number = |(name, id): &(Vec<u8>, NodeId)| self.describe(name, fs.metadata(*id)?);
        let described: Vec<_> = names.iter().map(by_number).collect();
        read_names(fs, directory, &mut later)?;

        let entries = names.iter().zip(described).filter_map(|(named, described)| {
            let entry = match described {
                Err(fs::Error::NotFound) => self.look_up(directory, &named.0),
                _ if later.binary_search(named).is_err() => self.look_up(directory, &named.0),
                unchanged => unchanged,
            };
            match entry {
                Err(fs::Error::NotFound) => None,
                entry => Some((named.0.clone(), entry)),
            }
        });
        Ok(entries.collect::<Vec<_>>().into_iter())
    }

    fn look_up(&self, directory: NodeId, name: &[u8]) -> fs::Result<Entry> {
        self.describe(name, self.filesystem().lookup(directory, name)?)
    }

    fn describe(&self, name: &[u8], metadata: Metadata) -> fs::Result<Entry> {
        let target = match metadata.is_symlink().then(|| self.filesystem().read_link(metadata.id)) {
            // The link has been removed, and its number has passed to something else.
            Some(Err(fs::Error::InvalidArgument(_))) => return Err(fs::Error::NotFound),
            target => target.transpose()?,
        };
        Ok(Entry { name: name.to_vec(), metadata, target })
    }
}
