//! Reading little-endian fields, and the entries that metadata and key files are made of.

use sectorlock_block::{BlockDevice, Unaligned};

use crate::Result;

/// The kinds of value that an entry holds.
pub(super) mod kind {
    pub(in crate::bitlocker) const KEY: u64 = 1;
    pub(in crate::bitlocker) const TEXT: u64 = 2;
    pub(in crate::bitlocker) const STRETCH: u64 = 3;
    pub(in crate::bitlocker) const SEALED_KEY: u64 = 5;
    pub(in crate::bitlocker) const PROTECTOR: u64 = 8;
    pub(in crate::bitlocker) const EXTERNAL_KEY: u64 = 9;
    pub(in crate::bitlocker) const VIRTUALISATION: u64 = 15;
}

/// The number of `width` bytes at `offset`. Bytes past the end count as zeros.
pub(super) fn number(bytes: &[u8], offset: usize, width: usize) -> u64 {
    after(bytes, offset).iter().take(width).rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

pub(super) fn after(bytes: &[u8], offset: usize) -> &[u8] {
    bytes.get(offset..).unwrap_or_default()
}

/// Up to `length` bytes: fewer if the device ends first.
pub(super) fn read(device: &dyn BlockDevice, offset: u64, length: u64) -> Result<Vec<u8>> {
    let device = Unaligned::new(device);
    let mut bytes = vec![0; length.min(device.size().saturating_sub(offset)) as usize];
    if !bytes.is_empty() {
        device.read_at(offset, &mut bytes)?;
    }
    Ok(bytes)
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    /// What the value is for.
    pub(super) role: u64,
    pub(super) kind: u64,
    pub(super) value: &'a [u8],
}

/// Each is its size, role, kind and version in 16 bits apiece, then its value.
pub(super) fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let entry = bytes.split_off(..number(bytes, 0, 2) as usize)?;
        Some(Entry { role: number(entry, 2, 2), kind: number(entry, 4, 2), value: entry.get(8..)? })
    })
}

/// The value of the first entry of this kind.
pub(super) fn value_of(bytes: &[u8], kind: u64) -> Option<&[u8]> {
    entries(bytes).find(|entry| entry.kind == kind).map(|entry| entry.value)
}

/// The key in the first entry that holds one in the clear, after its 32-bit method.
pub(super) fn key_in(bytes: &[u8]) -> Option<&[u8]> {
    value_of(bytes, kind::KEY)?.get(4..)
}

/// The entries of a data set, which follow a 48-byte header that begins with the whole size.
pub(super) fn data_set(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(48..number(bytes, 0, 4) as usize)
}
