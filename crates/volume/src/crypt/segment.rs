use sectorlock_block::BlockDevice;

use super::device::CryptDevice;
use super::{CipherSpec, Numbering, SectorCrypt};
use crate::error::check_not_truncated;
use crate::{Error, Format, Info, Result, VolumeKey, Warning};

/// Where a payload lies and how it is encrypted: what dm-crypt's table holds, less the key.
#[derive(Clone, Debug)]
pub(crate) struct Segment {
    /// As the header spells it, so that a volume we cannot open can still be described.
    pub(crate) cipher: String,
    pub(crate) integrity: Option<String>,
    pub(crate) offset: u64,
    /// `None` reaches to the end of the device.
    pub(crate) size: Option<u64>,
    pub(crate) sector_size: usize,
    pub(crate) numbering: Numbering,
}

impl Segment {
    /// A segment that fills the device from `offset`, with IVs that count 512-byte units from zero.
    pub(crate) fn new(cipher: String, offset: u64, sector_size: usize) -> Self {
        let numbering = Numbering::by_512(0, sector_size);
        Self { cipher, integrity: None, offset, size: None, sector_size, numbering }
    }

    /// Describes the segment on a device of `device_size` bytes.
    pub(crate) fn info(&self, format: Format, key_length: Option<usize>, device_size: u64) -> Info {
        let room = self.size.unwrap_or(device_size.saturating_sub(self.offset));
        let spare = room % self.sector_size as u64;
        let key_bits = key_length.map(|length| 8 * length);
        let cipher_name = match (self.spec(), key_bits) {
            (Ok(spec), Some(bits)) => spec.describe(bits),
            _ => self.cipher.clone(),
        };
        Info {
            format,
            uuid: None,
            label: None,
            cipher: self.cipher.clone(),
            cipher_name,
            key_bits,
            integrity: self.integrity.clone(),
            sector_size: self.sector_size,
            payload_offset: self.offset,
            payload_size: room - spare,
            first_tweak: self.numbering.first,
            tweak_step: self.numbering.step,
            key_slots: Vec::new(),
            tokens: Vec::new(),
            requirements: Vec::new(),
            warnings: Vec::from_iter(
                (spare > 0).then_some(Warning::PartialSector { bytes: spare }),
            ),
        }
    }

    /// The cipher, if we can run it.
    pub(crate) fn spec(&self) -> Result<CipherSpec> {
        match &self.integrity {
            Some(integrity) => Err(Error::unsupported("a segment with integrity", integrity)),
            None => self.cipher.parse(),
        }
    }

    pub(crate) fn check_fits(&self, device_size: u64) -> Result<()> {
        let least = self.size.unwrap_or(self.sector_size as u64);
        check_not_truncated(device_size, self.offset.saturating_add(least))
    }

    /// The plaintext of the segment on `device`.
    pub(crate) fn open(
        &self,
        device: Box<dyn BlockDevice>,
        key: &VolumeKey,
        read_only: bool,
    ) -> Result<Box<dyn BlockDevice>> {
        self.check_fits(device.size())?;
        let crypt =
            SectorCrypt::numbered(&self.spec()?, key.expose(), self.sector_size, self.numbering)?;
        Ok(Box::new(CryptDevice::new(device, crypt.parallel(), self, read_only)))
    }
}
