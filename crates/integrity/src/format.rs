//! Making a volume.

use std::ops::Range;

use sectorlock_block::{BlockDevice, check_write};

use crate::device::PIECE;
use crate::error::fill_random;
use crate::geometry::{GRAIN, Geometry, MAX_JOURNAL, SUPERBLOCK};
use crate::home::Home;
use crate::{Error, Layout, Result, SectorAuthenticator, Sectors, journal, superblock};

const MIB: u64 = 1 << 20;
/// Linux's default.
const DATA_RUN: u64 = 16 * MIB;

/// How to lay out a new volume. Sizes and offsets are in bytes.
#[derive(Clone, Debug)]
pub struct FormatOptions {
    tag_size: usize,
    sector_size: usize,
    offset: u64,
    journal_size: Option<u64>,
    salted: bool,
}

impl FormatOptions {
    /// Tags of `tag_size` bytes for sectors of 4096, from the start of the device.
    pub fn new(tag_size: usize) -> Self {
        Self { tag_size, sector_size: 4096, offset: 0, journal_size: None, salted: false }
    }

    /// Sets the size of what one tag protects: 512, 1024, 2048 or 4096.
    #[must_use]
    pub fn with_sector_size(self, sector_size: usize) -> Self {
        Self { sector_size, ..self }
    }

    /// Puts the superblock at `offset`, and leaves what is before it alone.
    #[must_use]
    pub fn with_offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Sets the size of the journal, which is rounded down to whole sections, but at least one.
    ///
    /// The default is a 32nd of the device up to 8 MiB, and then a 128th up to 64 MiB.
    #[must_use]
    pub fn with_journal_size(self, bytes: u64) -> Self {
        Self { journal_size: Some(bytes), ..self }
    }

    /// Chooses whether to store a random salt, which a [`Checksum`](crate::Checksum) mixes into
    /// each tag so that no sector from another volume passes. Under LUKS2 there is none.
    #[must_use]
    pub fn with_salted(self, salted: bool) -> Self {
        Self { salted, ..self }
    }

    /// Lays out a volume that fills a device of `device_size` bytes. It does no I/O.
    ///
    /// # Errors
    /// [`Error::InvalidInput`], [`Error::TooSmall`] or [`Error::Random`].
    pub fn plan(&self, device_size: u64) -> Result<Layout> {
        let geometry = self.geometry(device_size.saturating_sub(self.offset))?;
        match geometry.capacity(device_size) {
            0 => Err(Error::TooSmall { size: device_size, minimum: self.device_size_for(1)? }),
            size => {
                let mut salt = self.salted.then_some([0; 16]);
                salt.iter_mut().try_for_each(|salt| fill_random(salt))?;
                Ok(Layout { geometry, size, salt })
            }
        }
    }

    /// The least device on which [`plan`](Self::plan) finds room for `size` bytes of data.
    ///
    /// # Errors
    /// [`Error::InvalidInput`].
    pub fn device_size_for(&self, size: u64) -> Result<u64> {
        let too_large = || Error::invalid(format!("no device holds {size} bytes"));
        let size = size.max(1).checked_next_multiple_of(GRAIN).ok_or_else(too_large)?;
        // The journal grows with the device, but far more slowly, so this converges in a few steps.
        let mut device_size = 0u64;
        loop {
            let geometry = self.geometry(device_size.saturating_sub(self.offset))?;
            match geometry.device_size(size).ok_or_else(too_large)? {
                needed if needed == device_size => return Ok(needed),
                needed => device_size = needed,
            }
        }
    }

    fn geometry(&self, room: u64) -> Result<Geometry> {
        let Self { tag_size, sector_size, offset, .. } = *self;
        Sectors::new(0, sector_size)?;
        if !offset.is_multiple_of(512) || offset > u64::MAX / 2 {
            return Err(Error::invalid(format!("no superblock can lie at byte {offset}")));
        }
        let mut geometry = Geometry {
            start: offset,
            block_size: sector_size,
            tag_size: tag_size.min(sector_size),
            data_run: DATA_RUN,
            padding: superblock::PADDING,
            sections: 1,
        };
        if tag_size == 0 || geometry.section_entries() == 0 {
            return Err(Error::invalid(format!("a journal takes no tags of {tag_size} bytes")));
        }
        // Linux gives a 128th at every size, which makes a small volume flush every few sectors.
        let default = (room / 32).min(8 * MIB).max((room / 128).min(64 * MIB));
        let journal_size = self.journal_size.unwrap_or(default);
        if journal_size > MAX_JOURNAL {
            return Err(Error::invalid("a journal has at most 2 GiB"));
        }
        geometry.sections = (journal_size as usize / geometry.section_size()).max(1);
        Ok(geometry)
    }
}

impl Layout {
    /// Makes the volume on `device`, whatever that held. It is durable on return.
    ///
    /// Every sector is written, as zeros with a valid tag. `progress` hears how many bytes are
    /// done, and the [`size`](Self::size).
    ///
    /// # Errors
    /// If the device is too short, read-only or fails, or `authenticator` has tags of another size.
    pub fn format(
        &self,
        device: &dyn BlockDevice,
        authenticator: &dyn SectorAuthenticator,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<()> {
        self.check(device.size(), authenticator)?;
        check_write(device, 0, 0)?;
        let home = Home::new(device, self.geometry);
        let device = home.device();
        // The superblock goes first and comes last, so that half a volume is never taken for one.
        device.write_at(self.geometry.start, &[0; SUPERBLOCK as usize])?;
        device.flush()?;
        journal::format(device, &self.geometry)?;
        write_zeros(&home, authenticator, 0..self.size, &mut |done| progress(done, self.size))?;
        device.flush()?;
        device.write_at(self.geometry.start, &superblock::encode(self))?;
        Ok(device.flush()?)
    }
}

/// Seals zeros over a range of the data, past the journal.
pub(crate) fn write_zeros<D: BlockDevice>(
    home: &Home<D>,
    authenticator: &dyn SectorAuthenticator,
    range: Range<u64>,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let &Geometry { block_size, tag_size, .. } = home.geometry();
    let (zeros, mut sealed) = (vec![0; PIECE], vec![0; PIECE]);
    let mut tags = vec![0; PIECE / block_size * tag_size];
    for offset in range.clone().step_by(PIECE) {
        let length = (range.end - offset).min(PIECE as u64) as usize;
        let (sealed, tags) = (&mut sealed[..length], &mut tags[..length / block_size * tag_size]);
        authenticator.seal(Sectors::new(offset, block_size)?, &zeros[..length], sealed, tags)?;
        home.write(offset / block_size as u64, sealed, tags)?;
        progress(offset + length as u64);
    }
    Ok(())
}
