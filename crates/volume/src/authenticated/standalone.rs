//! dm-integrity with no encryption, as integritysetup makes it.

use sectorlock_block::{BlockDevice, Unaligned};
use sectorlock_integrity::{self as integrity, Checksum, Layout, SectorAuthenticator, Sectors};

use crate::crypt::Segment;
use crate::error::check_not_truncated;
use crate::open::{Locked, Opener};
use crate::secret::{Protected, with_stack_wiped};
use crate::{
    Credential, Error, Format, Info, Integrity, ReadOnly, Result, Unlocked, VolumeKey, Warning,
};

/// How many sectors at the start, and how many spread over the rest, are asked about a key.
const SAMPLES: u64 = 16;
const SHORTEST_SAFE_TAG: usize = 16;

pub(crate) struct Standalone<'a> {
    device: &'a dyn BlockDevice,
    integrity: Integrity,
    layout: Layout,
}

impl<'a> Standalone<'a> {
    pub(crate) fn read(device: &'a dyn BlockDevice, integrity: Integrity) -> Result<Self> {
        integrity.standalone()?;
        let layout = Layout::read(device, 0).map_err(|error| match error {
            integrity::Error::NoSuperblock => Error::NoSuperblock,
            other => other.into(),
        })?;
        Ok(Self { device, integrity, layout })
    }

    /// The volume records neither its algorithm nor its key, and writing with the wrong one would
    /// ruin it. So one sector at least must pass, unless none has been written.
    fn probe(&self, keys: &dyn SectorAuthenticator) -> Result<()> {
        let (layout, device) = (&self.layout, Unaligned::new(self.device));
        let size = layout.sector_size();
        let count = layout.size() / size as u64;
        let (mut data, mut tag) = (vec![0; size], vec![0; layout.tag_size()]);
        let mut written = false;
        for sector in (0..SAMPLES.min(count)).chain((1..SAMPLES).map(|n| count * n / SAMPLES)) {
            let offset = sector * size as u64;
            device.read_at(layout.data_offset(offset), &mut data)?;
            device.read_at(layout.tag_offset(offset), &mut tag)?;
            if keys.open(Sectors::new(offset, size)?, &mut data, &tag).is_ok() {
                return Ok(());
            }
            written |= tag.iter().any(|&byte| byte != 0);
        }
        if written { Err(Error::WrongTags(self.integrity)) } else { Ok(()) }
    }
}

impl Locked for Standalone<'_> {
    fn info(&self) -> Result<Info> {
        Ok(standalone_info(self.integrity, &self.layout))
    }

    fn check(&self) -> Result<()> {
        check_not_truncated(self.device.size(), self.layout.device_size())
    }

    fn unlock(&self, credential: &Credential) -> Result<(Unlocked, Opener)> {
        let key = match credential {
            _ if !self.integrity.is_hmac() => VolumeKey::new([]),
            Credential::Passphrase(passphrase) => VolumeKey::new(passphrase.expose()),
            Credential::VolumeKey(key) => key.clone(),
        };
        self.check()?;
        let (keys, layout) = (checksum(self.integrity, &key, &self.layout)?, self.layout.clone());
        self.probe(&*keys)?;
        let unlocked = Unlocked { key, key_slot: None, info: self.info()? };
        Ok((
            unlocked,
            Box::new(move |device, _, access| super::open(device, &layout, keys, access)),
        ))
    }
}

/// `key` is ignored unless the tags are HMACs.
pub(crate) fn checksum(
    integrity: Integrity,
    key: &VolumeKey,
    layout: &Layout,
) -> Result<Box<dyn SectorAuthenticator>> {
    let algorithm = integrity.standalone()?;
    let key = if algorithm.is_keyed() { key.expose() } else { &[] };
    Ok(Box::new(with_stack_wiped(|| Checksum::new(algorithm, key, layout).map(Protected::new))?))
}

pub(crate) fn standalone_info(integrity: Integrity, layout: &Layout) -> Info {
    let segment = Segment::new("none".to_owned(), 0, layout.sector_size());
    let mut info = segment.info(Format::Integrity, None, layout.size());
    // Old versions of integritysetup cut HMACs to four bytes, so such a volume is still read.
    if integrity.is_hmac() && layout.tag_size() < SHORTEST_SAFE_TAG {
        info.warnings.push(Warning::ShortTags { bytes: layout.tag_size() });
        info.abilities.forbid_writes(Some(ReadOnly::ShortTags));
    }
    Info { integrity: Some(integrity.to_string()), ..info }.with_layout(layout)
}
