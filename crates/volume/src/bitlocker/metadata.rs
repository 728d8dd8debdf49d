//! The boot sector, and the metadata block of which it points to three copies.

use sectorlock_block::BlockDevice;
use uuid::{Uuid, uuid};

use super::bytes::{Entry, after, data_set, entries, kind, number, read};
use crate::crc32::crc32;
use crate::{Error, Result};

const SIGNATURE: &[u8] = b"-FVE-FS-";
/// To Go passes for FAT, so that old systems can run the reader that it holds.
const TO_GO_SIGNATURE: &[u8] = b"MSWIN4.1";
/// Either of these precedes the offsets of the metadata.
const WHOLE_VOLUME: Uuid = uuid!("4967d63b-2e29-4ad8-8399-f6a339e3d001");
const USED_SPACE_ONLY: Uuid = uuid!("92a84d3b-dd80-4d0e-9e4e-b1e3284eaed8");

/// The room that each copy has.
const BLOCK_ROOM: u64 = 64 << 10;
const VISTA_BLOCK_ROOM: u64 = 16 << 10;
const DATA_SET: usize = 64;

const ROLE_VOLUME_KEY: u64 = 3;
const ROLE_DESCRIPTION: u64 = 7;
const ROLE_VIRTUALISATION: u64 = 15;
/// It is not documented. Windows set it in each of our samples with usage maps, and in no other.
const USED_SPACE_FLAG: u64 = 0x40;

pub(super) struct BootSector {
    pub(super) sector_size: u64,
    cluster_size: u64,
    copies: Vec<u64>,
    /// Where the two lists of encrypted ranges are, if only used space was encrypted.
    pub(super) usage_maps: Option<[u64; 2]>,
}

impl BootSector {
    /// `None` if this is not BitLocker.
    pub(super) fn read(device: &dyn BlockDevice) -> Result<Option<Self>> {
        let sector = read(device, 0, 512)?;
        let offsets_at = match sector.get(3..11) {
            Some(SIGNATURE) => 176,
            Some(TO_GO_SIGNATURE) => 440,
            _ => return Ok(None),
        };
        let offset = |index: usize| number(&sector, offsets_at + 8 * index, 8);
        let sector_size = number(&sector, 11, 2);
        let cluster_size = sector_size * number(&sector, 13, 1).max(1);
        let (copies, usage_maps) = match guid(after(&sector, offsets_at - 16)) {
            Some(WHOLE_VOLUME) => ([0, 1, 2].map(offset).to_vec(), None),
            Some(USED_SPACE_ONLY) => ([0, 1, 2].map(offset).to_vec(), Some([3, 4].map(offset))),
            _ if sector[3..11] == *TO_GO_SIGNATURE => return Ok(None),
            // Vista names one copy, where NTFS has the cluster of its second file table.
            _ => (vec![number(&sector, 56, 8).saturating_mul(cluster_size)], None),
        };
        crate::crypt::check_sector_size(sector_size as usize).map_err(Error::blame_header)?;
        Ok(Some(Self { sector_size, cluster_size, copies, usage_maps }))
    }
}

fn guid(bytes: &[u8]) -> Option<Uuid> {
    bytes.first_chunk().copied().map(Uuid::from_bytes_le)
}

/// A copy whose checksum is right.
pub(super) struct Metadata {
    /// The block, and the validation record that follows it.
    bytes: Vec<u8>,
    length: usize,
    /// Whether an earlier copy had to be passed over.
    pub(super) is_fallback: bool,
}

impl Metadata {
    pub(super) fn read(device: &dyn BlockDevice, boot: &BootSector) -> Result<Self> {
        let mut failure = Error::damaged("no copy of BitLocker's metadata is whole");
        for copy in Self::whole_copies(device, boot) {
            match copy {
                Ok(metadata) => return metadata.if_known(),
                Err(error) => failure = error,
            }
        }
        let first = boot.copies.iter().min().map_or(0, |first| first.saturating_add(512));
        crate::error::check_not_truncated(device.size(), first)?;
        Err(failure)
    }

    /// Reads them one by one, and gives an error for each that the device cannot read.
    pub(super) fn whole_copies(
        device: &dyn BlockDevice,
        boot: &BootSector,
    ) -> impl Iterator<Item = Result<Self>> {
        boot.copies.iter().enumerate().filter_map(|(index, &offset)| {
            read(device, offset, BLOCK_ROOM).map(|bytes| Self::parse(bytes, index > 0)).transpose()
        })
    }

