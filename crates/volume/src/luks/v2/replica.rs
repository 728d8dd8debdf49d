//! One copy of a LUKS2 header: 4096 binary bytes, then JSON padded with zeros, under one checksum
//! (LUKS2 On-Disk Format Specification, section 2).

use std::mem::offset_of;

use sectorlock_block::BlockDevice;
use zerocopy::big_endian::{U16, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::LABEL_FIELD;
use crate::error::{at_most, check_not_truncated};
use crate::hash::Hash;
use crate::luks::MAGIC;
use crate::luks::metadata::{field_of, text_of};
use crate::secret::random_array;
use crate::{Error, Result};

const SECONDARY_MAGIC: [u8; 6] = *b"SKUL\xba\xbe";
const BINARY_SIZE: usize = size_of::<Binary>();
/// A copy's size is a power of two between these. The secondary copy begins at that offset.
const MIN_SIZE: u64 = 16 << 10;
const MAX_SIZE: u64 = 4 << 20;

pub(super) fn sizes() -> impl Iterator<Item = u64> {
    (MIN_SIZE.ilog2()..=MAX_SIZE.ilog2()).map(|shift| 1 << shift)
}

#[derive(Clone, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Binary {
    magic: [u8; 6],
    version: U16,
    size: U64,
    sequence: U64,
    label: [u8; LABEL_FIELD],
    checksum_algorithm: [u8; 32],
    salt: [u8; 64],
    uuid: [u8; 40],
    subsystem: [u8; 48],
    offset: U64,
    reserved: [u8; 184],
    checksum: [u8; 64],
    padding: [u8; 7 * 512],
}

#[derive(Clone)]
pub(super) struct Replica {
    binary: Box<Binary>,
    pub(super) json: String,
}

fn magic_at(offset: u64) -> [u8; 6] {
    if offset == 0 { MAGIC } else { SECONDARY_MAGIC }
}

impl Replica {
    /// A copy of the smallest size.
    pub(super) fn new(uuid: &str, label: &str) -> Result<Self> {
        let binary = Box::new(Binary {
            version: 2.into(),
            size: MIN_SIZE.into(),
            label: field_of(label)?,
            checksum_algorithm: field_of(Hash::Sha256.name())?,
            uuid: field_of(uuid)?,
            ..Binary::new_zeroed()
        });
        Ok(Self { binary, json: String::new() })
    }

    /// Reads the copy at `offset`, or gives [`Error::Unrecognised`] if none begins there.
    pub(super) fn read(device: &dyn BlockDevice, offset: u64) -> Result<Self> {
        let mut binary = Box::new(Binary::new_zeroed());
        let present = device.size().saturating_sub(offset).min(BINARY_SIZE as u64) as usize;
        if present > 0 {
            device.read_at(offset, &mut binary.as_mut_bytes()[..present])?;
        }
        if binary.magic != magic_at(offset) {
            return Err(Error::Unrecognised);
        }
        check_not_truncated(device.size(), offset + MIN_SIZE)?;
        if binary.version.get() != 2 {
            return Err(Error::Unsupported(format!("LUKS version {}", binary.version)));
        }
        let size = at_most(binary.size.get(), MAX_SIZE, "bytes of metadata")?;
        let in_place = binary.offset.get() == offset && (offset == 0 || offset == size);
        if !in_place || !sizes().any(|allowed| allowed == size) {
            return Err(Error::damaged("its size or offset is impossible"));
        }
        check_not_truncated(device.size(), offset + size)?;

        let mut area = vec![0; size as usize - BINARY_SIZE];
        device.read_at(offset + BINARY_SIZE as u64, &mut area)?;
        let checksum = binary.checksum_with(&area).map_err(Error::damaged)?;
        if !binary.checksum.starts_with(&checksum) {
            return Err(Error::damaged("its checksum is wrong"));
        }
        area.truncate(area.iter().position(|&byte| byte == 0).unwrap_or(area.len()));
        let json = String::from_utf8(area).map_err(|_| Error::damaged("its JSON is not UTF-8"))?;
        Ok(Self { binary, json })
    }

    /// Writes this copy at `offset`, durably.
    pub(super) fn write(&self, device: &dyn BlockDevice, offset: u64) -> Result<()> {
        let mut binary = self.binary.clone();
        binary.magic = magic_at(offset);
        binary.offset = offset.into();
        binary.salt = random_array()?;
        let mut area = self.json.clone().into_bytes();
        area.resize(self.json_area_size() as usize, 0);
        let checksum = binary.checksum_with(&area)?;
        binary.checksum = [0; 64];
        binary.checksum[..checksum.len()].copy_from_slice(&checksum);
        device.write_at(offset, &[binary.as_bytes(), &area].concat())?;
        Ok(device.flush()?)
    }

    /// The next version of this copy, which holds `json`.
    pub(super) fn successor(&self, json: String) -> Result<Self> {
        // At least one zero must end the text.
        if json.len() as u64 >= self.json_area_size() {
            return Err(Error::NoRoomForKey(
                "the header's JSON area is full: remove a key or token".into(),
            ));
        }
        let last = || Error::damaged("its sequence number cannot grow");
        let mut binary = self.binary.clone();
        binary.sequence = self.sequence().checked_add(1).ok_or_else(last)?.into();
        Ok(Self { binary, json })
    }

    pub(super) fn size(&self) -> u64 {
        self.binary.size.get()
    }

    pub(super) fn json_area_size(&self) -> u64 {
        self.size() - BINARY_SIZE as u64
    }

    pub(super) fn sequence(&self) -> u64 {
        self.binary.sequence.get()
    }

    pub(super) fn uuid(&self) -> String {
        text_of(&self.binary.uuid)
    }

    pub(super) fn label(&self) -> String {
        text_of(&self.binary.label)
    }
}

impl Binary {
    /// The checksum covers the whole copy, with zeros in its own place.
    fn checksum_with(&self, json_area: &[u8]) -> Result<Vec<u8>> {
        let hash: Hash = text_of(&self.checksum_algorithm).parse()?;
        let before = &self.as_bytes()[..offset_of!(Self, checksum)];
        let mut checksum = vec![0; hash.size()];
        hash.digest(&[before, &[0; 64], &self.padding, json_area], &mut checksum);
        Ok(checksum)
    }
}
