//! Signatures of what a payload may hold, to name it in errors and to choose a sector size.

use crate::block::{BlockDevice, Unaligned};

/// How much of the start of a payload holds every signature.
pub(crate) const HEAD: usize = 128 << 10;

/// Something that this crate recognises but does not read.
pub(crate) struct Foreign {
    pub(crate) name: &'static str,
    /// The largest device sector that Linux mounts it from.
    sector: Option<usize>,
}

pub(crate) fn foreign(device: &dyn BlockDevice) -> Option<Foreign> {
    let device = Unaligned::new(device);
    let mut head = vec![0; HEAD];
    let length = device.size().min(HEAD as u64) as usize;
    device.read_at(0, &mut head[..length]).ok()?;

    let has = |offset: usize, magic: &[u8]| head[offset..].starts_with(magic);
    let little = |offset: usize| usize::from(u16::from_le_bytes([head[offset], head[offset + 1]]));
    let (name, sector) = if has(0, b"XFSB") {
        ("XFS", Some(usize::from(u16::from_be_bytes([head[102], head[103]]))))
    } else if has(0x1_0040, b"_BHRfS_M") {
        ("Btrfs", Some(4096))
    } else if has(3, b"NTFS    ") {
        ("NTFS", Some(little(11)))
    } else if has(3, b"EXFAT   ") {
        ("exFAT", 1_usize.checked_shl(head[108].into()))
    } else if has(54, b"FAT") || has(82, b"FAT32") {
        ("FAT", Some(little(11)))
    } else if has(1024, &0xF2F5_2010_u32.to_le_bytes()) {
        ("F2FS", None)
    } else if has(0, b"hsqs") {
        ("SquashFS", None)
    } else if has(0x8001, b"CD001") {
        ("ISO 9660", None)
    } else if has(512, b"LABELONE") {
        ("an LVM physical volume", None)
    } else if has(0, b"LUKS\xba\xbe") {
        ("another LUKS volume", None)
    } else if has(510, &[0x55, 0xaa]) {
        ("a partition table", None)
    } else {
        return None;
    };
    Some(Foreign { name, sector: sector.filter(|bytes| bytes.is_power_of_two() && *bytes >= 512) })
}

/// The largest sector that the filesystem at the start of `device` can sit on, if that is known.
pub(crate) fn largest_sector(device: &dyn BlockDevice) -> Option<usize> {
    match sectorlock_ext4::probe(device) {
        Ok(summary) => Some(summary.block_size as usize),
        Err(_) => foreign(device)?.sector,
    }
}

/// Whether any block in `blocks` is the root directory of an ext filesystem, where the entry for
/// `lost+found` follows those for `.` and `..`. It outlives a destroyed superblock.
pub(crate) fn shows_lost_ext(blocks: &[u8]) -> bool {
    blocks.chunks_exact(1024).any(|block| {
        block.starts_with(&[2, 0, 0, 0, 12, 0, 1]) && block[32..].starts_with(b"lost+found")
    })
}
