//! Settles every size before anything is written.

use super::CreateOptions;
pub(crate) use crate::fs::Contents;
use crate::fs::{Formatting, Timestamp, caller};
use crate::volume::{self, Format, Passphrase, Plan};
use crate::{Error, OnProgress, Payload, Progress, Result, Stage, Storage};

/// A payload that any valid options can plan for, to learn what they default to.
const TRIAL_PAYLOAD: u64 = 64 << 20;
const SMALLEST_SECTOR: usize = 512;

/// A volume whose layout is settled.
pub(crate) struct Recipe {
    pub(super) volume: volume::CreateOptions,
    pub(crate) plan: Plan,
}

impl Recipe {
    /// For a new filesystem. `device_size` is that of a device which is to be used whole.
    pub(crate) fn for_files(
        options: &CreateOptions,
        device_size: Option<u64>,
        contents: Option<Contents>,
        detached: bool,
    ) -> Result<Self> {
        if options.block_size.is_some_and(|bytes| ![1024, 2048, 4096].contains(&bytes)) {
            return Err(Error::invalid("the block size must be 1024, 2048 or 4096 bytes"));
        }
        if options.source.is_some() && options.filesystem.is_none() {
            return Err(Error::invalid("a source folder needs a filesystem to go into"));
        }
        let block_size = options.block_size.map(|bytes| bytes as usize);
        let volume = volume_options(options, block_size, dividing(device_size), detached)?;
        let volume = labelled(volume, options, options.filesystem.is_some())?;
        let formatting = formatting(options, contents);
        let is_counted = !detached || options.filesystem == Some(crate::fs::FilesystemType::Ext4);
        if !is_counted && volume.plan_for_payload(TRIAL_PAYLOAD)?.write_limit.is_some() {
            return Err(Error::invalid(format!("{}: use ext4", volume::ReadOnly::Uncounted)));
        }

        let size = match (options.size, device_size, options.filesystem.zip(contents)) {
            (Some(size), Some(whole), _) if size < whole => {
                return Err(Error::invalid(format!(
                    "a device is used whole, and this one has {whole} bytes, not {size}"
                )));
            }
            (Some(size), ..) | (None, Some(size), _) => size,
            (None, None, Some((filesystem, contents))) => {
                let payload = filesystem.size_for(&contents, &formatting);
                let payload = payload.max(filesystem.minimum_size(&formatting));
                return Ok(Self { plan: volume.plan_for_payload(payload)?, volume });
            }
            (None, None, None) => {
                return Err(Error::invalid("a container needs a size, or a folder to fit"));
            }
        };
        let least = options.filesystem.map_or(1, |filesystem| filesystem.minimum_size(&formatting));
        let sector_size = volume.plan_for_payload(TRIAL_PAYLOAD)?.sector_size as u64;
        // Linux refuses a payload that does not end on a sector.
        let spare = if Some(size) == device_size { 0 } else { size % sector_size };
        Self::sized(volume, size - spare, least).map_err(|error| match error {
            Error::TooSmall { minimum, .. } => Error::TooSmall { size, minimum },
            other => other,
        })
    }

    /// For a copy of an image.
    pub(crate) fn for_image(
        options: &CreateOptions,
        device_size: Option<u64>,
        image: Image,
        detached: bool,
    ) -> Result<Self> {
        let by_length = match image.length {
            Length::Exactly(bytes) => dividing(Some(bytes)).min(dividing(device_size)),
            Length::About(_) => SMALLEST_SECTOR,
        };
        let preferred = by_length.min(image.largest_sector.unwrap_or(0)).max(SMALLEST_SECTOR);
        let volume = volume_options(options, image.largest_sector, preferred, detached)?;
        let volume = labelled(volume, options, false)?;
        let (Length::Exactly(bytes) | Length::About(bytes)) = image.length;
        if matches!(image.length, Length::Exactly(_)) {
            check_length(bytes, volume.plan_for_payload(TRIAL_PAYLOAD)?.sector_size)?;
        }
        match (device_size, image.length) {
            (Some(size), Length::Exactly(bytes)) => Self::sized(volume, size, bytes),
            (Some(size), Length::About(_)) => Self::sized(volume, size, 1),
            (None, _) => Ok(Self { plan: volume.plan_for_payload(bytes)?, volume }),
        }
    }

