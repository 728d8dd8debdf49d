//! Header backups. As with cryptsetup, a backup is the header and its key slots, byte for byte.

use std::ops::Range;

use sectorlock_block::{BlockDevice, Unaligned};

use super::metadata::Metadata;
use super::wrapping::AREA_ALIGNMENT;
use super::{LuksHeader, enlarge, load, pieces};
use crate::{Error, Format, Result};

impl<D: BlockDevice> LuksHeader<D> {
    /// The size of a backup in bytes.
    pub fn backup_size(&self) -> u64 {
        self.metadata.size.next_multiple_of(AREA_ALIGNMENT)
    }

    /// Copies the header and its key slots to `target`, which is enlarged if need be, and flushed.
    ///
    /// The backup opens the volume with today's passphrases for ever, even after they are changed.
    ///
    /// # Errors
    /// If either device fails.
    pub fn backup(&self, target: &dyn BlockDevice) -> Result<()> {
        let target = Unaligned::new(target);
        enlarge(&target, self.backup_size())?;
        copy(&self.device, &target, 0..self.metadata.size)
    }
}

/// Writes the header in `backup` over that of `device`, whose key slots are lost.
///
/// It needs `force` if the device holds another volume's header, or data that is no LUKS header at
/// all. A damaged header, zeros or an empty device need none. If it is interrupted, run it again.
///
/// # Errors
/// If `backup` is not a sound header; [`Error::WouldOverwrite`] without `force`;
/// [`Error::InvalidOption`] if the device's own header has another layout; or if a device fails.
pub fn restore_header(
    backup: &dyn BlockDevice,
    device: &dyn BlockDevice,
    force: bool,
) -> Result<()> {
    let (backup, device) = (Unaligned::new(backup), Unaligned::new(device));
    let (_, saved) = load(&backup)?;
    saved.check_requirements()?;
    match load(&device) {
        Ok((_, current)) => check_replaceable(&current, &saved, force)?,
        Err(Error::Unrecognised) if !force && !is_blank(&device, saved.size)? => {
            return Err(Error::WouldOverwrite("data that is no LUKS header".to_owned()));
        }
        Err(error @ Error::Unsupported(_)) if !force => return Err(error),
        Err(_) => {}
    }
    enlarge(&device, saved.size)?;
    // Key material first, so that no table ever lists keys that have not arrived.
    let tables = saved.slots.iter().map(|slot| slot.area.start).fold(saved.size, u64::min);
    copy(&backup, &device, tables..saved.size)?;
    copy(&backup, &device, 0..tables)
}

fn check_replaceable(current: &Metadata, saved: &Metadata, force: bool) -> Result<()> {
    if !force {
        // Half of such a volume has a key that the backup lacks.
        current.check_requirements()?;
    }
    let layout = |header: &Metadata| (header.segment.offset, header.size);
    if layout(current) != layout(saved) {
        return Err(Error::invalid(
            "the backup is of another volume: its payload offset or header size differs",
        ));
    }
    let digest = |header: &Metadata| header.digest.clone().map(|digest| digest.value);
    match (current.uuid == saved.uuid, digest(current) == digest(saved)) {
        (false, _) if !force => {
            let uuid = current.uuid.escape_debug();
            Err(Error::WouldOverwrite(format!("the header of another volume, with UUID {uuid}")))
        }
        // LUKS1 has no checksum, so there a different digest may be the very damage to mend.
        (true, false) if !force && current.format != Format::Luks1 => {
            Err(Error::WouldOverwrite("a header with another volume key".to_owned()))
        }
        _ => Ok(()),
    }
}

/// Whether the start of `device`, where most formats keep a signature, is all zeros.
fn is_blank(device: &dyn BlockDevice, header_size: u64) -> Result<bool> {
    let mut start = vec![0; device.size().min(header_size).min(AREA_ALIGNMENT) as usize];
    device.read_at(0, &mut start)?;
    Ok(start.iter().all(|&byte| byte == 0))
}

fn copy(source: &dyn BlockDevice, target: &dyn BlockDevice, range: Range<u64>) -> Result<()> {
    let mut buffer = Vec::new();
    for (offset, length) in pieces(range) {
        buffer.resize(length, 0);
        source.read_at(offset, &mut buffer)?;
        target.write_at(offset, &buffer)?;
    }
    Ok(target.flush()?)
}
