//! Visits a host's tree in byte order, without recursion and without following links.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, Mode, OFlags};
use rustix::io::Errno;

use super::attributes::describe;
use super::descent::Descent;
use super::{Directory, Identity, system};
use crate::Result;
use crate::error::OnHost;
use crate::fs::{FileKind, Metadata};

#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) name: Vec<u8>,
    pub(crate) identity: Identity,
    pub(crate) metadata: Metadata,
}

pub(crate) enum HostStep {
    /// A directory, before its entries.
    Enter(Item),
    /// Anything else, and the directory that holds it.
    Leaf(Item, Directory),
    /// A directory after its entries, still open.
    Leave(Item, Directory),
}

pub(crate) struct HostWalk {
    descent: Descent,
    top: Option<Vec<u8>>,
    /// The directories that the walk is in, and the names left in each, last first.
    levels: Vec<(Item, Vec<Vec<u8>>)>,
    path: PathBuf,
    /// Whether `path` ends in a name that the next step is not below.
    finished: bool,
}

impl HostWalk {
    /// Starts at `name` in `directory`, which messages call `path`.
    pub(crate) fn new(directory: &Directory, name: &[u8], path: &Path) -> Self {
        let (descent, top) = (Descent::new(directory.clone()), Some(name.to_vec()));
        Self { descent, top, levels: Vec::new(), path: path.into(), finished: false }
    }

    /// The path of the latest step.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn next(&mut self) -> Result<Option<HostStep>> {
        self.step().on_host("read", &self.path)
    }

    fn step(&mut self) -> io::Result<Option<HostStep>> {
        if let Some(top) = self.top.take() {
            return self.visit(top).map(Some);
        }
        if self.finished {
            self.path.pop();
        }
        self.finished = true;
        if let Some(name) = self.levels.last_mut().and_then(|(_, names)| names.pop()) {
            self.path.push(OsStr::from_bytes(&name));
            return self.visit(name).map(Some);
        }
        let Some((item, _)) = self.levels.pop() else { return Ok(None) };
        Ok(Some(HostStep::Leave(item, self.descent.leave()?)))
    }

    fn visit(&mut self, name: Vec<u8>) -> io::Result<HostStep> {
        let stat = fs::statat(self.descent.current(), &name[..], AtFlags::SYMLINK_NOFOLLOW)?;
        let item = Item { name, identity: Identity::of(&stat), metadata: describe(&stat)? };
        if item.metadata.kind != FileKind::Directory {
            return Ok(HostStep::Leaf(item, self.descent.current().clone()));
        }
        self.descent.enter(&item.name)?;
        let mut names = Vec::new();
        for entry in Dir::new(self.descent.current().try_clone()?)? {
            names.push(entry?.file_name().to_bytes().to_vec());
        }
        names.retain(|name| name != b"." && name != b"..");
        names.sort_unstable_by(|a, b| b.cmp(a));
        self.levels.push((item.clone(), names));
        self.finished = false;
        Ok(HostStep::Enter(item))
    }
}

impl Item {
    /// Opens a regular file. If a link or a pipe has taken its place, that fails or reads nothing.
    pub(crate) fn open(&self, directory: &Directory) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(fs::openat(directory, &self.name[..], flags, Mode::empty())?.into())
    }

    pub(crate) fn may_have_holes(&self) -> bool {
        self.metadata.allocated < self.metadata.size
    }

    /// The first run of data at or after `offset`. Where the host cannot tell, all the rest is one.
    pub(crate) fn next_data(&self, file: &File, offset: u64) -> Option<Range<u64>> {
        match self.may_have_holes().then(|| system::next_data(file, offset)) {
            Some(Ok(run)) if !run.is_empty() => Some(run),
            Some(Err(Errno::NXIO)) => None,
            _ => Some(offset..u64::MAX),
        }
    }
}
