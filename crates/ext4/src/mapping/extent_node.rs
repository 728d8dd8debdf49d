//! One node of an extent tree: a 12-byte header, 12-byte records and, in a block, a checksum.
//!
//! A leaf's records are runs of the file. An index's are read as one-block runs too: the first
//! block of the file that a child covers, and the block that holds the child.

use super::{Backing, END, Run};
use crate::Defect;
use crate::ondisk::checksum::crc32c;
use crate::ondisk::{Finding, read_u16, read_u32, write_u16, write_u32};

pub(super) const MAX_DEPTH: u16 = 5;
const MAGIC: u16 = 0xF30A;
const RECORD: usize = 12;
/// The longest written extent. Greater lengths stand for unwritten ones.
const LONGEST: u64 = 1 << 15;

pub(super) fn capacity(node_size: usize) -> usize {
    node_size / RECORD - 1
}

pub(super) fn longest(backing: Backing) -> u64 {
    match backing {
        Backing::Hole => END,
        Backing::Written(_) => LONGEST,
        Backing::Unwritten(_) => LONGEST - 1,
    }
}

/// The one extent that holds both, if `right` continues `left` and they are short enough.
pub(super) fn join(left: Run, right: Run) -> Option<Run> {
    let joined = Run { length: left.length + right.length, ..left };
    (joined.length <= longest(left.backing) && joined.from(left.end()) == right).then_some(joined)
}

/// A view of a node that has passed [`check`].
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(pub(super) &'a [u8]);

impl Node<'_> {
    pub(super) fn len(self) -> usize {
        read_u16(self.0, 2).into()
    }

    pub(super) fn depth(self) -> u16 {
        read_u16(self.0, 6)
    }

    pub(super) fn record(self, index: usize) -> Run {
        let bytes = &self.0[(index + 1) * RECORD..][..RECORD];
        let logical = read_u32(bytes, 0).into();
        let block =
            |high, low| u64::from(read_u16(bytes, high)) << 32 | u64::from(read_u32(bytes, low));
        let (length, backing) = match u64::from(read_u16(bytes, 4)) {
            _ if self.depth() > 0 => (1, Backing::Written(block(8, 4))),
            length @ ..=LONGEST => (length, Backing::Written(block(6, 8))),
            length => (length - LONGEST, Backing::Unwritten(block(6, 8))),
        };
        Run { logical, length, backing }
    }

    pub(super) fn records(self) -> Vec<Run> {
        (0..self.len()).map(|index| self.record(index)).collect()
    }

    /// How many records start at or before `logical`.
    pub(super) fn count_until(self, logical: u64) -> usize {
        let (records, _) = self.0[RECORD..][..self.len() * RECORD].as_chunks::<RECORD>();
        records.partition_point(|record| u64::from(read_u32(record, 0)) <= logical)
    }
}

pub(super) fn check(bytes: &[u8], seed: Option<u32>) -> Result<(), Finding> {
    let (node, limit) = (Node(bytes), usize::from(read_u16(bytes, 4)));
    if read_u16(bytes, 0) != MAGIC
        || limit > capacity(bytes.len())
        || node.len() > limit
        || node.depth() > MAX_DEPTH
        || node.depth() > 0 && node.len() == 0
    {
        return Err((Defect::Malformed, "has a bad header"));
    }
    let tail = (limit + 1) * RECORD;
    if seed.is_some_and(|seed| crc32c(seed, &bytes[..tail]) != read_u32(bytes, tail)) {
        return Err((Defect::Checksum, "fails its checksum"));
    }
    let mut next = 0;
    for run in (0..node.len()).map(|index| node.record(index)) {
        if run.logical < next || run.length == 0 || run.end() > END {
            return Err((Defect::Malformed, "is out of order"));
        }
        next = run.end();
    }
    Ok(())
}

pub(super) fn encode(bytes: &mut [u8], depth: u16, records: &[Run], seed: Option<u32>) {
    let limit = capacity(bytes.len());
    bytes.fill(0);
    for (at, value) in [(0, MAGIC), (2, records.len() as u16), (4, limit as u16), (6, depth)] {
        write_u16(bytes, at, value);
    }
    for (record, run) in bytes[RECORD..].chunks_exact_mut(RECORD).zip(records) {
        let block = run.blocks().map_or(0, |blocks| blocks.start);
        let (high, low) = if depth > 0 { (8, 4) } else { (6, 8) };
        let bias = if matches!(run.backing, Backing::Unwritten(_)) { LONGEST } else { 0 };
        write_u32(record, 0, run.logical as u32);
        if depth == 0 {
            write_u16(record, 4, (run.length + bias) as u16);
        }
        write_u16(record, high, (block >> 32) as u16);
        write_u32(record, low, block as u32);
    }
    if let Some(seed) = seed {
        let tail = (limit + 1) * RECORD;
        write_u32(bytes, tail, crc32c(seed, &bytes[..tail]));
    }
}
