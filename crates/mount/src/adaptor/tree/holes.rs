//! Holes, which a mapping may have filled without our knowing.
//!
//! A sparse copy skips what `SEEK_DATA` calls a hole, and `tar` skips a whole file whose
//! `st_blocks` is 0. So before either answer, the kernel must hand over its pages of the holes.
//! The only way to ask for that is to have it drop them. A page that is dropped during a `write`
//! could be read back stale, so beside another writer we count whatever is in doubt as data.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use fuser::{Errno, FileAttr, INodeNo};
use parking_lot::Mutex;
use sectorlock_container::fs::Metadata;

use super::super::reply::Outcome;
use super::Tree;

const SEEK_DATA: i32 = 3;
const SEEK_HOLE: i32 = 4;

/// No page is smaller.
const PAGE: usize = 4096;

/// A mapping can fill a hole only after the kernel has read it. For each file, this has a range
/// around the pages that were read as zeros, and a count of those reads.
#[derive(Default)]
pub(super) struct ZeroReads(Mutex<HashMap<INodeNo, (Range<u64>, u64)>>);

impl ZeroReads {
    /// Says whether it is the file's first.
    fn add(&self, node: INodeNo, read: Range<u64>) -> bool {
        let mut files = self.0.lock();
        let (range, count) = files.entry(node).or_insert((read.clone(), 0));
        *range = range.start.min(read.start)..range.end.max(read.end);
        *count += 1;
        *count == 1
    }

    fn get(&self, node: INodeNo) -> Option<(Range<u64>, u64)> {
        self.0.lock().get(&node).cloned()
    }

    fn remove_if_still(&self, node: INodeNo, count: u64) {
        let mut files = self.0.lock();
        if files.get(&node).is_some_and(|(_, now)| *now == count) {
            files.remove(&node);
        }
    }

    pub(super) fn contains(&self, node: INodeNo) -> bool {
        self.0.lock().contains_key(&node)
    }

    pub(super) fn remove(&self, node: INodeNo) {
        self.0.lock().remove(&node);
    }
}

impl Tree {
    /// Call it before the kernel gets `data`.
    pub(super) fn note_read(&self, node: INodeNo, offset: u64, data: &[u8]) {
        static ZEROS: [u8; PAGE] = [0; PAGE];
        if self.state.writable
            && data.chunks(PAGE).any(|page| *page == ZEROS[..page.len()])
            && self.zero_reads.add(node, offset..offset + data.len() as u64)
            && self.state.handles.is_mappable(node)
        {
            self.state.drop_attributes(node);
        }
    }

    /// Where a mapping may hold data that the file has no blocks for yet.
    fn in_doubt(&self, metadata: &Metadata) -> Option<(Range<u64>, u64)> {
        let node = self.view.node(metadata.id);
        (metadata.allocated < metadata.size && self.state.handles.is_mappable(node))
            .then(|| self.zero_reads.get(node))?
    }

    /// The attributes, with blocks for all that is in doubt.
    pub(super) fn shown(&self, metadata: &Metadata) -> FileAttr {
        let mut attributes = self.view.attributes(metadata);
        if let Some((range, _)) = self.in_doubt(metadata) {
            let allocated = metadata.allocated.saturating_add(range.end - range.start);
            attributes.blocks = allocated.min(metadata.size).div_ceil(512);
            // The kernel then does not keep the estimate.
            self.state.drop_attributes(attributes.ino);
        }
        attributes
    }

    /// Gives `answer` the attributes for the thread `caller`.
    pub(super) fn stat(
        self: &Arc<Self>,
        node: INodeNo,
        caller: u32,
        answer: impl FnOnce(Outcome<FileAttr>) + Send + 'static,
    ) {
        let metadata = match self.metadata(node) {
            Ok(metadata) => metadata,
            Err(errno) => return answer(Err(errno)),
        };
        let doubt = self.in_doubt(&metadata);
        let Some((range, count)) =
            doubt.filter(|_| !self.state.handles.has_other_writer(node, caller))
        else {
            return answer(Ok(self.shown(&metadata)));
        };
        self.on_new_thread(move |tree, may_wait| {
            if may_wait && tree.collect_holes(node, range).is_ok() {
                tree.zero_reads.remove_if_still(node, count);
            }
            answer(tree.metadata(node).map(|metadata| tree.shown(&metadata)));
        });
    }

