//! The signatures by which filesystems, partition tables and other formats are known.
//!
//! They are looked for in ciphertext and in what a wrong key decrypts, so each test is strict
//! enough that random bytes pass it less than once in 2^32.

use sectorlock_block::{BlockDevice, Unaligned};

/// A format that the start of a device shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// Its name, to follow "it looks like".
    pub name: &'static str,
    /// What sort of thing it is.
    pub kind: SignatureKind,
    /// The largest device sector that Linux mounts it from, if that is known.
    pub largest_sector: Option<usize>,
}

/// What sort of thing a [`Signature`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SignatureKind {
    /// A filesystem, or something else that has tables near its start.
    Structured,
    /// Compressed or encrypted data, which may look random after its first sector.
    Opaque,
    /// A LUKS header.
    Luks,
    /// A partition table, whose partitions may hold anything.
    PartitionTable,
}

use SignatureKind::{Luks, Opaque, PartitionTable, Structured};

/// The name, the kind, and the bytes at an offset.
const MAGIC: &[(&str, SignatureKind, usize, &[u8])] = &[
    ("a LUKS volume", Luks, 0, b"LUKS\xba\xbe"),
    ("a BitLocker volume", Opaque, 3, b"-FVE-FS-"),
    ("a dm-integrity volume", Structured, 0, b"integrt\0"),
    ("F2FS", Structured, 1024, &0xF2F5_2010_u32.to_le_bytes()),
    ("EROFS", Opaque, 1024, &0xE0F5_E1E2_u32.to_le_bytes()),
    ("SquashFS", Opaque, 0, b"hsqs"),
    ("ISO 9660", Structured, 0x8001, b"CD001"),
    ("UDF", Structured, 0x8001, b"BEA01"),
    ("HFS+", Structured, 1024, b"H+\0\x04"),
    ("HFS+", Structured, 1024, b"HX\0\x05"),
    ("APFS", Structured, 32, b"NXSB"),
    ("JFS", Structured, 0x8000, b"JFS1"),
    ("ReiserFS", Structured, 0x1_0034, b"ReIsEr"),
    ("ZFS", Structured, 0x400c, b"\0\0\0\x24\0\0\0\x20\0\0\0\x07version"),
    ("an LVM physical volume", Structured, 512, b"LABELONE"),
    ("a member of a RAID array", Structured, 0, &0xA92B_4EFC_u32.to_le_bytes()),
    ("a member of a RAID array", Structured, 4096, &0xA92B_4EFC_u32.to_le_bytes()),
    // It ends the first page, whose size depends on the machine.
    ("swap space", Opaque, 0x1000 - 10, b"SWAPSPACE2"),
    ("swap space", Opaque, 0x4000 - 10, b"SWAPSPACE2"),
    ("swap space", Opaque, 0x1_0000 - 10, b"SWAPSPACE2"),
    ("a hibernation image", Opaque, 0x1000 - 10, b"S1SUSPEND"),
    ("a QCOW disk image", Structured, 0, b"QFI\xfb"),
    ("a VHDX disk image", Structured, 0, b"vhdxfile"),
    ("a VHD disk image", Structured, 0, b"conectix"),
    ("a VMDK disk image", Structured, 0, b"KDMV"),
    ("a VDI disk image", Structured, 64, &0xBEDA_107F_u32.to_le_bytes()),
    ("a tar archive", Opaque, 257, b"ustar"),
    ("a partition table", PartitionTable, 512, b"EFI PART"),
    ("a partition table", PartitionTable, 4096, b"EFI PART"),
];

impl Signature {
    /// How much of the start of a device holds every signature.
    pub const HEAD: usize = 128 << 10;

    /// The likeliest format of `device`. One that cannot be read shows none.
    pub fn find(device: &dyn BlockDevice) -> Option<Self> {
        Self::all_at(device, 0).into_iter().next()
    }

    /// Every format that begins at `offset`, the likeliest first.
    pub(crate) fn all_at(device: &dyn BlockDevice, offset: u64) -> Vec<Self> {
        let mut head = vec![0; Self::HEAD];
        let length = device.size().saturating_sub(offset).min(Self::HEAD as u64) as usize;
        match Unaligned::new(device).read_at(offset, &mut head[..length]) {
            Ok(()) => Head(&head).signatures().collect(),
            Err(_) => Vec::new(),
        }
    }
}

struct Head<'a>(&'a [u8]);

impl Head<'_> {
    fn signatures(&self) -> impl Iterator<Item = Signature> {
        let sized = self.filesystems().into_iter().filter(|row| row.1).map(|(name, _, sector)| {
            let largest_sector = Some(sector).filter(|&size| size.is_power_of_two() && size >= 512);
            Signature { name, kind: Structured, largest_sector }
        });
        let found = MAGIC.iter().filter(|(_, _, offset, magic)| self.has(*offset, magic));
        let mbr = self.has_mbr().then_some(("a partition table", PartitionTable));
        let others = found.map(|&(name, kind, ..)| (name, kind)).chain(mbr);
        sized.chain(others.map(|(name, kind)| Signature { name, kind, largest_sector: None }))
    }

    /// Those that record a sector or block size: the name, whether it is there, and that size.
    fn filesystems(&self) -> [(&'static str, bool, usize); 6] {
        let bytes = self.0;
        let little = |at: usize| usize::from(u16::from_le_bytes([bytes[at], bytes[at + 1]]));
        let big = |at: usize| usize::from(u16::from_be_bytes([bytes[at], bytes[at + 1]]));
        let power = |at: usize| 1_usize.checked_shl(bytes[at].into()).unwrap_or(0);
        // The magic number, and the logarithm of a block size from 1 to 64 KiB.
        let is_ext = self.has(1080, b"\x53\xef") && bytes[1048] <= 6 && self.has(1049, &[0; 3]);
        // The jump, the sector size, the number of tables and the media type.
        let is_fat = matches!(bytes[0], 0xeb | 0xe9)
            && matches!(little(11), 512 | 1024 | 2048 | 4096)
            && matches!(bytes[16], 1 | 2)
            && bytes[21] >= 0xf0;
        [
            ("ext4", is_ext, power(1048).saturating_mul(1024)),
            ("XFS", self.has(0, b"XFSB"), big(102)),
            ("Btrfs", self.has(0x1_0040, b"_BHRfS_M"), 4096),
            ("NTFS", self.has(3, b"NTFS    "), little(11)),
            ("exFAT", self.has(3, b"EXFAT   "), power(108)),
            ("FAT", is_fat || self.has(54, b"FAT1") || self.has(82, b"FAT32"), little(11)),
        ]
    }

    fn has_mbr(&self) -> bool {
        let mut entries = self.0[446..510].chunks(16);
        self.has(510, b"\x55\xaa") && entries.all(|entry| matches!(entry[0], 0 | 0x80))
    }

    fn has(&self, offset: usize, magic: &[u8]) -> bool {
        self.0[offset..].starts_with(magic)
    }
}

#[cfg(test)]
mod tests {
    use sectorlock_block::MemoryDevice;

    use super::*;

    #[test]
    fn two_bytes_of_magic_in_noise_are_no_signature() {
        for seed in 0..50 {
            let mut noise = sectorlock_testkit::seeded_bytes(seed, Signature::HEAD);
            noise[510..512].copy_from_slice(b"\x55\xaa");
            noise[1080..1082].copy_from_slice(b"\x53\xef");
            assert_eq!(Signature::find(&MemoryDevice::from_bytes(&noise)), None);
        }
    }
}
