use crate::block::{self, BlockDevice};
use crate::fs::{self, Filesystem};
use crate::keys::counts_from_file_start;
use crate::volume::{Format, Info};
use crate::{Allocation, Error, OnProgress, Payload, Result, Stage, Storage, stream};

/// How to enlarge a container.
#[derive(Clone, Debug, Default)]
pub struct GrowOptions {
    allocation: Option<Allocation>,
}

impl GrowOptions {
    /// Reserves the new space on the host, unless the file is sparse.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses how the new space is had.
    #[must_use]
    pub fn with_allocation(self, allocation: Allocation) -> Self {
        Self { allocation: Some(allocation) }
    }
}

/// What [`Payload::grow`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Growth {
    /// The size of the whole container before.
    pub old_size: u64,
    /// Its size now.
    pub new_size: u64,
    /// The filesystem's size now. `None` if it is of an unknown type, so that only the volume grew.
    pub filesystem_size: Option<u64>,
}

impl Payload {
    /// Enlarges the container to `size` bytes in all, rounded down to a sector, and then its
    /// filesystem.
    ///
    /// A crash at any point leaves a container that opens with all its files, and the same call
    /// then finishes the work. For a block device that was enlarged, give the device's size.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if that would shrink it or pass the filesystem's limit, or if the
    /// filesystem is open or is FAT, exFAT or NTFS, or the volume is not one of Linux's; a
    /// read-only or damaged filesystem; or a full host. Those change nothing.
    pub fn grow(
        &self,
        size: u64,
        options: &GrowOptions,
        progress: OnProgress<'_>,
    ) -> Result<Growth> {
        let allocation = options.allocation.unwrap_or_else(|| {
            if is_sparse(self.storage()) { Allocation::Sparse } else { Allocation::Reserve }
        });
        let (volume, device) = (self.volume(), self.storage().device());
        let Info { format, payload_offset, first_tweak, .. } = volume.info();
        if !matches!(format, Format::Luks1 | Format::Luks2 | Format::Plain | Format::Integrity) {
            return Err(Error::invalid(format!(
                "a {format} container cannot grow: convert it first"
            )));
        }
        if volume.is_read_only() {
            return Err(block::Error::ReadOnly.into());
        }
        if self.storage().options().is_headerless
            && counts_from_file_start(first_tweak, payload_offset)
        {
            return Err(Error::invalid(
                "this looks like a VeraCrypt container, which cannot grow: convert it first",
            ));
        }
        let old_size = device.size();
        let payload_size = volume.payload_size_in(size);
        if payload_size < volume.payload_size_in(old_size).max(volume.size()) {
            return Err(Error::invalid(format!(
                "the container has {old_size} bytes already, and cannot shrink to {size}"
            )));
        }
        let container = match self.open_filesystem() {
            Err(Error::UnknownFilesystem { .. }) => None,
            opened => Some(opened?),
        };
        if let Some(container) = &container {
            require_growable(&**container.filesystem(), payload_size)?;
        }

        // Linux refuses a payload that does not end on a sector.
        let spare = size.saturating_sub(volume.info().payload_offset) % volume.sector_size() as u64;
        // Each layer is durable before the one above it learns of the space.
        enlarge(self.storage(), size - spare, allocation, progress)?;
        Stage::Growing.announce(progress);
        device.flush()?;
        if volume.info().integrity.is_some() {
            write_tags(volume, payload_size, progress)?;
            Stage::Growing.announce(progress);
        } else {
            // A header may fix the payload's size.
            volume.resize(payload_size).inspect_err(|_| drop(device.resize(old_size)))?;
        }
        volume.flush()?;
        let mut filesystem_size = None;
        if let Some(container) = container {
            // Tags have been written over all of an authenticated volume.
            if allocation == Allocation::Fill && volume.info().integrity.is_none() {
                self.finish_filling(container.filesystem().summary().size, old_size, progress)?;
            }
            container.filesystem().grow()?;
            filesystem_size = Some(container.filesystem().summary().size);
            container.close()?;
        }
        Ok(Growth { old_size, new_size: device.size(), filesystem_size })
    }

    /// Fills what an interrupted growth left blank between the filesystem's end and the storage's
    /// `old_size`. Only sectors of zeros are touched, which no cipher has written.
    fn finish_filling(
        &self,
        filesystem_size: u64,
        old_size: u64,
        progress: OnProgress<'_>,
    ) -> Result<()> {
        let (volume, device) = (self.volume(), self.storage().device());
        let (base, sector_size) = (volume.info().payload_offset, volume.sector_size());
        let start = base + filesystem_size.next_multiple_of(sector_size as u64);
        let end = base + volume.payload_size_in(old_size).min(volume.size());
        if start < end {
            stream::fill_blanks(device, start..end, sector_size, progress)?;
            Stage::Growing.announce(progress);
            device.flush()?;
        }
        Ok(())
    }
}

fn require_growable(filesystem: &dyn Filesystem, size: u64) -> Result<()> {
    let refuse = |why| Err(Error::invalid(format!("{why}: copy its files to a new container")));
    let names = [("vfat", "FAT"), ("exfat", "exFAT"), ("ntfs", "NTFS")];
    if let Some((_, name)) = names.iter().find(|(known, _)| *known == filesystem.name()) {
        return refuse(format!("only ext4 can grow, and this container holds {name}"));
    }
    if let Some(reason) = filesystem.read_only_reason() {
        let what = format!("growing a read-only filesystem ({reason})");
        return Err(fs::Error::Unsupported(what).into());
    }
    match filesystem.growth_limit() {
        limit if size > limit => {
            refuse(format!("the filesystem can grow to {limit} bytes at most"))
        }
        _ => Ok(()),
    }
}

/// Grows an authenticated volume in steps. Each is durable, so a second try goes on from the last.
fn write_tags(volume: &dyn BlockDevice, size: u64, progress: OnProgress<'_>) -> Result<()> {
    const STEP: u64 = 64 << 20;
    let mut meter = Stage::Tagging.begin(Some(size - volume.size()), progress);
    while let step @ 1.. = STEP.min(size - volume.size()) {
        volume.resize(volume.size() + step)?;
        meter.advance(step);
    }
    Ok(())
}

/// Brings the storage up to `size` bytes.
pub(crate) fn enlarge(
    storage: &Storage,
    size: u64,
    allocation: Allocation,
    progress: OnProgress<'_>,
) -> Result<()> {
    let (device, old_size) = (storage.device(), storage.device().size());
    if size <= old_size {
        return Ok(());
    }
    let result = extend(storage, size, allocation, progress).and_then(|()| match allocation {
        Allocation::Fill => stream::fill_randomly(device, old_size..size, progress),
        _ => Ok(()),
    });
    // Give a full host its space back.
    result.inspect_err(|_| drop(device.resize(old_size)))
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn extend(
    storage: &Storage,
    size: u64,
    allocation: Allocation,
    progress: OnProgress<'_>,
) -> Result<()> {
    #[cfg(unix)]
    if let Some(file) = &storage.file {
        return file.extend(size, allocation, progress);
    }
    Ok(storage.device().resize(size)?)
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn is_sparse(storage: &Storage) -> bool {
    #[cfg(unix)]
    if let Some(file) = &storage.file {
        return file.is_sparse();
    }
    false
}
