//! The journal's file, and the superblock in its first block.

use std::ops::Range;

use super::records::{self, Dialect, read_be, write_be};
use crate::mapping::{Backing, Run};
use crate::ondisk::Finding;
use crate::ondisk::checksum::{crc32c, crc32c_without};
use crate::ondisk::features::Incompatible;
use crate::ondisk::inode::{self, Inode};
use crate::ondisk::layout::Layout;
use crate::store::disk::Disk;
use crate::store::state::State;
use crate::{Defect, Error, FileKind, Result, Structure};

/// The fewest blocks that Linux accepts, and the most that mke2fs makes.
const LENGTHS: std::ops::RangeInclusive<u64> = 1024..=10_240_000;

const SUPERBLOCK_SIZE: usize = 1024;
const BLOCK_SIZE: usize = 0xC;
const LENGTH: usize = 0x10;
const FIRST: usize = 0x14;
const SEQUENCE: usize = 0x18;
const START: usize = 0x1C;
const ERRNO: usize = 0x20;
const COMPATIBLE: usize = 0x24;
const INCOMPATIBLE: usize = 0x28;
const RO_COMPAT: usize = 0x2C;
const UUID: Range<usize> = 0x30..0x40;
const USERS: usize = 0x40;
const CHECKSUM_TYPE: usize = 0x50;
const FAST_COMMIT_BLOCKS: usize = 0x54;
const CHECKSUM: usize = 0xFC;

const CRC32C: u8 = 4;
const KNOWN_FEATURES: u32 = 0x3F;
const DEFAULT_FAST_COMMIT_BLOCKS: u64 = 256;

pub(crate) struct Log {
    runs: Vec<Run>,
    block_size: u64,
    superblock: Vec<u8>,
}

impl Log {
    pub(crate) const MIN_LENGTH: u64 = *LENGTHS.start();

    /// Finds the journal of a filesystem that has one.
    pub(crate) fn open(state: &mut State, disk: &Disk) -> Result<Self> {
        let damaged =
            |(defect, how)| Structure::Journal.damaged(defect, format!("the journal {how}"));
        if state.superblock().journal_inum != inode::JOURNAL {
            return Err(Error::Unsupported(
                "an external journal, or one in a visible file,".into(),
            ));
        }
        let inode = state.inode(inode::JOURNAL).or_else(|error| match error {
            _ if state.superblock().jnl_backup_type == 1 => Ok(Self::backup_inode(state)),
            Error::NotFound => Err(damaged((Defect::Missing, "is missing"))),
            other => Err(other),
        })?;
        let block_size = state.layout.block_size;
        let length = inode.size() / block_size;
        if !LENGTHS.contains(&length) || length > state.layout.blocks {
            return Err(damaged((Defect::OutOfRange, "has an impossible size")));
        }
        let mut log = Self { runs: Vec::new(), block_size, superblock: Vec::new() };
        let mut next = 0;
        while next < length {
            let run = state.run_at(&inode, next)?.until(length);
            if run.backing == Backing::Hole {
                return Err(damaged((Defect::Missing, "has a hole")));
            }
            log.runs.push(run);
            next = run.end();
        }
        let mut superblock = vec![0; block_size as usize];
        log.read(disk, 0, &mut superblock)?;
        log.superblock = superblock;
        log.check(length).map_err(damaged)?;
        let unknown = log.dialect().features & !KNOWN_FEATURES | log.field_since_v2(RO_COMPAT);
        if unknown != 0 {
            return Err(Error::Unsupported(format!("the journal feature {unknown:#x}")));
        }
        Ok(log)
    }

    /// The journal's inode, from the copy of its map and size that the superblock keeps.
    pub(crate) fn backup_inode(state: &State) -> Inode {
        const EXTENT_MAGIC: [u8; 2] = [0x0A, 0xF3];
        let (superblock, mut inode) =
            (state.superblock(), Inode::new(inode::JOURNAL, FileKind::File, 0, &state.layout));
        *inode.map_mut() = superblock.jnl_block_map;
        inode.set_size(superblock.jnl_size.get().into());
        if superblock.jnl_block_map.starts_with(&EXTENT_MAGIC) {
            inode.add_flags(inode::EXTENTS);
        }
        inode
    }

    /// Writes the superblock of a new, empty journal that lies in `runs`.
    pub(crate) fn create(
        disk: &Disk,
        layout: &Layout,
        runs: Vec<Run>,
        sequence: u32,
    ) -> Result<()> {
        let mut superblock = vec![0; layout.block_size as usize];
        let length = runs.last().map_or(0, Run::end) as u32;
        for (at, value) in [(BLOCK_SIZE, layout.block_size as u32), (LENGTH, length), (FIRST, 1)] {
            write_be(&mut superblock, at, value);
        }
        let mut log = Self { runs, block_size: layout.block_size, superblock };
        log.choose_dialect(layout);
        log.write_tail(disk, 0, sequence)
    }

