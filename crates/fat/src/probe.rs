//! Reads the boot sector.

use sectorlock_block::{BlockDevice, Unaligned};

use crate::error::{NOT_FAT, bad_boot_sector};
use crate::ondisk::exfat;
use crate::ondisk::layout::Layout;
use crate::{Defect, Parameters, Result, Summary};

/// Describes the filesystem on `device` from its boot sector, and writes nothing. The label is left
/// empty, since the root directory has it: see [`Fat::parameters`](crate::Fat::parameters).
///
/// # Errors
/// [`Unrecognised`](crate::Error::Unrecognised), a damaged or unsupported boot sector, or failed I/O.
pub fn probe(device: &dyn BlockDevice) -> Result<Summary> {
    Ok(Summary::from(&read_layout(&Unaligned::new(device))?.parameters()))
}

pub(crate) fn read_layout(device: &dyn BlockDevice) -> Result<Layout> {
    let mut boot = [0; 512];
    if device.size() < boot.len() as u64 {
        return Err(NOT_FAT);
    }
    device.read_at(0, &mut boot)?;
    let layout = Layout::parse(&boot)?;
    if layout.is_exfat() {
        let mut region = vec![0; 12 * layout.sector_size as usize];
        device.read_at(0, &mut region)?;
        if !exfat::is_sound_boot_region(&region) {
            return bad_boot_sector(Defect::Checksum, "its boot sector fails its checksum");
        }
    }
    Ok(layout)
}

impl Layout {
    pub(crate) fn parameters(&self) -> Parameters {
        Parameters {
            variant: self.variant,
            sector_size: self.sector_size as u32,
            cluster_size: self.cluster_size as u32,
            clusters: self.clusters,
            size: self.size,
            label: String::new(),
            serial: self.serial,
        }
    }
}
