//! Reading a whole filesystem to find what is damaged. It repairs nothing: `e2fsck` does that.

use std::ops::Range;

use foldhash::HashMap;

use crate::allocation::groups::Bitmap;
use crate::mapping::{Backing, END};
use crate::ondisk::bitmap;
use crate::ondisk::inode::{self, Inode};
use crate::store::disk::Disk;
use crate::store::range_set::RangeSet;
use crate::store::state::State;
use crate::{Defect, Error, FileKind, NodeId, Problem, Report, Result, Structure};

const MAX_SECTORS: usize = 1 << 20;
const BYTES_PER_READ: u64 = 1 << 20;

/// A node that the walk has reached, and how.
struct Reached {
    parent: u32,
    name: Box<[u8]>,
    names_found: u32,
}

struct Checker<'a> {
    state: &'a mut State,
    disk: &'a Disk,
    progress: &'a mut dyn FnMut(u64, u64),
    report: Report,
    reached: HashMap<u32, Reached>,
    /// The blocks that files hold.
    claimed: RangeSet,
    shared_attribute_blocks: RangeSet,
    bad_sectors: usize,
    buffer: Vec<u8>,
}

pub(crate) fn check(state: &mut State, disk: &Disk, progress: &mut dyn FnMut(u64, u64)) -> Report {
    let mut checker = Checker {
        state,
        disk,
        progress,
        report: Report::default(),
        reached: HashMap::default(),
        claimed: RangeSet::default(),
        shared_attribute_blocks: RangeSet::default(),
        bad_sectors: 0,
        buffer: vec![0; BYTES_PER_READ as usize],
    };
    if let Some(damage) = checker.state.damage_at_open.clone() {
        checker.record(None, Err(Error::Corrupt(damage)));
    }
    checker.walk();
    checker.check_unnamed();
    // Whatever a damaged directory hid would only be reported again, as lost.
    let complete = checker.report.problems.is_empty();
    if complete {
        checker.check_links();
    }
    for group in 0..checker.state.layout.groups() {
        let outcome = checker.check_group(group, complete);
        checker.record(None, outcome);
    }
    checker.report
}

