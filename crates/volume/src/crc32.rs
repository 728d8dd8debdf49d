//! CRC-32 as in zlib, a bit at a time: it is fed keys, which a table would show in the cache.

pub(crate) const START: u32 = u32::MAX;

/// The register after one more byte.
pub(crate) fn step(register: u32, byte: u8) -> u32 {
    (0..8).fold(register ^ u32::from(byte), |register, _| {
        register >> 1 ^ 0xedb8_8320 & (register & 1).wrapping_neg()
    })
}

pub(crate) fn crc32(bytes: &[u8]) -> u32 {
    !bytes.iter().copied().fold(START, step)
}
