//! Chooses every size of a new container.

use super::Target;
use crate::fs::{FilesystemType, Formatting, Needs, Timestamp, caller};
use crate::volume::{self, AutoGrowth, NewVolume, Plan};
use crate::{Error, Result};

const SMALLEST_SECTOR: usize = 512;
/// The size at which a container starts if it grows by itself.
const FIRST_SIZE: u64 = 64 << 20;

/// What is known of an image before it is copied.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub(super) length: Length,
    /// The largest sector that its filesystem can sit on.
    pub(super) largest_sector: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Length {
    Exactly(u64),
    /// A stream's, guessed to choose the size of the header.
    About(u64),
}

impl Target {
    /// Settles whether a container with a new filesystem grows by itself.
    pub(super) fn choose_growth(&mut self) -> Result<()> {
        let options = &mut self.options;
        let is_sized = options.size.or(self.fixed_size).is_some() || options.source.is_some();
        let Some(most) = options.max_size.or((!is_sized).then_some(u64::MAX)) else {
            return Ok(());
        };
        if options.filesystem != Some(FilesystemType::Ext4) {
            return Err(Error::invalid(
                "only ext4 grows by itself, so this container needs a size",
            ));
        }
        if self.storage.path().is_some() && self.storage.allocated().is_none() {
            return Err(Error::invalid("a device keeps its size, so it takes no maximum"));
        }
        if let Some(size) = options.size.or(self.fixed_size).filter(|&size| size > most) {
            return Err(Error::invalid(format!(
                "the container would start at {size} bytes, above its maximum of {most}"
            )));
        }
        let policy =
            AutoGrowth::new(Some(most).filter(|&most| most < u64::MAX), options.allocation);
        options.volume = options.volume.with_auto_growth(policy)?;
        options.max_size = Some(most);
        Ok(())
    }

    /// For a new filesystem, with what a source folder `needs`.
    pub(super) fn lay_out_files(&self, needs: Option<Needs>) -> Result<Plan> {
        let Self { options, fixed_size, .. } = self;
        if options.block_size.is_some_and(|bytes| ![1024, 2048, 4096].contains(&bytes)) {
            return Err(Error::invalid("the block size must be 1024, 2048 or 4096 bytes"));
        }
        let block_size = options.block_size.map(|bytes| bytes as usize);
        let volume = self.volume_for(block_size, dividing(*fixed_size))?;
        let formatting = self.formatting(needs);
        let least = options.filesystem.map_or(1, |filesystem| filesystem.minimum_size(&formatting));
        let fitted = || {
            let for_source = options.filesystem.zip(needs);
            let size =
                for_source.map(|(filesystem, needs)| filesystem.size_for(&needs, &formatting));
            volume.plan_for_payload(size.unwrap_or(0).max(least))
        };
        let plan = match (options.size.or(*fixed_size), options.max_size) {
            (Some(size), _) => self.lay_out_in(&volume, size, least)?,
            (None, Some(most)) => {
                let size = fitted()?.device_size.next_multiple_of(1 << 20).max(FIRST_SIZE);
                self.lay_out_in(&volume, size.min(most), least)?
            }
            (None, None) => fitted()?,
        };

        let is_counted = self.storage.detached_header().is_none()
            || options.filesystem.is_some_and(|filesystem| filesystem.counts_writes());
        if plan.info.abilities.write_limit.is_some() && !is_counted {
            return Err(Error::invalid(format!("{}: use ext4", volume::ReadOnly::Uncounted)));
        }
        // What is overwritten in place is lost even if the files then do not fit.
        let (bytes, room) = (needs.map_or(0, |needs| needs.bytes), plan.info.payload_size);
        if fixed_size.is_some() && bytes > room {
            return Err(Error::invalid(format!("the folder's {bytes} bytes do not fit in {room}")));
        }
        Ok(plan)
    }

