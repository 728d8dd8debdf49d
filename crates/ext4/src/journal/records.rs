//! The blocks of the log. Unlike the rest of ext4, they are big-endian.

use crate::Timestamp;
use crate::ondisk::checksum::{crc32c, crc32c_without};

pub(super) const MAGIC: u32 = 0xC03B_3998;
pub(super) const DESCRIPTOR: u32 = 1;
pub(super) const COMMIT: u32 = 2;
pub(super) const SUPERBLOCK_V1: u32 = 3;
pub(super) const SUPERBLOCK_V2: u32 = 4;
pub(super) const REVOKE: u32 = 5;

pub(super) const FEATURE_REVOKE: u32 = 0x1;
pub(super) const FEATURE_WIDE: u32 = 0x2;
pub(super) const FEATURE_ASYNC_COMMIT: u32 = 0x4;
pub(super) const FEATURE_CHECKSUM_V2: u32 = 0x8;
pub(super) const FEATURE_CHECKSUM_V3: u32 = 0x10;
pub(super) const FEATURE_FAST_COMMIT: u32 = 0x20;

const HEADER: usize = 12;
const REVOKE_HEADER: usize = 16;
const COMMIT_CHECKSUM: usize = 0x10;
const COMMIT_TIME: usize = 0x30;
const UUID: usize = 16;

const TAG_ESCAPED: u32 = 1;
const TAG_SAME_UUID: u32 = 2;
const TAG_LAST: u32 = 8;

pub(super) fn read_be(bytes: &[u8], at: usize) -> u32 {
    crate::ondisk::read_u32(bytes, at).swap_bytes()
}

pub(super) fn write_be(bytes: &mut [u8], at: usize, value: u32) {
    crate::ondisk::write_u32(bytes, at, value.swap_bytes());
}

pub(super) fn sequence_of(block: &[u8]) -> u32 {
    read_be(block, 8)
}

/// The seconds and nanoseconds in a commit block.
pub(super) fn commit_time(block: &[u8]) -> (u64, u32) {
    let word = |index: usize| read_be(block, COMMIT_TIME + 4 * index);
    (u64::from(word(0)) << 32 | u64::from(word(1)), word(2))
}

/// The type of a block of the transaction `sequence`, if it is one.
pub(super) fn type_of(block: &[u8], sequence: u32) -> Option<u32> {
    (read_be(block, 0) == MAGIC && sequence_of(block) == sequence).then(|| read_be(block, 4))
}

pub(super) fn write_header(block: &mut [u8], block_type: u32, sequence: u32) {
    for (at, value) in [(0, MAGIC), (4, block_type), (8, sequence)] {
        write_be(block, at, value);
    }
}

/// Says where the next block of the log belongs.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub(super) home: u64,
    /// The block began with the journal's magic number, which the log holds as zeros.
    pub(super) escaped: bool,
    pub(super) checksum: u32,
}

/// How a journal with certain features lays out its records.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) features: u32,
    pub(super) block_size: usize,
    pub(super) seed: u32,
}

impl Dialect {
    /// Whether any of `features` is on.
    pub(super) fn has(self, features: u32) -> bool {
        self.features & features != 0
    }

    pub(super) fn is_checksummed(self) -> bool {
        self.has(FEATURE_CHECKSUM_V2 | FEATURE_CHECKSUM_V3)
    }

    fn tag_size(self) -> usize {
        match self.has(FEATURE_CHECKSUM_V3) {
            true => 16,
            false => 4 + self.address_size() + if self.is_checksummed() { 2 } else { 0 },
        }
    }

    fn address_size(self) -> usize {
        if self.has(FEATURE_WIDE) { 8 } else { 4 }
    }

    /// Where the records of a descriptor or revoke block must end.
    fn tail(self) -> usize {
        self.block_size - if self.is_checksummed() { 4 } else { 0 }
    }

    pub(super) fn tags_per_block(self) -> usize {
        (self.tail() - HEADER - UUID) / self.tag_size()
    }

    pub(super) fn revokes_per_block(self) -> usize {
        (self.tail() - REVOKE_HEADER) / self.address_size()
    }

    fn checksum_field(self, block: &[u8]) -> Option<usize> {
        let field = if read_be(block, 4) == COMMIT { COMMIT_CHECKSUM } else { self.tail() };
        self.is_checksummed().then_some(field)
    }

    pub(super) fn is_intact(self, block: &[u8]) -> bool {
        self.checksum_field(block)
            .is_none_or(|field| crc32c_without(self.seed, block, field) == read_be(block, field))
    }

