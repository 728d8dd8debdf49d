//! The fixed structures of the format, as the kernel's `Documentation/filesystems/ext4` gives them.

pub(crate) mod bitmap;
pub(crate) mod checksum;
pub(crate) mod descriptor;
pub(crate) mod features;
pub(crate) mod inode;
pub(crate) mod layout;
pub(crate) mod superblock;

/// What a check of one block found, and the words for it. The caller knows whose block it is.
pub(crate) type Finding = (crate::Defect, &'static str);

pub(crate) fn read_u16(bytes: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([bytes[at], bytes[at + 1]])
}

pub(crate) fn read_u32(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

pub(crate) fn write_u16(bytes: &mut [u8], at: usize, value: u16) {
    bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
}

pub(crate) fn write_u32(bytes: &mut [u8], at: usize, value: u32) {
    bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
}