    fn parse(bytes: Vec<u8>, is_fallback: bool) -> Option<Self> {
        let unit = if number(&bytes, 10, 2) == 1 { 1 } else { 16 };
        let length = unit * number(&bytes, 8, 2) as usize;
        let block = bytes.get(..length).filter(|block| block.starts_with(SIGNATURE))?;
        data_set(after(block, DATA_SET))?;
        let is_whole = u64::from(crc32(block)) == number(&bytes, length + 4, 4);
        is_whole.then_some(Self { bytes, length, is_fallback })
    }

    fn if_known(self) -> Result<Self> {
        match number(&self.bytes, 10, 2) {
            1 | 2 => Ok(self),
            other => Err(Error::Unsupported(format!("version {other} of BitLocker's metadata"))),
        }
    }

    pub(super) fn block(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    /// The entries that hold the block's hash, sealed with the master key. Both versions of the
    /// record have them.
    pub(super) fn validation(&self) -> &[u8] {
        after(&self.bytes, self.length + 8)
    }

    /// Whether only used space was encrypted. The boot sector says so too, but has no seal.
    pub(super) fn allows_usage_maps(&self) -> bool {
        let virtualisation = self.value(ROLE_VIRTUALISATION, kind::VIRTUALISATION);
        number(virtualisation.unwrap_or_default(), 24, 8) & USED_SPACE_FLAG != 0
    }

    pub(super) fn is_vista(&self) -> bool {
        number(&self.bytes, 10, 2) == 1
    }

    pub(super) fn is_turned_off(&self) -> bool {
        number(&self.bytes, 12, 2) == 1
    }

    /// Whether encrypting or decrypting was under way, or paused.
    pub(super) fn is_converting(&self) -> bool {
        !matches!(number(&self.bytes, 12, 2), 1 | 4)
    }

    /// How far from the start the volume is encrypted. Vista records zero for all of it.
    pub(super) fn encrypted_size(&self) -> u64 {
        number(&self.bytes, 16, 8)
    }

    /// How much after that was being converted when the volume was cut off.
    pub(super) fn size_in_flight(&self) -> u64 {
        if number(&self.bytes, 12, 2) == 2 { number(&self.bytes, 24, 4) } else { 0 }
    }

    /// The offset and size of each copy's room.
    pub(super) fn copies(&self, boot: &BootSector) -> [(u64, u64); 3] {
        let vista = VISTA_BLOCK_ROOM.next_multiple_of(boot.cluster_size);
        let room = if self.is_vista() { vista } else { BLOCK_ROOM };
        [32, 40, 48].map(|at| (number(&self.bytes, at, 8), room))
    }

    /// Where the volume's first sectors were moved to, and how many they are.
    pub(super) fn moved_start(&self) -> (u64, u64) {
        (number(&self.bytes, 56, 8), number(&self.bytes, 28, 4))
    }

    /// In Vista, the field of the NTFS boot sector that BitLocker took for itself.
    pub(super) fn mirror_cluster(&self) -> u64 {
        number(&self.bytes, 56, 8)
    }

    pub(super) fn uuid(&self) -> Option<Uuid> {
        guid(after(&self.bytes, DATA_SET + 16))
    }

    pub(super) fn method(&self) -> u64 {
        number(&self.bytes, DATA_SET + 36, 2)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        entries(data_set(after(self.block(), DATA_SET)).unwrap_or_default())
    }

    fn value(&self, role: u64, kind: u64) -> Option<&[u8]> {
        self.entries()
            .find(|entry| (entry.role, entry.kind) == (role, kind))
            .map(|entry| entry.value)
    }

    pub(super) fn sealed_volume_key(&self) -> Option<&[u8]> {
        self.value(ROLE_VOLUME_KEY, kind::SEALED_KEY)
    }

    pub(super) fn description(&self) -> Option<String> {
        let units = self.value(ROLE_DESCRIPTION, kind::TEXT)?.as_chunks().0;
        let units = units.iter().copied().map(u16::from_le_bytes).take_while(|&unit| unit != 0);
        Some(String::from_utf16_lossy(&Vec::from_iter(units)))
    }
}
