//! A host's tree that is to be copied in, and how much room it needs.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::attributes::Handle;
use super::import::{Import, Placement};
use super::walk::{HostStep, HostWalk, Item};
use super::{Directory, Identity, system};
use crate::create::Contents;
use crate::error::OnHost;
use crate::fs::{FileKind, OpenOptions, Timestamp};
use crate::{CopyOptions, CopyReport, CreateOptions, OnProgress, Payload, Result};

/// The largest block of any filesystem that we make.
const BLOCK: u64 = 4096;
/// An extent or a directory entry is charged this many times its size, for half-full blocks and
/// for the index above them.
const SLACK: u64 = 3;
const EXTENT: u64 = 12;
const EXTENTS_IN_INODE: u64 = 4;
/// The least that one extent of an unbroken file covers: a group of 1 KiB blocks.
const EXTENT_SPAN: u64 = 4 << 20;
/// A file with more names than this becomes several on ext4.
const MOST_LINKS: u64 = 65_000;

pub(crate) struct Source {
    directory: Directory,
    name: Vec<u8>,
    path: PathBuf,
    /// The container's own files, should they lie in the tree.
    pub(super) excluded: Vec<Identity>,
    pub(super) options: CopyOptions,
    /// No later time is recorded.
    pub(super) latest: Option<Timestamp>,
    contents: Contents,
}

impl Source {
    /// The folder that `options` fill a new container from, if they name one.
    pub(crate) fn measure(
        options: &CreateOptions,
        excluded: Vec<Identity>,
    ) -> Result<Option<Self>> {
        let Some(path) = &options.source else { return Ok(None) };
        let copying = CopyOptions { overwrite: true, owner: options.owner, ..CopyOptions::new() };
        let mut source = Self::new(Self::open_folder(path)?, b".", path, excluded, &copying)?;
        source.latest = options.source_date_epoch.map(|seconds| Timestamp::new(seconds, 0));
        Ok(Some(source))
    }

    pub(super) fn open_folder(path: &Path) -> Result<Directory> {
        let opened = system::open_anchor(rustix::fs::CWD, path.as_os_str().as_bytes(), true);
        opened.map(Arc::new).on_host("read", path)
    }

    /// Measures the tree at `name` in `directory`, which messages call `path`.
    pub(super) fn new(
        directory: Directory,
        name: &[u8],
        path: &Path,
        excluded: Vec<Identity>,
        options: &CopyOptions,
    ) -> Result<Self> {
        let (name, path, options) = (name.to_vec(), path.to_owned(), options.clone());
        let contents = Contents::default();
        let source = Self { directory, name, path, excluded, options, latest: None, contents };
        Ok(Self { contents: source.survey()?, ..source })
    }

    pub(crate) fn contents(&self) -> Contents {
        self.contents
    }

    pub(super) fn walk(&self) -> HostWalk {
        HostWalk::new(&self.directory, &self.name, &self.path)
    }

    /// Makes the root of a new filesystem a copy of the folder, durably.
    pub(crate) fn copy_into(
        &self,
        payload: &Payload,
        progress: OnProgress<'_>,
    ) -> Result<CopyReport> {
        let opening =
            self.latest.into_iter().fold(OpenOptions::new(), OpenOptions::with_fixed_time);
        let container = payload.mount(&opening)?;
        let fs = &**container.filesystem();
        let report = Import::new(fs, self, b"", progress).run(Placement::Become(fs.root()))?;
        container.close()?;
        Ok(report)
    }

    fn survey(&self) -> Result<Contents> {
        let (mut contents, mut linked, mut walk) =
            (Contents::default(), HashMap::new(), self.walk());
        // The FAT entries of each directory that the walk is in.
        let mut entries: Vec<u64> = Vec::new();
        while let Some(step) = walk.next()? {
            let (item, directory) = match &step {
                HostStep::Enter(_) => {
                    entries.push(0);
                    continue;
                }
                HostStep::Leaf(item, directory) | HostStep::Leave(item, directory) => {
                    (item, directory)
                }
            };
            contents.space += SLACK * (8 + item.name.len() as u64).next_multiple_of(4);
            if self.excluded.contains(&item.identity) {
                continue;
            }
            if matches!(step, HostStep::Leave(..)) {
                // The top is the last to be left.
                contents.root_entries = entries.pop().unwrap_or(0);
                contents.fat.add_directory(contents.root_entries);
            } else {
                contents.fat.add_file(item.metadata.size);
            }
            if let Some(count) = entries.last_mut() {
                *count += sectorlock_fat::entries_for(&String::from_utf8_lossy(&item.name));
            }
            if item.metadata.links > 1 && item.metadata.kind != FileKind::Directory {
                let names: &mut u64 = linked.entry(item.identity).or_default();
                *names += 1;
                if *names % MOST_LINKS != 1 {
                    continue;
                }
            }
            contents.nodes += 1;
            let handle = match step {
                HostStep::Leave(..) => Handle::Open(directory.as_fd()),
                _ => Handle::Named(directory.as_fd(), &item.name),
            };
            if system::list_xattrs(handle, &mut [0; 1]) != Ok(0) {
                contents.space += BLOCK;
            }
            match item.metadata.kind {
                FileKind::File => {
                    add_file(&mut contents, item, directory).on_host("read", walk.path())?
                }
                FileKind::Directory => contents.space += BLOCK,
                // A short target lives in the inode.
                FileKind::Symlink if item.metadata.size >= 60 => contents.space += BLOCK,
                _ => {}
            }
        }
        Ok(contents)
    }
}

fn add_file(contents: &mut Contents, item: &Item, directory: &Directory) -> std::io::Result<()> {
    let (size, mut extents) = (item.metadata.size, 0);
    let mut add = |start: u64, end: u64| {
        contents.bytes += end - start;
        contents.space += end.next_multiple_of(BLOCK) - start / BLOCK * BLOCK;
        extents += 2 + (end - start) / EXTENT_SPAN;
    };
    if item.may_have_holes() {
        let (file, mut offset) = (item.open(directory)?, 0);
        while let Some(run) = item.next_data(&file, offset).filter(|run| run.start < size) {
            offset = run.end.min(size);
            add(run.start, offset);
        }
    } else {
        add(0, size);
    }
    if extents > EXTENTS_IN_INODE {
        contents.space += (extents * EXTENT * SLACK).next_multiple_of(BLOCK);
    }
    Ok(())
}
