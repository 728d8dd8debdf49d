//! Writing a new volume.

use std::sync::Arc;

use sectorlock_block::BlockDevice;

use super::CreateOptions;
use crate::crypt::Segment;
use crate::luks::{self, Blueprint};
use crate::secret::random_array;
use crate::{Error, Format, Passphrase, Result, Volume, VolumeKey};

impl CreateOptions {
    /// Makes a volume that fills `device`, whatever it held, and opens it.
    ///
    /// Only the header is written, and it is durable on return. The payload reads as noise.
    /// But with [an integrity](Self::with_integrity) every sector is written, and reads as zeros.
    ///
    /// # Errors
    /// As [`plan`](Self::plan), and [`Error::NotEnoughMemory`], all with nothing written; or if
    /// a device fails.
    pub fn create(
        &self,
        device: impl BlockDevice + 'static,
        passphrase: &Passphrase,
    ) -> Result<Volume> {
        self.create_with_progress(device, passphrase, &mut |_, _| {})
    }

    /// As [`create`](Self::create). While tags are written, `progress` hears how many bytes of the
    /// payload are done, and how many it has.
    ///
    /// # Errors
    /// As `create`.
    pub fn create_with_progress(
        &self,
        device: impl BlockDevice + 'static,
        passphrase: &Passphrase,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Volume> {
        self.create_shared(Arc::new(device), passphrase, progress)
    }

    fn create_shared(
        &self,
        device: Arc<dyn BlockDevice>,
        passphrase: &Passphrase,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Volume> {
        if self.detached && self.header.is_none() {
            return Err(Error::invalid("a detached header needs a device"));
        }
        let plan = self.plan(device.size())?;
        sectorlock_block::check_write(&device, 0, 0)?;
        if let (Format::Integrity, Some(integrity)) = (plan.format, plan.integrity) {
            return self.create_standalone(
                Box::new(device),
                integrity,
                plan.warnings,
                passphrase,
                progress,
            );
        }
        let key =
            self.volume_key.clone().map_or_else(|| VolumeKey::random(plan.key_bits / 8), Ok)?;
        #[cfg(feature = "truecrypt")]
        if plan.format == Format::VeraCrypt {
            return self.create_veracrypt(Box::new(device), passphrase, &key);
        }
        let uuid = match self.parsed_uuid()? {
            Some(uuid) => uuid,
            None => uuid::Builder::from_random_bytes(random_array()?).into_uuid(),
        };
        let blueprint = Blueprint {
            format: plan.format,
            uuid: uuid.to_string(),
            label: self.label.clone().unwrap_or_default(),
            header_size: plan.header_size,
            segment: Segment {
                integrity: plan.integrity.map(|integrity| integrity.to_string()),
                ..Segment::new(self.cipher().to_string(), plan.payload_offset, plan.sector_size)
            },
            key_slot: self.key_slot,
        };
        let header_device = self.header.as_ref().map_or(&*device, |header| &*header.0);
        let header = luks::create(header_device, &blueprint, &key, passphrase, &self.kdf)?;
        let mut info = header.detached_from(device.size()).info();
        info.warnings = plan.warnings;
        if let (Some(integrity), Some(with)) = (plan.integrity, blueprint.segment.construction()?) {
            let layout = self.layout(integrity, plan.device_size)?;
            layout.format(&*device, &*with.keyed(&key)?, progress)?;
        }
        let payload = blueprint.segment.open(Box::new(device.clone()), &key, self.access)?;
        let header = self.header.as_ref().map_or(device, |header| header.0.clone());
        Volume::new(payload, info, Some(self.key_slot)).counted_in(header)
    }
}
