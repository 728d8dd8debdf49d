//! A file's extents: a B+tree whose root is in the inode.

use std::ops::Range;

use super::extent_node::{self, MAX_DEPTH, Node};
use super::headroom::{self, Headroom, with_free_record};
use super::{Backing, END, Run};
use crate::ondisk::inode::{Inode, MAP_SIZE};
use crate::store::cache::{Block, Role};
use crate::store::state::State;
use crate::{Defect, Error, Result, Structure};

/// Where a node is, and what its parent says of it.
struct Child {
    block: u64,
    depth: u16,
    covers: Range<u64>,
}

impl Child {
    /// The child at `slot` of an index of `depth`, which covers up to `end`.
    fn new(record: Run, next: Option<Run>, depth: u16, end: u64) -> Self {
        Self {
            block: record.blocks().map_or(0, |blocks| blocks.start),
            depth: depth - 1,
            covers: record.logical..next.map_or(end, |next| next.logical),
        }
    }

    fn of(records: &[Run], slot: usize, depth: u16, end: u64) -> Self {
        Self::new(records[slot], records.get(slot + 1).copied(), depth, end)
    }
}

impl State {
    /// All of the extent that holds the file's block `logical`, or the hole from there on.
    pub(crate) fn find_extent(&mut self, inode: &Inode, logical: u64) -> Result<Run> {
        self.at_leaf(inode, logical, |node, before, end| {
            let end = if before < node.len() { node.record(before).logical } else { end };
            let record = before.checked_sub(1).map(|slot| node.record(slot));
            let extent = record.filter(|record| logical < record.end());
            extent.unwrap_or(Run::new(logical..end, Backing::Hole))
        })
    }

    /// The earlier extent to convert so that the one which holds `logical` can be split, if their
    /// leaf is full. See [`headroom`].
    pub(crate) fn extent_to_join(&mut self, inode: &Inode, logical: u64) -> Result<Option<Run>> {
        self.at_leaf(inode, logical, |leaf, before, _| {
            let is_full = leaf.len() == extent_node::capacity(leaf.0.len());
            let joinable = headroom::last_joinable(&leaf.records()[..before]);
            joinable.filter(|extent| is_full && extent.end() <= logical)
        })
    }

