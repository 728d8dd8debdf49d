//! A host's tree that is to be copied in, and how much room it needs.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::import::{Import, Placement};
use crate::error::OnHost;
use crate::fs::{FileKind, Metadata, Needs, OpenOptions, Timestamp};
use crate::host::attributes::Handle;
use crate::host::walk::{HostStep, HostWalk, Item};
use crate::host::{Directory, Identity, open_folder, system};
use crate::{CopyOptions, CopyReport, OnProgress, Payload, Result};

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
    needs: Needs,
}

impl Source {
    /// Measures a folder that is to become the root of a new filesystem.
    pub(crate) fn folder(
        path: &Path,
        excluded: Vec<Identity>,
        owner: Option<(u32, u32)>,
        latest: Option<Timestamp>,
    ) -> Result<Self> {
        let copying = CopyOptions { overwrite: true, owner, ..CopyOptions::new() };
        Ok(Self { latest, ..Self::new(open_folder(path)?, b".", path, excluded, &copying)? })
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
        let needs = Needs::default();
        let source = Self { directory, name, path, excluded, options, latest: None, needs };
        Ok(Self { needs: source.survey()?, ..source })
    }

    pub(crate) fn needs(&self) -> Needs {
        self.needs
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
        let report = Import::new(fs, self, b"", progress)?.run(Placement::Become(fs.root()))?;
        container.finish()?;
        Ok(report)
    }

    fn survey(&self) -> Result<Needs> {
        let (mut needs, mut linked, mut walk) = (Needs::default(), HashMap::new(), self.walk());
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
            add_name(&mut needs, &item.name);
            if self.excluded.contains(&item.identity) {
                continue;
            }
            if matches!(step, HostStep::Leave(..)) {
                // The top is the last to be left.
                needs.root_entries = entries.pop().unwrap_or(0);
                needs.fat.add_directory(needs.root_entries);
            } else {
                needs.fat.add_file(item.metadata.size);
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
            needs.nodes += 1;
            let handle = match step {
                HostStep::Leave(..) => Handle::Open(directory.as_fd()),
                _ => Handle::Named(directory.as_fd(), &item.name),
            };
            let has_xattrs = system::list_xattrs(handle, &mut [0; 1]) != Ok(0);
            needs.space += blocks_for(&item.metadata, has_xattrs);
            if item.metadata.is_file() {
                add_file(&mut needs, item, directory).on_host("read", walk.path())?;
            }
        }
        Ok(needs)
    }
}

pub(super) fn add_name(needs: &mut Needs, name: &[u8]) {
    needs.space += SLACK * (8 + name.len() as u64).next_multiple_of(4);
}

/// The bytes in the blocks that a node takes, other than a file's data and map.
pub(super) fn blocks_for(node: &Metadata, has_xattrs: bool) -> u64 {
    // A short target lives in the inode.
    let has_block = node.is_dir() || node.is_symlink() && node.size >= 60;
    BLOCK * (u64::from(has_block) + u64::from(has_xattrs))
}

/// Counts a run of a file's data, and gives the most extents that it can take.
pub(super) fn add_run(needs: &mut Needs, start: u64, end: u64) -> u64 {
    needs.bytes += end - start;
    needs.space += end.next_multiple_of(BLOCK) - start / BLOCK * BLOCK;
    2 + (end - start) / EXTENT_SPAN
}

pub(super) fn add_extents(needs: &mut Needs, extents: u64) {
    if extents > EXTENTS_IN_INODE {
        needs.space += (extents * EXTENT * SLACK).next_multiple_of(BLOCK);
    }
}

fn add_file(needs: &mut Needs, item: &Item, directory: &Directory) -> std::io::Result<()> {
    let (size, mut extents) = (item.metadata.size, 0);
    if item.may_have_holes() {
        let (file, mut offset) = (item.open(directory)?, 0);
        while let Some(run) = item.next_data(&file, offset).filter(|run| run.start < size) {
            offset = run.end.min(size);
            extents += add_run(needs, run.start, offset);
        }
    } else {
        extents = add_run(needs, 0, size);
    }
    add_extents(needs, extents);
    Ok(())
}
