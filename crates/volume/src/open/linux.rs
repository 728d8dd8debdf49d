//! The formats of Linux: LUKS, plain dm-crypt and dm-integrity.

use sectorlock_block::BlockDevice;

use super::{Locked, OpenOptions, Opener, Unlocked};
use crate::authenticated::Standalone;
use crate::{
    Credential, Error, Format, Info, Integrity, LuksHeader, PlainOptions, ReadOnly, Result,
    Signature, SignatureKind, VolumeKey,
};

impl OpenOptions {
    pub(super) fn find_linux<'a>(
        &'a self,
        device: &'a dyn BlockDevice,
    ) -> Result<Box<dyn Locked + 'a>> {
        let device_size = device.size();
        if let Some(format @ (Format::Plain | Format::Integrity)) = self.format {
            if self.header.is_some() || self.key_slot.is_some() {
                return Err(Error::invalid(format!(
                    "a {format} volume has no header and no key slots"
                )));
            }
            if format == Format::Integrity {
                let integrity = self.integrity.unwrap_or(Integrity::Crc32c);
                return Ok(Box::new(Standalone::read(device, integrity)?));
            }
            return Ok(Box::new(Plain { options: &self.plain, device }));
        }
        let header = LuksHeader::read(self.header.as_ref().map_or(device, |header| &*header.0))?;
        let header = if self.header.is_some() { header.detached_from(device_size) } else { header };
        match (self.format, header.format()) {
            (Some(expected), found) if expected != found => {
                Err(Error::WrongFormat { expected, found })
            }
            _ => Ok(Box::new(Luks {
                header,
                device,
                is_detached: self.header.is_some(),
                key_slot: self.key_slot,
            })),
        }
    }
}

struct Plain<'a> {
    options: &'a PlainOptions,
    device: &'a dyn BlockDevice,
}

impl Plain<'_> {
    fn describe(&self, key: Option<&VolumeKey>) -> Result<Info> {
        let mut info = self.options.info(key, self.device.size())?;
        let there = Signature::all_at(self.device, info.payload_offset).into_iter().next();
        if let Some(covered) = there.or_else(|| reaching(self.device, info.payload_offset))
            && info.abilities.read_only != Some(ReadOnly::Unsupported)
        {
            info.abilities.read_only = Some(ReadOnly::Signature(covered.name));
        }
        Ok(info)
    }
}

/// What begins at the start of `device`, and reaches as far as `offset`.
fn reaching(device: &dyn BlockDevice, offset: u64) -> Option<Signature> {
    /// No partition begins earlier: a GPT with the usual 128 entries ends here.
    const TABLE_END: u64 = 34 * 512;
    Signature::all_at(device, 0).into_iter().find(|signature| match signature.kind {
        SignatureKind::PartitionTable => offset < TABLE_END,
        SignatureKind::Luks => {
            LuksHeader::read(device).is_ok_and(|header| offset < header.info().payload_offset)
        }
        SignatureKind::Contents => signature.size.is_none_or(|size| offset < size),
    })
}

impl Locked for Plain<'_> {
    fn info(&self) -> Result<Info> {
        self.describe(None)
    }

    fn check(&self) -> Result<()> {
        let segment = self.options.segment()?;
        segment.spec()?;
        segment.check_fits(self.device.size())
    }

    fn unlock(&self, credential: &Credential) -> Result<(Unlocked, Opener)> {
        let key = self.options.key(credential)?;
        let info = self.describe(Some(&key))?;
        Ok((Unlocked { info, key, key_slot: None }, self.options.segment()?.into_opener()))
    }
}

struct Luks<'a> {
    header: LuksHeader<&'a dyn BlockDevice>,
    device: &'a dyn BlockDevice,
    is_detached: bool,
    key_slot: Option<u32>,
}

impl Luks<'_> {
    fn on_device(&self, info: Info) -> Info {
        let mut info = info.with_layout_on(self.device);
        // A backup stands in for a header, over which something else may have been made.
        if self.is_detached && info.payload_offset > 0 {
            let other = reaching(self.device, info.payload_offset);
            info.abilities.forbid_writes(other.map(|other| ReadOnly::Signature(other.name)));
        }
        info
    }
}

impl Locked for Luks<'_> {
    fn info(&self) -> Result<Info> {
        Ok(self.on_device(self.header.info()))
    }

    fn check(&self) -> Result<()> {
        self.header.check_payload()?;
        let segment = self.header.segment();
        segment.construction()?.map_or(Ok(()), |with| with.layout(segment, self.device).map(drop))
    }

    fn unlock(&self, credential: &Credential) -> Result<(Unlocked, Opener)> {
        let unlocked = self.header.unlock(credential, self.key_slot)?;
        let unlocked = Unlocked { info: self.on_device(unlocked.info), ..unlocked };
        Ok((unlocked, self.header.segment().clone().into_opener()))
    }
}
