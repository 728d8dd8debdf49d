//! Restoring a header backup, without destroying the only key to something else.

use base64::prelude::{BASE64_STANDARD, Engine};
use sectorlock_block::{BlockDevice, Unaligned};

use super::backup::copy;
use super::metadata::Metadata;
use super::wrapping::KeyDigest;
use super::{LuksHeader, enlarge, load, pieces};
use crate::{Error, Format, Result, Signature, SignatureKind};

const SECTOR: usize = 512;

impl<D: BlockDevice> LuksHeader<D> {
    /// Writes this header, a backup, over that of `device`, whose key slots are lost. If it is
    /// interrupted, run it again. For a [detached](Self::is_detached) header, `device` is the
    /// header's own, never that of the data.
    ///
    /// # Errors
    /// [`Error::WouldOverwrite`] if the device holds another volume's header or format, or has a key slot
    /// while the backup has none that is whole. The same if no header
    /// can be read, unless the backup's UUID or some of its key material is still there, or all that
    /// would change is zeros. Otherwise as [`force_restore_to`](Self::force_restore_to).
    pub fn restore_to(&self, device: &dyn BlockDevice) -> Result<()> {
        restore(&self.device, device, false)
    }

    /// As [`restore_to`](Self::restore_to), whatever the device holds.
    ///
    /// # Errors
    /// [`Error::InvalidOption`] if the device's own header has another layout, a backup with
    /// requirements, or if a device fails.
    pub fn force_restore_to(&self, device: &dyn BlockDevice) -> Result<()> {
        restore(&self.device, device, true)
    }
}

fn restore(backup: &dyn BlockDevice, device: &dyn BlockDevice, force: bool) -> Result<()> {
    let device = Unaligned::new(device);
    let (_, saved) = load(backup)?;
    saved.check_requirements()?;
    let mut signatures = Signature::all_at(&device, 0).into_iter();
    if let Some(other) = signatures.find(|found| found.kind != SignatureKind::Luks && !force) {
        return Err(Error::WouldOverwrite(other.name.to_owned()));
    }
    match load(&device) {
        Ok((_, current)) => {
            check_replaceable(&current, &saved, force)?;
            if !force && !holds_a_key(&saved, backup) && holds_a_key(&current, &device) {
                let what = "the only key slots: those of the backup are erased or blank";
                return Err(Error::WouldOverwrite(what.to_owned()));
            }
        }
        Err(error @ Error::Unsupported(_)) if !force => return Err(error),
        Err(error) if !force && !is_place_of(&saved, backup, &device)? => {
            let what = match error {
                Error::Unrecognised => "data that is no LUKS header",
                _ => "a header that is damaged",
            };
            return Err(Error::WouldOverwrite(format!(
                "{what}, and matches no part of the backup"
            )));
        }
        Err(_) if !force && shows_other_key(&saved, &device) => {
            return Err(Error::WouldOverwrite("a damaged header with another volume key".into()));
        }
        Err(_) => {}
    }
    enlarge(&device, saved.size)?;
    // Key material first, so that no table ever lists keys that have not arrived.
    let tables = material_start(&saved);
    copy(backup, &device, tables..saved.size)?;
    copy(backup, &device, 0..tables)
}

fn check_replaceable(current: &Metadata, saved: &Metadata, force: bool) -> Result<()> {
    if !force {
        // Half of such a volume has a key that the backup lacks.
        current.check_requirements()?;
    }
    // LUKS1's size follows from its table of key slots, where damage has no checksum to show it.
    let is_own_luks1 = current.format == Format::Luks1 && current.uuid == saved.uuid;
    let sizes_agree = current.size == saved.size || is_own_luks1;
    if current.segment.offset != saved.segment.offset || !sizes_agree {
        return Err(Error::invalid(
            "the backup is of another volume: its payload offset or header size differs",
        ));
    }
    let differ = |part: fn(&KeyDigest) -> &[u8]| {
        current.digest.as_ref().map(part) != saved.digest.as_ref().map(part)
    };
    // LUKS1 has no checksum, so there a different digest may be the very damage to mend. But a new
    // key comes with a new salt.
    let has_other_key = differ(|digest| &digest.value)
        && (current.format != Format::Luks1 || differ(|digest| &digest.salt));
    match (current.uuid == saved.uuid, has_other_key) {
        (false, _) if !force => {
            let uuid = current.uuid.escape_debug();
            Err(Error::WouldOverwrite(format!("the header of another volume, with UUID {uuid}")))
        }
        (true, true) if !force => {
            Err(Error::WouldOverwrite("a header with another volume key".to_owned()))
        }
        _ => Ok(()),
    }
}

/// Whether damaged LUKS2 tables can still be seen to be those of another key, as after a
/// reencryption. The UUID does not tell.
fn shows_other_key(saved: &Metadata, device: &dyn BlockDevice) -> bool {
    /// Two copies of the largest header.
    const MOST: u64 = 8 << 20;
    let Some(digest) = saved.digest.as_ref().filter(|_| saved.format == Format::Luks2) else {
        return false;
    };
    let mut tables = vec![0; material_start(saved).min(device.size()).min(MOST) as usize];
    for (offset, sector) in (0..).step_by(SECTOR).zip(tables.chunks_mut(SECTOR)) {
        // What cannot be read shows nothing.
        let _ = device.read_at(offset, sector);
    }
    let text = String::from_utf8_lossy(&tables);
    let shows = |part: &[u8]| text.contains(&BASE64_STANDARD.encode(part));
    text.contains("online-reencrypt")
        || text.contains("\"digest\":") && !shows(&digest.value) && !shows(&digest.salt)
}

/// Whether the area that a restore overwrites is blank, or shows that it held the `saved` header.
fn is_place_of(
    saved: &Metadata,
    backup: &dyn BlockDevice,
    device: &dyn BlockDevice,
) -> Result<bool> {
    // Where both versions keep it, and so does LUKS2's second copy.
    const UUID_OFFSET: usize = 168;
    let (uuid, material) = (saved.uuid.as_bytes(), material_start(saved));
    let has_uuid = |sector: &[u8]| {
        !uuid.is_empty() && sector.get(UUID_OFFSET..).is_some_and(|rest| rest.starts_with(uuid))
    };
    let (mut ours, mut found, mut loses_nothing) = (Vec::new(), Vec::new(), true);
    for (start, length) in pieces(0..saved.size.min(device.size())) {
        ours.resize(length, 0);
        found.resize(length, 0);
        backup.read_at(start, &mut ours)?;
        let is_read = device.read_at(start, &mut found).is_ok();
        let sectors = ours.chunks(SECTOR).zip(found.chunks_mut(SECTOR));
        for (offset, (ours, found)) in (start..).step_by(SECTOR).zip(sectors) {
            // What cannot be read is lost already, and may be the very damage to mend.
            if !is_read && device.read_at(offset, found).is_err() {
                continue;
            }
            let found = &*found;
            // Key material is random, so no other volume has a sector of it.
            let is_material = offset >= material && found.iter().any(|&byte| byte != found[0]);
            if (is_material && found == ours) || (has_uuid(ours) && has_uuid(found)) {
                return Ok(true);
            }
            loses_nothing &= found == ours || found.iter().all(|&byte| byte == 0);
        }
    }
    Ok(loses_nothing)
}

fn holds_a_key(header: &Metadata, device: &dyn BlockDevice) -> bool {
    header.bound().any(|slot| slot.may_open(device))
}

/// Where the tables end and the first key slot begins.
fn material_start(header: &Metadata) -> u64 {
    header.slots.iter().map(|slot| slot.area.start).fold(header.size, u64::min)
}
