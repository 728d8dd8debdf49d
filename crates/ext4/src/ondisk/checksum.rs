//! The two CRCs of the format. Neither inverts its result, so one call can seed the next.
//!
//! Under `--cfg sectorlock_fuzzing` both are always zero, so that a mutated image passes them.

const CRC32C_POLYNOMIAL: u32 = 0x82F6_3B78;
const CRC16_POLYNOMIAL: u16 = 0xA001;

pub(crate) fn crc32c(seed: u32, bytes: &[u8]) -> u32 {
    if cfg!(sectorlock_fuzzing) { 0 } else { !crc32c::crc32c_append(!seed, bytes) }
}

/// The checksum of a structure whose own checksum, at `field`, counts as zero.
pub(crate) fn crc32c_without(seed: u32, bytes: &[u8], field: usize) -> u32 {
    crc32c(crc32c(crc32c(seed, &bytes[..field]), &[0; 4]), &bytes[field + 4..])
}

/// Chooses the four bytes at `spare` so that `crc32c(seed, bytes)` is `target`.
pub(crate) fn steer_crc32c(seed: u32, bytes: &mut [u8], spare: usize, target: u32) {
    bytes[spare..spare + 4].fill(0);
    let unshift = |state: u32, _| match state >> 31 {
        0 => state << 1,
        _ => (state ^ CRC32C_POLYNOMIAL) << 1 | 1,
    };
    let needed = bytes[spare..]
        .iter()
        .rfold(target, |state, &byte| (0..8).fold(state, unshift) ^ u32::from(byte));
    let patch = needed ^ crc32c(seed, &bytes[..spare]);
    super::write_u32(bytes, spare, patch);
}

/// Guards group descriptors under `uninit_bg`.
pub(crate) fn crc16(seed: u16, bytes: &[u8]) -> u16 {
    if cfg!(sectorlock_fuzzing) {
        return 0;
    }
    let shift = |state: u16, _| (state >> 1) ^ ((state & 1) * CRC16_POLYNOMIAL);
    bytes.iter().fold(seed, |state, &byte| (0..8).fold(state ^ u16::from(byte), shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn catalogue_check_values() {
        assert_eq!(!crc32c(!0, b"123456789"), 0xE306_9283);
        assert_eq!(crc16(!0, b"123456789"), 0x4B37);
    }

    #[test]
    fn steering_reaches_any_checksum() {
        for (spare, target) in [(0, 0), (17, 0xDEAD_BEEF), (96, !0)] {
            let mut bytes: Vec<u8> = (0..100).collect();
            steer_crc32c(!0, &mut bytes, spare, target);
            assert_eq!(crc32c(!0, &bytes), target);
        }
    }
}