    fn check(&self, file_length: u64) -> Result<(), Finding> {
        let header = &self.superblock[..SUPERBLOCK_SIZE];
        let versions = [records::SUPERBLOCK_V1, records::SUPERBLOCK_V2];
        if read_be(header, 0) != records::MAGIC || !versions.contains(&read_be(header, 4)) {
            return Err((Defect::Missing, "has no superblock"));
        }
        let checksum = crc32c_without(!0, header, CHECKSUM);
        if self.dialect().is_checksummed() && checksum != read_be(header, CHECKSUM) {
            return Err((Defect::Checksum, "fails its superblock's checksum"));
        }
        let ring = self.ring();
        let sound = self.field(BLOCK_SIZE) == self.block_size
            && (Self::MIN_LENGTH..=file_length).contains(&self.field(LENGTH))
            && (1..ring.end / 8).contains(&ring.start)
            && self.tail().is_none_or(|tail| ring.contains(&tail));
        if sound { Ok(()) } else { Err((Defect::OutOfRange, "has an impossible superblock")) }
    }

    fn field(&self, at: usize) -> u64 {
        read_be(&self.superblock, at).into()
    }

    fn field_since_v2(&self, at: usize) -> u32 {
        let second_version = read_be(&self.superblock, 4) == records::SUPERBLOCK_V2;
        if second_version { read_be(&self.superblock, at) } else { 0 }
    }

    /// The device's blocks that it takes.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().filter_map(Run::blocks)
    }

    /// Whether Linux recorded an error in it.
    pub(crate) fn was_aborted(&self) -> bool {
        self.field(ERRNO) != 0
    }

    pub(super) fn dialect(&self) -> Dialect {
        Dialect {
            features: self.field_since_v2(INCOMPATIBLE),
            block_size: self.block_size as usize,
            seed: crc32c(!0, &self.superblock[UUID]),
        }
    }

    /// Switches an empty log to the features that Linux would choose for this filesystem.
    pub(super) fn choose_dialect(&mut self, layout: &Layout) {
        let mut features = records::FEATURE_REVOKE;
        if layout.features.incompatible.contains(Incompatible::WIDE) {
            features |= records::FEATURE_WIDE;
        }
        if layout.checksum_seed.is_some() {
            features |= records::FEATURE_CHECKSUM_V3;
        }
        if read_be(&self.superblock, 4) != records::SUPERBLOCK_V2 {
            self.superblock[COMPATIBLE..].fill(0);
            self.superblock[UUID].copy_from_slice(&layout.uuid);
            records::write_header(&mut self.superblock, records::SUPERBLOCK_V2, 0);
            write_be(&mut self.superblock, USERS, 1);
        }
        write_be(&mut self.superblock, COMPATIBLE, 0);
        write_be(&mut self.superblock, INCOMPATIBLE, features);
        self.superblock[CHECKSUM_TYPE] = if layout.checksum_seed.is_some() { CRC32C } else { 0 };
    }

    /// The positions that hold transactions.
    pub(super) fn ring(&self) -> Range<u64> {
        let fast_commits = match self.field(FAST_COMMIT_BLOCKS) {
            _ if !self.dialect().has(records::FEATURE_FAST_COMMIT) => 0,
            0 => DEFAULT_FAST_COMMIT_BLOCKS,
            blocks => blocks,
        };
        self.field(FIRST)..self.field(LENGTH).saturating_sub(fast_commits)
    }

    /// Where the oldest transaction is, unless the log is empty.
    pub(crate) fn tail(&self) -> Option<u64> {
        Some(self.field(START)).filter(|&start| start != 0)
    }

    /// The number of the transaction at the tail.
    pub(super) fn sequence(&self) -> u32 {
        self.field(SEQUENCE) as u32
    }

    /// Moves the tail; to 0, if the log is empty. Only the first 512 bytes change.
    pub(super) fn write_tail(&mut self, disk: &Disk, tail: u64, sequence: u32) -> Result<()> {
        write_be(&mut self.superblock, START, tail as u32);
        write_be(&mut self.superblock, SEQUENCE, sequence);
        if self.dialect().is_checksummed() {
            let checksum = crc32c_without(!0, &self.superblock[..SUPERBLOCK_SIZE], CHECKSUM);
            write_be(&mut self.superblock, CHECKSUM, checksum);
        }
        self.write(disk, 0, &self.superblock)
    }

    /// The device's blocks from the log's `position` to the end of its run.
    pub(super) fn locate(&self, position: u64) -> Result<Range<u64>> {
        let run = self.runs.get(self.runs.partition_point(|run| run.end() <= position));
        run.and_then(|run| run.from(position).blocks()).ok_or_else(|| {
            Structure::Journal.damaged(Defect::OutOfRange, "the journal is shorter than it says")
        })
    }

    pub(super) fn read(&self, disk: &Disk, position: u64, block: &mut [u8]) -> Result<()> {
        disk.read(self.locate(position)?.start * self.block_size, block)
    }

    /// Writes whole blocks from `position` on.
    pub(super) fn write(&self, disk: &Disk, mut position: u64, mut blocks: &[u8]) -> Result<()> {
        while !blocks.is_empty() {
            let place = self.locate(position)?;
            let room = (place.end - place.start) * self.block_size;
            let (now, later) = blocks.split_at(room.min(blocks.len() as u64) as usize);
            disk.write(place.start * self.block_size, now)?;
            (position, blocks) = (position + now.len() as u64 / self.block_size, later);
        }
        Ok(())
    }
}
