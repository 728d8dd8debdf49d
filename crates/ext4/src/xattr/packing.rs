//! Extended attributes as they are stored: entries from the front of an area, values from its end.
//!
//! There are two areas: the end of the inode, and one block that files may share.

use crate::Defect;
use crate::ondisk::checksum::{crc32c, crc32c_without};
use crate::ondisk::{read_u16, read_u32, write_u16, write_u32};

pub(super) const MAGIC: u32 = 0xEA02_0000;
pub(super) const BLOCK_HEADER: usize = 32;
const REFERENCES: usize = 4;
const BLOCK_COUNT: usize = 8;
const BLOCK_HASH: usize = 12;
const CHECKSUM: usize = 16;

const ENTRY_HEADER: usize = 16;
/// The four zero bytes that end the entries.
pub(super) const TERMINATOR: usize = 4;

/// A name, as the index of a known prefix and the rest.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Key {
    pub(super) prefix: u8,
    pub(super) suffix: Vec<u8>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Attribute {
    pub(super) key: Key,
    pub(super) value: Vec<u8>,
}

impl Attribute {
    fn entry_size(&self) -> usize {
        (ENTRY_HEADER + self.key.suffix.len()).next_multiple_of(4)
    }

    pub(super) fn size(&self) -> usize {
        self.entry_size() + self.value.len().next_multiple_of(4)
    }

    /// The order in which Linux expects a block's entries.
    pub(super) fn rank(&self) -> (u8, usize, &[u8]) {
        (self.key.prefix, self.key.suffix.len(), &self.key.suffix)
    }

    fn hash(&self, padded_value: &[u8]) -> u32 {
        let name =
            self.key.suffix.iter().fold(0u32, |hash, &byte| hash.rotate_left(5) ^ u32::from(byte));
        padded_value
            .chunks_exact(4)
            .fold(name, |hash, word| hash.rotate_left(16) ^ read_u32(word, 0))
    }
}

/// Reads the entries that start at `at`. `None` if any reaches outside `area`.
pub(super) fn unpack(area: &[u8], mut at: usize) -> Option<Vec<Attribute>> {
    let (mut attributes, mut total) = (Vec::new(), 0);
    while area.get(at..at + TERMINATOR)? != [0; TERMINATOR] {
        let header = area.get(at..at + ENTRY_HEADER)?;
        let suffix = area.get(at + ENTRY_HEADER..)?.get(..header[0].into())?.to_vec();
        let value = match read_u32(header, 8) as usize {
            0 => Vec::new(),
            size => area.get(read_u16(header, 2).into()..)?.get(..size)?.to_vec(),
        };
        let attribute = Attribute { key: Key { prefix: header[1], suffix }, value };
        let in_own_inode = read_u32(header, 4) != 0;
        total += attribute.size();
        if in_own_inode || total > area.len() {
            return None;
        }
        at += attribute.entry_size();
        attributes.push(attribute);
    }
    Some(attributes)
}

/// Writes attributes that fit into a zeroed `area`, from `at`. Gives the hash of them all.
pub(super) fn pack(area: &mut [u8], mut at: usize, attributes: &[Attribute]) -> u32 {
    let mut values_start = area.len();
    let mut hashes = Vec::new();
    for attribute in attributes {
        let (Key { prefix, suffix }, value) = (&attribute.key, &attribute.value);
        let padded = values_start - value.len().next_multiple_of(4)..values_start;
        values_start = padded.start;
        area[values_start..][..value.len()].copy_from_slice(value);
        let hash = attribute.hash(&area[padded]);
        let entry = &mut area[at..];
        (entry[0], entry[1]) = (suffix.len() as u8, *prefix);
        write_u16(entry, 2, if value.is_empty() { 0 } else { values_start as u16 });
        write_u32(entry, 8, value.len() as u32);
        write_u32(entry, 12, hash);
        entry[ENTRY_HEADER..][..suffix.len()].copy_from_slice(suffix);
        at += attribute.entry_size();
        hashes.push(hash);
    }
    // Zero tells Linux not to share the block.
    if hashes.contains(&0) {
        0
    } else {
        hashes.iter().fold(0, |all, hash| all.rotate_left(16) ^ hash)
    }
}

/// An attribute block at its place on the device, which its checksum covers.
#[derive(Clone, Copy)]
pub(super) struct BlockCodec {
    pub(super) number: u64,
    pub(super) seed: Option<u32>,
}

impl BlockCodec {
    pub(super) fn unpack(self, block: &[u8]) -> Result<Vec<Attribute>, Defect> {
        if self.checksum(block).is_some_and(|sum| sum != read_u32(block, CHECKSUM)) {
            return Err(Defect::Checksum);
        }
        let has_header = read_u32(block, 0) == MAGIC && read_u32(block, BLOCK_COUNT) == 1;
        has_header.then(|| unpack(block, BLOCK_HEADER)).flatten().ok_or(Defect::Malformed)
    }

    /// Fills a zeroed block that one file owns.
    pub(super) fn pack(self, block: &mut [u8], attributes: &[Attribute]) {
        let hash = pack(block, BLOCK_HEADER, attributes);
        for (at, value) in [(0, MAGIC), (BLOCK_COUNT, 1), (BLOCK_HASH, hash)] {
            write_u32(block, at, value);
        }
        self.set_references(block, 1);
    }

    pub(super) fn references(block: &[u8]) -> u32 {
        read_u32(block, REFERENCES)
    }

    pub(super) fn set_references(self, block: &mut [u8], references: u32) {
        write_u32(block, REFERENCES, references);
        if let Some(sum) = self.checksum(block) {
            write_u32(block, CHECKSUM, sum);
        }
    }

    fn checksum(self, block: &[u8]) -> Option<u32> {
        self.seed
            .map(|seed| crc32c_without(crc32c(seed, &self.number.to_le_bytes()), block, CHECKSUM))
    }
}