    pub(super) fn lay_out_image(&self, image: Image) -> Result<Plan> {
        let (Length::Exactly(bytes) | Length::About(bytes)) = image.length;
        let is_exact = matches!(image.length, Length::Exactly(_));
        let by_length = if is_exact { dividing(Some(bytes)) } else { SMALLEST_SECTOR };
        let preferred = by_length.min(dividing(self.fixed_size));
        let preferred = image.largest_sector.map_or(SMALLEST_SECTOR, |_| preferred);
        let volume = self.volume_for(image.largest_sector, preferred)?;
        if is_exact {
            check_length(bytes, volume.sector_size())?;
        }
        let plan = match self.fixed_size {
            Some(size) => self.lay_out_in(&volume, size, if is_exact { bytes } else { 1 })?,
            None => volume.plan_for_payload(bytes)?,
        };
        if !is_exact && self.fixed_size.is_none() && plan.info.abilities.growth_limit.is_none() {
            return Err(Error::invalid(format!(
                "a {} container's size must be known at the start, so the image must be a file",
                plan.info.format
            )));
        }
        Ok(plan)
    }

    fn lay_out_in(&self, volume: &NewVolume, size: u64, least_payload: u64) -> Result<Plan> {
        let whole = self.fixed_size.unwrap_or(0);
        if size < whole {
            let reason =
                format!("a device is used whole, and this one has {whole} bytes, not {size}");
            return Err(Error::invalid(reason));
        }
        let smallest = volume.plan_for_payload(least_payload)?;
        // A hidden volume has a size of its own, whatever the device's.
        let (given, minimum) = match smallest.info.abilities.is_hidden {
            true => (smallest.info.payload_size, least_payload),
            false => (size, smallest.device_size),
        };
        if given < minimum {
            return Err(Error::TooSmall { size: given, minimum });
        }
        // Linux refuses a payload that does not end on a sector.
        Ok(volume.plan((size - size % volume.sector_size() as u64).max(whole))?)
    }

    /// The volume with its default sector size lowered to `preferred`, and to the `limit` that the
    /// filesystem sets.
    fn volume_for(&self, limit: Option<usize>, preferred: usize) -> Result<NewVolume> {
        let limit = limit.unwrap_or(usize::MAX);
        let volume = self.options.volume.clone().with_sector_limit(limit.min(preferred));
        match volume.sector_size() {
            bytes if bytes > limit => Err(Error::invalid(format!(
                "Linux cannot mount a filesystem of {limit}-byte blocks from {bytes}-byte sectors"
            ))),
            _ => Ok(volume),
        }
    }

    pub(super) fn formatting(&self, needs: Option<Needs>) -> Formatting {
        let options = &self.options;
        Formatting {
            block_size: options.block_size,
            label: options.label.clone(),
            uuid: None,
            owner: options.owner.unwrap_or_else(caller),
            time: options.source_date_epoch.map(|seconds| Timestamp::new(seconds, 0)),
            nodes: needs.map(|needs| needs.nodes),
            root_entries: needs.map_or(0, |needs| needs.root_entries),
            growth: options.max_size,
            is_reproducible: options.source_date_epoch.is_some() && self.fixed_size.is_none(),
        }
    }
}

/// Refuses an image that a payload could not hold exactly.
pub(super) fn check_length(bytes: u64, sector_size: usize) -> Result<()> {
    if bytes == 0 {
        return Err(Error::invalid("the image is empty"));
    }
    if !bytes.is_multiple_of(sector_size as u64) {
        return Err(Error::invalid(format!(
            "the image has {bytes} bytes, which is not whole {sector_size}-byte sectors: pad it to {}",
            bytes.next_multiple_of(sector_size as u64)
        )));
    }
    Ok(())
}

/// The largest sector that a size, if there is one, is a multiple of.
fn dividing(size: Option<u64>) -> usize {
    let sectors = size.unwrap_or(0) / SMALLEST_SECTOR as u64;
    SMALLEST_SECTOR << sectors.trailing_zeros().min(3)
}
