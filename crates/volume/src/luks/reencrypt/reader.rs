//! Reading a volume in mid-reencryption. An interrupted hotzone is recovered in memory alone.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use sectorlock_block::{self as block, BlockDevice, Operation, Unaligned, check_read};

use super::ciphers::Ciphers;
use super::unlock::Keys;
use super::{Device, State};
use crate::error::check_not_truncated;
use crate::luks::LuksHeader;
use crate::open::Opener;
use crate::volume::Payload;
use crate::{Credential, Error, Result, Unlocked};

/// Makes the refusals that concern the part which has the old key.
pub(in crate::luks) fn check_readable(state: &State, device_size: u64) -> Result<()> {
    state.old.segment.check_fits(device_size)?;
    if state.is_complete() {
        return Ok(());
    }
    state.old.segment.spec()?;
    // A segment that reaches to the end of the device has at least one sector.
    let least = state.end.unwrap_or(state.hotzone.end.saturating_add(state.unit()));
    check_not_truncated(device_size, state.old.segment.offset.saturating_add(least))
}

/// The key that is given back is the new one. `detached` is the device of `header`, unless the data
/// is on it too.
pub(in crate::luks) fn unlock_for_reading(
    header: &LuksHeader<&dyn BlockDevice>,
    state: &State,
    detached: Option<Arc<dyn BlockDevice>>,
    credential: &Credential,
    only_slot: Option<u32>,
) -> Result<(Unlocked, Opener)> {
    let Credential::Passphrase(passphrase) = credential else { return Err(Error::Reencrypting) };
    let (keys, slot) =
        Keys::unlock(&header.metadata, state, &header.device, passphrase, only_slot)?;
    let unlocked = Unlocked { key: keys.new.clone(), key_slot: Some(slot), info: header.info() };
    if state.is_complete() {
        return Ok((unlocked, header.segment().clone().into_opener()));
    }
    let state = state.clone();
    let open: Opener = Box::new(move |data, _, _| {
        let data = Arc::<dyn BlockDevice>::from(data);
        Ok(Payload::Encrypted(Box::new(Reader {
            ciphers: Ciphers::new(&state, &keys)?,
            size: state.size(data.size()),
            header: Unaligned::new(detached.unwrap_or(data.clone())),
            data: Unaligned::new(data),
            state,
        })))
    });
    Ok((unlocked, open))
}

struct Reader {
    header: Device,
    data: Device,
    state: State,
    ciphers: Ciphers,
    size: u64,
}

impl Reader {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let Self { header, data, state, ciphers, size } = self;
        let hotzone = &state.hotzone;
        let sides = [(0..hotzone.start, &ciphers.new), (hotzone.end..*size, &ciphers.old)];
        for (part, cipher) in sides {
            read_part(part, cipher.sector_size, offset, buffer, |offset, sectors| {
                data.read_at(state.old.segment.offset + offset, sectors)?;
                cipher.decrypt(offset, sectors)
            })?;
        }
        read_part(hotzone.clone(), state.block_size(), offset, buffer, |offset, blocks| {
            state.read_old((header, data), ciphers, offset, blocks, false)?;
            ciphers.old.decrypt(offset, blocks)
        })
    }
}

/// Fills as much of `buffer` as lies in `part`, with a `read` that takes whole units of that part.
fn read_part(
    part: Range<u64>,
    unit: u64,
    offset: u64,
    buffer: &mut [u8],
    read: impl FnOnce(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let (start, end) = (offset.max(part.start), (offset + buffer.len() as u64).min(part.end));
    if start >= end {
        return Ok(());
    }
    let wanted = &mut buffer[(start - offset) as usize..(end - offset) as usize];
    let before = (start - part.start) % unit;
    let length = (before + end - start).next_multiple_of(unit) as usize;
    if length == wanted.len() {
        return read(start, wanted);
    }
    let mut whole = vec![0; length];
    read(start - before, &mut whole)?;
    wanted.copy_from_slice(&whole[before as usize..][..wanted.len()]);
    Ok(())
}

impl BlockDevice for Reader {
    fn size(&self) -> u64 {
        self.size
    }

    fn sector_size(&self) -> usize {
        self.state.new.segment.sector_size
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> block::Result<()> {
        check_read(self, offset, buffer.len() as u64)?;
        self.read(offset, buffer).map_err(|error| match error {
            Error::Device(error) => error,
            other => block::Error::io(Operation::Read, offset, io::Error::from(other)),
        })
    }

    fn write_at(&self, _offset: u64, _data: &[u8]) -> block::Result<()> {
        Err(block::Error::ReadOnly)
    }

    fn flush(&self) -> block::Result<()> {
        Ok(())
    }
}