    /// Shows `look` the last node on the way to the file's block `logical`, how many of its
    /// records start at or before that block, and where the node's range ends.
    fn at_leaf<T>(
        &mut self,
        inode: &Inode,
        logical: u64,
        look: impl FnOnce(Node<'_>, usize, u64) -> T,
    ) -> Result<T> {
        let mut block: Block;
        let (mut node, mut end) = (root(inode)?, END);
        loop {
            let before = node.count_until(logical);
            if node.depth() == 0 || before == 0 {
                return Ok(look(node, before, end));
            }
            let next = (before < node.len()).then(|| node.record(before));
            let child = Child::new(node.record(before - 1), next, node.depth(), end);
            block = self.extent_node(inode, &child)?;
            (node, end) = (Node(&block), child.covers.end);
        }
    }

    /// Maps the start of `run`, which lies within one extent or hole, and gives where it stopped.
    pub(super) fn assign_extent(
        &mut self,
        inode: &mut Inode,
        run: Run,
        headroom: Headroom,
    ) -> Result<u64> {
        let run = run.until(run.logical + extent_node::longest(run.backing));
        let (mut records, mut depth) = root(inode).map(|root| (root.records(), root.depth()))?;
        self.assign_below(inode, &mut records, depth, END, run, headroom)?;

        let capacity = extent_node::capacity(MAP_SIZE);
        if headroom.needed_for(&records) > capacity {
            if depth == MAX_DEPTH {
                return Err(Error::FileTooLarge);
            }
            let block = self.take_map_block(inode)?;
            records = vec![self.store_extent_node(inode, block, depth, &records)];
            depth += 1;
        }
        while depth > 0 && records.len() == 1 {
            let child = Child::of(&records, 0, depth, END);
            let node = self.extent_node(inode, &child)?;
            if Node(&node).len() > capacity || with_free_record(&Node(&node).records()) > capacity {
                break;
            }
            (records, depth) = (Node(&node).records(), child.depth);
            self.free_map_block(inode, child.block)?;
        }
        let depth = if records.is_empty() { 0 } else { depth };
        extent_node::encode(inode.map_mut(), depth, &records, None);
        Ok(run.end())
    }

    /// Applies `run` to the subtree with these `records`. They may come back too many for a node.
    fn assign_below(
        &mut self,
        inode: &mut Inode,
        records: &mut Vec<Run>,
        depth: u16,
        end: u64,
        run: Run,
        headroom: Headroom,
    ) -> Result<()> {
        if depth == 0 {
            splice(records, run);
            return Ok(());
        }
        let slot = records.partition_point(|record| record.logical <= run.logical).max(1) - 1;
        let child = Child::of(records, slot, depth, end);
        let before = Node(&self.extent_node(inode, &child)?).records();
        let mut after = before.clone();
        self.assign_below(inode, &mut after, child.depth, child.covers.end, run, headroom)?;

        let capacity = extent_node::capacity(self.layout.block_size as usize);
        if after.is_empty() {
            records.remove(slot);
            return self.free_map_block(inode, child.block);
        }
        if headroom.needed_for(&after) > capacity {
            // A file that is appended to leaves full nodes behind it.
            let appending = before.last().is_some_and(|last| last.logical < run.logical);
            let full = capacity + after.len() - with_free_record(&after);
            let upper = after.split_off(if appending { full } else { after.len() / 2 });
            let block = self.take_map_block(inode)?;
            records.insert(slot + 1, self.store_extent_node(inode, block, child.depth, &upper));
        } else if after == before {
            return Ok(());
        }
        records[slot] = self.store_extent_node(inode, child.block, child.depth, &after);
        if after.len() < before.len() {
            self.merge_siblings(inode, records, slot, depth, end)?;
            if let Some(previous) = slot.checked_sub(1) {
                self.merge_siblings(inode, records, previous, depth, end)?;
            }
        }
        Ok(())
    }

    /// Joins the child at `slot` and the next one, if one node can hold both.
    fn merge_siblings(
        &mut self,
        inode: &mut Inode,
        records: &mut Vec<Run>,
        slot: usize,
        depth: u16,
        end: u64,
    ) -> Result<()> {
        if slot + 1 >= records.len() {
            return Ok(());
        }
        let [left, right] = [slot, slot + 1].map(|slot| Child::of(records, slot, depth, end));
        let nodes = [self.extent_node(inode, &left)?, self.extent_node(inode, &right)?];
        let capacity = extent_node::capacity(nodes[0].len());
        if !(1..=capacity).contains(&nodes.iter().map(|node| Node(node).len()).sum()) {
            return Ok(());
        }
        let joined: Vec<Run> = nodes.iter().flat_map(|node| Node(node).records()).collect();
        if with_free_record(&joined) > capacity {
            return Ok(());
        }
        records[slot] = self.store_extent_node(inode, left.block, left.depth, &joined);
        records.remove(slot + 1);
        self.free_map_block(inode, right.block)
    }

    pub(super) fn visit_extent_nodes(
        &mut self,
        inode: &Inode,
        visit: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let mut pending = vec![root(inode).map(|root| (root.records(), root.depth(), END))?];
        while let Some((records, depth, end)) = pending.pop() {
            for slot in (0..records.len()).filter(|_| depth > 0) {
                let child = Child::of(&records, slot, depth, end);
                let node = self.extent_node(inode, &child)?;
                visit(child.block)?;
                if child.depth > 0 {
                    pending.push((Node(&node).records(), child.depth, child.covers.end));
                }
            }
        }
        Ok(())
    }

    fn extent_node(&mut self, inode: &Inode, child: &Child) -> Result<Block> {
        let damaged = |(defect, how)| {
            let how = format!("has an extent block, {}, that {how}", child.block);
            inode.damaged(Structure::BlockMap, defect, how)
        };
        self.check_owned(inode, child.block..child.block + 1)?;
        let block = self.cache.read_as(child.block, Role::ExtentNode(inode.number), |bytes| {
            extent_node::check(bytes, inode.checksum_seed).map_err(damaged)
        })?;
        // Falling depths and nested ranges mean that every walk ends.
        let node = Node(&block);
        let inside = node.len().checked_sub(1).is_none_or(|last| {
            node.record(0).logical >= child.covers.start
                && node.record(last).end() <= child.covers.end
        });
        if node.depth() != child.depth || !inside {
            return Err(damaged((Defect::Inconsistent, "does not fit its parent")));
        }
        Ok(block)
    }

    /// Writes a node that is not empty, and gives the record that points to it.
    fn store_extent_node(&mut self, inode: &Inode, block: u64, depth: u16, records: &[Run]) -> Run {
        let bytes = self.cache.replace(block, Role::ExtentNode(inode.number));
        extent_node::encode(bytes, depth, records, inode.checksum_seed);
        Run { logical: records[0].logical, length: 1, backing: Backing::Written(block) }
    }
}

fn root(inode: &Inode) -> Result<Node<'_>> {
    extent_node::check(inode.map(), None).map(|()| Node(inode.map())).map_err(|(defect, how)| {
        inode.damaged(Structure::BlockMap, defect, format_args!("has an extent tree that {how}"))
    })
}

/// Puts `run` into a leaf, in place of the part of an extent that it covers, if any.
fn splice(extents: &mut Vec<Run>, run: Run) {
    let mut slot = extents.partition_point(|extent| extent.end() <= run.logical);
    if let Some(&old) = extents.get(slot).filter(|old| old.logical < run.end()) {
        let head = (old.logical < run.logical).then(|| old.until(run.logical));
        let tail = (run.end() < old.end()).then(|| old.from(run.end()));
        extents.splice(slot..=slot, head.into_iter().chain(tail));
        slot += usize::from(head.is_some());
    }
    if run.backing == Backing::Hole {
        return;
    }
    extents.insert(slot, run);
    for right in [slot + 1, slot].into_iter().filter(|&right| right > 0) {
        let Some(&[left, next]) = extents.get(right - 1..=right) else { continue };
        if let Some(joined) = extent_node::join(left, next) {
            extents.splice(right - 1..=right, [joined]);
        }
    }
}