    /// Has the kernel hand over its pages of each hole in `range`.
    fn collect_holes(&self, node: INodeNo, range: Range<u64>) -> Outcome<()> {
        let mut offset = range.start;
        while let Some(hole) = self.try_find(node, offset, SEEK_HOLE)?.filter(|&at| at < range.end)
        {
            offset = self.try_find(node, hole, SEEK_DATA)?.unwrap_or(range.end).max(hole + 1);
            self.state.drop_pages(node, hole, Some(offset));
        }
        Ok(())
    }

    /// Gives `answer` the outcome of an `lseek` by the thread `caller`.
    pub(super) fn seek(
        self: &Arc<Self>,
        node: INodeNo,
        (offset, whence): (i64, i32),
        caller: u32,
        answer: impl FnOnce(Outcome<u64>) + Send + 'static,
    ) {
        let (Ok(offset), SEEK_DATA | SEEK_HOLE) = (u64::try_from(offset), whence) else {
            return answer(Err(if offset < 0 { Errno::ENXIO } else { Errno::EINVAL }));
        };
        if !self.state.handles.is_mappable(node) {
            answer(self.find(node, offset, whence));
        } else if self.state.handles.has_other_writer(node, caller) {
            answer(self.find_cautiously(node, offset, whence));
        } else {
            self.on_new_thread(move |tree, may_wait| {
                answer(match may_wait {
                    true => tree.find_exactly(node, offset, whence),
                    false => tree.find_cautiously(node, offset, whence),
                });
            });
        }
    }

    fn find(&self, node: INodeNo, offset: u64, whence: i32) -> Outcome<u64> {
        self.serve(|filesystem| match whence {
            SEEK_DATA => filesystem.seek_data(self.view.id(node), offset),
            _ => filesystem.seek_hole(self.view.id(node), offset),
        })
    }

    fn try_find(&self, node: INodeNo, offset: u64, whence: i32) -> Outcome<Option<u64>> {
        match self.find(node, offset, whence) {
            Err(Errno::ENXIO) => Ok(None),
            found => found.map(Some),
        }
    }

    fn find_exactly(&self, node: INodeNo, offset: u64, whence: i32) -> Outcome<u64> {
        let size = self.metadata(node)?.size;
        let mut hole = self.find(node, offset, SEEK_HOLE)?;
        while hole < size && (whence == SEEK_HOLE || hole == offset) {
            let end = self.find(node, hole, SEEK_DATA).ok().filter(|&end| end > hole);
            self.state.drop_pages(node, hole, end);
            match self.find(node, hole, SEEK_HOLE) {
                Ok(next) if next > hole => hole = next,
                _ => break,
            }
        }
        self.find(node, offset, whence)
    }

    /// Counts as data whatever was read as zeros, and every page that has some data in it.
    fn find_cautiously(&self, node: INodeNo, offset: u64, whence: i32) -> Outcome<u64> {
        let size = self.metadata(node)?.size;
        if offset >= size {
            return Err(Errno::ENXIO);
        }
        let page = rustix::param::page_size() as u64;
        let zeros = self.zero_reads.get(node).map_or(0..0, |(range, _)| range);
        let next_data = |from: u64| -> Outcome<Option<u64>> {
            let stored = self.try_find(node, from / page * page, SEEK_DATA)?;
            let mapped = Some(zeros.start).filter(|&start| from < zeros.end && start < size);
            Ok(stored.into_iter().chain(mapped).min().map(|at| (at / page * page).max(from)))
        };
        if whence == SEEK_DATA {
            return next_data(offset)?.ok_or(Errno::ENXIO);
        }
        let mut hole = offset;
        while hole < size && next_data(hole)? == Some(hole) {
            let end = match zeros.contains(&hole) {
                true => zeros.end,
                false => self.find(node, hole, SEEK_HOLE)?,
            };
            hole = end.max(hole + 1).next_multiple_of(page);
        }
        Ok(hole.min(size))
    }
}
