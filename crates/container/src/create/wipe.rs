//! The two ends of a device, where other formats keep their signatures and keys.

use crate::Result;
use crate::block::BlockDevice;
use crate::stream::CHUNK;

/// A LUKS2 header of the usual size, with its key slots.
const START: u64 = 16 << 20;
/// The backup of a GPT, and the labels of RAID arrays and ZFS.
const END: u64 = 2 << 20;

/// Whether both ends hold only zeros. An encrypted header is known by nothing else.
pub(super) fn is_blank(device: &dyn BlockDevice) -> Result<bool> {
    let mut is_blank = true;
    for_each_used_chunk(device, |_, _| {
        is_blank = false;
        Ok(())
    })?;
    Ok(is_blank)
}

/// Zeroes both ends, so that nothing takes the device for what it held before.
pub(super) fn wipe_signatures(device: &dyn BlockDevice) -> Result<()> {
    for_each_used_chunk(device, |offset, chunk| {
        chunk.fill(0);
        Ok(device.write_at(offset, chunk)?)
    })
}

/// Chunks of zeros are passed over, so that a sparse device stays sparse.
fn for_each_used_chunk(
    device: &dyn BlockDevice,
    mut visit: impl FnMut(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let (size, step) = (device.size(), CHUNK.next_multiple_of(device.sector_size()));
    let start = size.min(START.next_multiple_of(step as u64));
    let end = (size.saturating_sub(END) / step as u64 * step as u64).max(start);
    let (mut buffer, zeros) = (vec![0; step], vec![0; step]);
    for offset in (0..start).step_by(step).chain((end..size).step_by(step)) {
        let chunk = &mut buffer[..(size - offset).min(step as u64) as usize];
        // A worn sector may take a write all the same.
        if device.read_at(offset, chunk).is_err() || *chunk != zeros[..chunk.len()] {
            visit(offset, chunk)?;
        }
    }
    Ok(())
}