    fn seal(self, block: &mut [u8]) {
        if let Some(field) = self.checksum_field(block) {
            write_be(block, field, crc32c_without(self.seed, block, field));
        }
    }

    fn data_checksum(self, data: &[u8], sequence: u32) -> u32 {
        if !self.is_checksummed() {
            return 0;
        }
        let checksum = crc32c(crc32c(self.seed, &sequence.to_be_bytes()), data);
        if self.has(FEATURE_CHECKSUM_V3) { checksum } else { checksum & 0xFFFF }
    }

    pub(super) fn matches(self, tag: Tag, data: &[u8], sequence: u32) -> bool {
        !self.is_checksummed() || tag.checksum == self.data_checksum(data, sequence)
    }

    pub(super) fn read_tags(self, block: &[u8]) -> Vec<Tag> {
        let mut tags = Vec::new();
        let mut at = HEADER;
        while at + self.tag_size() <= self.tail() {
            let flags = read_be(block, at + 4);
            let high = if self.has(FEATURE_WIDE) { read_be(block, at + 8) } else { 0 };
            tags.push(Tag {
                home: u64::from(high) << 32 | u64::from(read_be(block, at)),
                escaped: flags & TAG_ESCAPED != 0,
                checksum: if self.has(FEATURE_CHECKSUM_V3) {
                    read_be(block, at + 12)
                } else {
                    flags >> 16
                },
            });
            if flags & TAG_LAST != 0 {
                break;
            }
            at += self.tag_size() + if flags & TAG_SAME_UUID == 0 { UUID } else { 0 };
        }
        tags
    }

    /// Appends a descriptor and then `blocks`, each with its home. Never in the second checksum
    /// format, which we read but do not choose.
    pub(super) fn append_blocks<B: AsRef<[u8]>>(
        self,
        log: &mut Vec<u8>,
        blocks: &[(u64, B)],
        sequence: u32,
    ) {
        let descriptor = log.len();
        self.append_record(log, DESCRIPTOR, sequence);
        let mut at = descriptor + HEADER;
        for (index, (home, block)) in blocks.iter().enumerate() {
            let start = log.len();
            log.extend_from_slice(block.as_ref());
            let mut flags = if index > 0 { TAG_SAME_UUID } else { 0 };
            if index + 1 == blocks.len() {
                flags |= TAG_LAST;
            }
            if read_be(log, start) == MAGIC {
                write_be(log, start, 0);
                flags |= TAG_ESCAPED;
            }
            let checksum = self.data_checksum(&log[start..], sequence);
            let words = [*home as u32, flags, (home >> 32) as u32, checksum];
            for (word, value) in words.into_iter().enumerate().take(self.tag_size() / 4) {
                write_be(log, at + word * 4, value);
            }
            at += self.tag_size() + if index == 0 { UUID } else { 0 };
        }
        self.seal(&mut log[descriptor..][..self.block_size]);
    }

    /// `None` if the block counts more records than it can hold.
    pub(super) fn read_revokes(self, block: &[u8]) -> Option<impl Iterator<Item = u64>> {
        let records = block[..self.tail()].get(REVOKE_HEADER..read_be(block, HEADER) as usize)?;
        let address =
            |bytes: &[u8]| bytes.iter().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Some(records.chunks_exact(self.address_size()).map(address))
    }

    pub(super) fn append_revokes(self, log: &mut Vec<u8>, revoked: &[u64], sequence: u32) {
        let size = self.address_size();
        let block = self.append_record(log, REVOKE, sequence);
        write_be(block, HEADER, (REVOKE_HEADER + revoked.len() * size) as u32);
        for (record, home) in block[REVOKE_HEADER..].chunks_exact_mut(size).zip(revoked) {
            record.copy_from_slice(&home.to_be_bytes()[8 - size..]);
        }
        self.seal(block);
    }

    /// All but its first 512 bytes are zero.
    pub(super) fn commit_block(self, sequence: u32, time: Timestamp) -> Vec<u8> {
        let mut block = Vec::new();
        self.append_record(&mut block, COMMIT, sequence);
        block[COMMIT_TIME..][..8].copy_from_slice(&time.seconds.to_be_bytes());
        write_be(&mut block, COMMIT_TIME + 8, time.nanoseconds);
        self.seal(&mut block);
        block
    }

    fn append_record(self, log: &mut Vec<u8>, block_type: u32, sequence: u32) -> &mut [u8] {
        let start = log.len();
        log.resize(start + self.block_size, 0);
        write_header(&mut log[start..], block_type, sequence);
        &mut log[start..]
    }
}