impl Checker<'_> {
    fn walk(&mut self) {
        self.reached
            .insert(inode::ROOT, Reached { parent: inode::ROOT, name: [].into(), names_found: 0 });
        let mut pending = vec![inode::ROOT];
        while let Some(number) = pending.pop() {
            let outcome = self.state.node(NodeId(number.into())).and_then(|node| {
                let count = if node.is_directory() {
                    &mut self.report.directories
                } else {
                    &mut self.report.files
                };
                *count += 1;
                let contents = self.check_node(&node);
                if node.is_directory() {
                    self.check_directory(&node, &mut pending)?;
                }
                contents
            });
            self.record(Some(number), outcome);
        }
    }

    fn check_directory(&mut self, directory: &Inode, pending: &mut Vec<u32>) -> Result<()> {
        let mut cursor = 0;
        let mut verdict = Ok(());
        loop {
            let listed = self.state.list(directory, cursor)?;
            let Some(last) = listed.last() else { return verdict };
            cursor = last.position + 1;
            for entry in listed {
                let expected = match &entry.name[..] {
                    b"." => Some(directory.number),
                    b".." => Some(self.reached[&directory.number].parent),
                    // In a linear directory, looking each name up would take quadratic time.
                    name if directory.has(inode::INDEXED) => self.state.resolve(directory, name)?,
                    _ => Some(entry.inode),
                };
                if expected != Some(entry.inode) {
                    verdict = Err(
                        directory.bad_directory(Defect::Inconsistent, "with a misplaced entry")
                    );
                    continue;
                }
                let reached = self.reached.entry(entry.inode).or_insert_with(|| {
                    pending.push(entry.inode);
                    Reached { parent: directory.number, name: entry.name.into(), names_found: 0 }
                });
                reached.names_found = reached.names_found.saturating_add(1);
            }
        }
    }

    fn check_node(&mut self, node: &Inode) -> Result<()> {
        let before = self.claimed.total();
        self.claim_map_blocks(node)?;
        let mut unreadable = Vec::new();
        let mut next = 0;
        while next < END {
            let run = self.state.run_at(node, next)?;
            next = run.end();
            let Some(blocks) = run.blocks() else { continue };
            claim(&mut self.claimed, node, blocks.clone())?;
            if node.kind == FileKind::File && matches!(run.backing, Backing::Written(_)) {
                self.read_data(blocks, &mut unreadable);
            }
        }
        if !unreadable.is_empty() && !self.report.is_full() {
            let path = self.path(node.number);
            let mut problem = Problem::new(path, "some of its data cannot be read".into());
            problem.sectors = unreadable;
            self.report.add(problem);
        }
        let held = self.claimed.total() - before + u64::from(node.xattr_block() != 0);

        self.state.xattr_names(node)?;
        if let block @ 1.. = node.xattr_block() {
            if !self.shared_attribute_blocks.overlaps(&(block..block + 1)) {
                claim(&mut self.claimed, node, block..block + 1)?;
            }
            self.shared_attribute_blocks.insert(block..block + 1);
        }
        if node.kind == FileKind::Symlink {
            self.state.link_target(node)?;
        }
        let layout = &self.state.layout;
        if layout.blocks_per_cluster == 1 && held * (layout.block_size / 512) != node.sectors() {
            let how = "miscounts its blocks";
            return Err(node.damaged(Structure::Inode, Defect::Inconsistent, how));
        }
        Ok(())
    }

    fn claim_map_blocks(&mut self, node: &Inode) -> Result<()> {
        self.state
            .visit_map_blocks(node, &mut |block| claim(&mut self.claimed, node, block..block + 1))
    }

    fn read_data(&mut self, blocks: Range<u64>, unreadable: &mut Vec<u64>) {
        let layout = self.state.layout;
        let used = layout
            .blocks
            .saturating_sub(self.state.totals.free_blocks + self.state.system_blocks.total());
        let end = blocks.end * layout.block_size;
        let sector = self.disk.device().sector_size().max(512);
        for start in (blocks.start * layout.block_size..end).step_by(BYTES_PER_READ as usize) {
            let buffer = &mut self.buffer[..(end - start).min(BYTES_PER_READ) as usize];
            let stop = start + buffer.len() as u64;
            if self.disk.read(start, buffer).is_err() {
                for (offset, part) in (start..).step_by(sector).zip(buffer.chunks_mut(sector)) {
                    let listed = self.bad_sectors < MAX_SECTORS || unreadable.is_empty();
                    if listed && self.disk.read(offset, part).is_err() {
                        unreadable.push(offset - offset % sector as u64);
                        self.bad_sectors += 1;
                    }
                }
            }
            let (done, total) =
                (self.claimed.total() * layout.block_size - (end - stop), used * layout.block_size);
            (self.progress)(done.min(total), total);
        }
    }

    /// Orphans, and the filesystem's own files.
    fn check_unnamed(&mut self) {
        let mut unnamed: Vec<u32> = self.state.orphans.keys().copied().collect();
        let filed = self.state.filed_orphans().map(|file| {
            unnamed.extend(file.iter().flat_map(|file| &file.1).map(|orphan| orphan.number))
        });
        self.record(None, filed);
        unnamed.extend(self.state.superblock().hidden_inodes());
        for number in unnamed {
            if number == 0 || self.reached.contains_key(&number) {
                continue;
            }
            let outcome = match self.state.inode(number) {
                Err(Error::NotFound) => continue,
                Err(other) => Err(other),
                Ok(node) if number == inode::JOURNAL => self.claim_map_blocks(&node),
                Ok(node) if number == inode::RESIZE => {
                    let block = self.state.resize_index_block(&node);
                    block.and_then(|block| claim(&mut self.claimed, &node, block..block + 1))
                }
                Ok(node) => self.check_node(&node),
            };
            self.reached.insert(number, Reached { parent: 0, name: [].into(), names_found: 0 });
            self.record(None, outcome);
        }
    }

    fn check_links(&mut self) {
        let named = self.reached.iter().filter(|(_, reached)| reached.parent != 0);
        let mut counts: Vec<_> =
            named.map(|(&number, reached)| (number, reached.names_found)).collect();
        counts.sort_unstable();
        for (number, found) in counts {
            let outcome = self.state.inode(number).and_then(|node| match node.links() {
                1 if node.is_directory() => Ok(()),
                links if u32::from(links) == found => Ok(()),
                links => {
                    let how = format!("counts {links} names, but has {found}");
                    Err(node.damaged(Structure::Inode, Defect::Inconsistent, how))
                }
            });
            self.record(Some(number), outcome);
        }
    }

    /// Compares a group's bitmaps with what the walk found. Leaks show only if it was `complete`.
    fn check_group(&mut self, number: u32, complete: bool) -> Result<()> {
        let layout = self.state.layout;
        let group = self.state.group(number)?;
        let inodes = self.state.bitmap(&group, Bitmap::Inodes)?;
        let blocks = self.state.bitmap(&group, Bitmap::Blocks)?;
        let damaged = |bitmap, how: &str| {
            Err(group.damaged(bitmap, Defect::Inconsistent, format!("in group {number}, {how}")))
        };

        let per_group = u64::from(layout.inodes_per_group);
        let mut index = 0;
        while complete && index < per_group {
            index = bitmap::find(&inodes, index..per_group, true) + 1;
            let inode = number * layout.inodes_per_group + index as u32;
            if index <= per_group
                && inode >= layout.first_inode
                && !self.reached.contains_key(&inode)
            {
                let how = format!("inode {inode} is in use but has no name");
                return damaged(Structure::InodeBitmap, &how);
            }
        }
        if layout.blocks_per_cluster > 1 {
            return Ok(());
        }
        let own = layout.group_blocks(number);
        let mut expected = vec![0; blocks.len()];
        for set in [&self.claimed, &self.state.system_blocks] {
            let mut next = own.start;
            while let Some(run) = set.first_from(next).filter(|run| run.start.max(next) < own.end) {
                let bits = run.start.max(own.start) - own.start..run.end.min(own.end) - own.start;
                if !bitmap::is_all(&blocks, bits.clone(), true) {
                    let how = "blocks that are in use are marked free";
                    return damaged(Structure::BlockBitmap, how);
                }
                bitmap::fill(&mut expected, bits, true);
                next = run.end;
            }
        }
        let leaked =
            bitmap::count_clear(&expected, own.end - own.start) - u64::from(group.free_blocks);
        if complete && leaked > 0 && !self.state.has_bad_block_list() {
            let how = format!("{leaked} blocks are marked in use but belong to nothing");
            return damaged(Structure::BlockBitmap, &how);
        }
        Ok(())
    }

    fn record(&mut self, node: Option<u32>, outcome: Result<()>) {
        use sectorlock_block::Error::{Authentication, Io};
        let error = match outcome {
            _ if self.report.is_full() => return,
            Ok(()) => return,
            Err(Error::NotFound) => {
                Structure::Inode.damaged(Defect::Missing, "its inode is not in use")
            }
            Err(other) => other,
        };
        let sectors = match error {
            Error::Device(Authentication { offset } | Io { offset, .. }) => vec![offset],
            _ => Vec::new(),
        };
        let mut problem = Problem::from_error(node.and_then(|node| self.path(node)), error);
        problem.sectors = sectors;
        self.report.add(problem);
    }

    /// Each node was reached from one that came before it, so the way up always ends.
    fn path(&self, mut number: u32) -> Option<Vec<u8>> {
        let mut names = Vec::new();
        while number != inode::ROOT {
            let reached = self.reached.get(&number)?;
            names.push(&reached.name[..]);
            number = reached.parent;
        }
        names.reverse();
        Some([&b"/"[..], &names.join(&b'/')].concat())
    }
}

fn claim(claimed: &mut RangeSet, owner: &Inode, blocks: Range<u64>) -> Result<()> {
    if claimed.overlaps(&blocks) {
        let how = format!("shares a block in {blocks:?} with another file");
        return Err(owner.damaged(Structure::BlockMap, Defect::CrossLinked, how));
    }
    claimed.insert(blocks);
    Ok(())
}