    fn sized(volume: volume::CreateOptions, size: u64, least_payload: u64) -> Result<Self> {
        let minimum = volume.plan_for_payload(least_payload)?.device_size;
        if size < minimum {
            return Err(Error::TooSmall { size, minimum });
        }
        Ok(Self { plan: volume.plan(size)?, volume })
    }

    /// For storage that is overwritten in place: refuses, before that, what surely does not fit.
    pub(crate) fn require_room(&self, contents: Option<Contents>) -> Result<()> {
        let (bytes, room) = (contents.map_or(0, |contents| contents.bytes), self.plan.payload_size);
        if bytes > room {
            return Err(Error::invalid(format!("the folder's {bytes} bytes do not fit in {room}")));
        }
        Ok(())
    }

    /// Writes the header, and any tags, to storage that has its planned size.
    pub(crate) fn format(
        &self,
        storage: &Storage,
        passphrase: &Passphrase,
        progress: OnProgress<'_>,
    ) -> Result<Payload> {
        if self.plan.format != Format::Integrity {
            Stage::DerivingKey.announce(progress);
        }
        let mut volume = self.volume.clone();
        if let Some(header) = storage.detached_header() {
            volume = volume.with_header(header.clone());
        }
        let tagging = &mut |done, total| {
            progress(Progress { stage: Stage::Tagging, done, total: Some(total) })
        };
        storage.create_volume(|device| volume.create_with_progress(device, passphrase, tagging))
    }
}

/// What is known of an image before it is copied.
#[derive(Clone, Copy)]
pub(crate) struct Image {
    pub(crate) length: Length,
    /// The largest sector that its filesystem can sit on.
    pub(crate) largest_sector: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Length {
    Exactly(u64),
    /// A stream's, guessed to choose the size of the header.
    About(u64),
}

impl Image {
    pub(crate) const UNKNOWN: Self =
        Self { length: Length::About(TRIAL_PAYLOAD), largest_sector: None };
}

/// Refuses an image that a payload could not hold exactly.
pub(crate) fn check_length(bytes: u64, sector_size: usize) -> Result<()> {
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

/// Applies the sector size: the caller's if `limit` allows it, or else the volume's default, lowered
/// to `limit` and to `preferred`.
fn volume_options(
    options: &CreateOptions,
    limit: Option<usize>,
    preferred: usize,
    detached: bool,
) -> Result<volume::CreateOptions> {
    let volume = options.volume.clone().with_detached(detached);
    let limit = limit.unwrap_or(usize::MAX);
    let bytes = match options.sector_size {
        Some(bytes) if bytes > limit => {
            return Err(Error::invalid(format!(
                "Linux cannot mount a filesystem of {limit}-byte blocks from {bytes}-byte sectors"
            )));
        }
        Some(bytes) => bytes,
        None => volume.plan_for_payload(TRIAL_PAYLOAD)?.sector_size.min(limit).min(preferred),
    };
    Ok(volume.with_sector_size(bytes))
}

/// A header with no place for the label goes without, as long as a filesystem takes it.
fn labelled(
    volume: volume::CreateOptions,
    options: &CreateOptions,
    has_filesystem: bool,
) -> Result<volume::CreateOptions> {
    let Some(label) = &options.label else { return Ok(volume) };
    let has_place = volume.plan_for_payload(TRIAL_PAYLOAD)?.format == Format::Luks2;
    Ok(if has_place || !has_filesystem { volume.with_label(label) } else { volume })
}

pub(super) fn formatting(options: &CreateOptions, contents: Option<Contents>) -> Formatting {
    Formatting {
        block_size: options.block_size,
        label: options.label.clone(),
        uuid: None,
        owner: options.owner.unwrap_or_else(caller),
        time: options.source_date_epoch.map(|seconds| Timestamp::new(seconds, 0)),
        nodes: contents.map(|contents| contents.nodes),
        root_entries: contents.map_or(0, |contents| contents.root_entries),
    }
}
