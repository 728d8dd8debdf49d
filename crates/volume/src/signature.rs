//! The signatures by which filesystems, partition tables and other formats are known.
//!
//! They are looked for in ciphertext and in what a wrong key decrypts, so each test is strict
//! enough that random bytes pass it at most once in 2^32.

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
    /// How many bytes it takes, if that is known.
    pub size: Option<u64>,
}

/// What sort of thing a [`Signature`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SignatureKind {
    /// A filesystem, an archive, or anything else that is one whole.
    Contents,
    /// A LUKS header.
    Luks,
    /// A partition table, whose partitions may hold anything.
    PartitionTable,
}

use SignatureKind::{Contents, Luks, PartitionTable};

/// The name, the kind, and the bytes at an offset.
const MAGIC: &[(&str, SignatureKind, usize, &[u8])] = &[
    ("a LUKS volume", Luks, 0, b"LUKS\xba\xbe"),
    // LUKS2's second copy, at those of its offsets that are in common use.
    ("a LUKS volume", Luks, 0x4000, b"SKUL\xba\xbe"),
    ("a LUKS volume", Luks, 0x8000, b"SKUL\xba\xbe"),
    ("a LUKS volume", Luks, 0x1_0000, b"SKUL\xba\xbe"),
    ("a BitLocker volume", Contents, 3, b"-FVE-FS-"),
    ("a dm-integrity volume", Contents, 0, b"integrt\0"),
    ("F2FS", Contents, 1024, &0xF2F5_2010_u32.to_le_bytes()),
    ("EROFS", Contents, 1024, &0xE0F5_E1E2_u32.to_le_bytes()),
    ("SquashFS", Contents, 0, b"hsqs"),
    ("cramfs", Contents, 16, b"Compressed ROMFS"),
    ("romfs", Contents, 0, b"-rom1fs-"),
    ("BFS", Contents, 0, &0x1BAD_FACE_u32.to_le_bytes()),
    ("GFS2", Contents, 0x1_0000, &0x0116_1970_u32.to_be_bytes()),
    ("OCFS2", Contents, 0x2000, b"OCFSV2"),
    ("bcache or bcachefs", Contents, 0x1018, b"\xc6\x85\x73\xf6"),
    ("ISO 9660", Contents, 0x8001, b"CD001"),
    ("UDF", Contents, 0x8001, b"BEA01"),
    ("HFS+", Contents, 1024, b"H+\0\x04"),
    ("HFS+", Contents, 1024, b"HX\0\x05"),
    ("APFS", Contents, 32, b"NXSB"),
    ("JFS", Contents, 0x8000, b"JFS1"),
    ("ReiserFS", Contents, 0x1_0034, b"ReIsEr"),
    ("ZFS", Contents, 0x400c, b"\0\0\0\x24\0\0\0\x20\0\0\0\x07version"),
    ("an LVM physical volume", Contents, 512, b"LABELONE"),
    ("a member of a RAID array", Contents, 0, &0xA92B_4EFC_u32.to_le_bytes()),
    ("a member of a RAID array", Contents, 4096, &0xA92B_4EFC_u32.to_le_bytes()),
    // It ends the first page, whose size depends on the machine.
    ("swap space", Contents, 0x1000 - 10, b"SWAPSPACE2"),
    ("swap space", Contents, 0x4000 - 10, b"SWAPSPACE2"),
    ("swap space", Contents, 0x1_0000 - 10, b"SWAPSPACE2"),
    ("a hibernation image", Contents, 0x1000 - 10, b"S1SUSPEND"),
    ("a QCOW disk image", Contents, 0, b"QFI\xfb"),
    ("a VHDX disk image", Contents, 0, b"vhdxfile"),
    ("a VHD disk image", Contents, 0, b"conectix"),
    ("a VMDK disk image", Contents, 0, b"KDMV"),
    ("a VDI disk image", Contents, 64, &0xBEDA_107F_u32.to_le_bytes()),
    ("a tar archive", Contents, 257, b"ustar"),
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
        let found = MAGIC.iter().filter(|(_, _, offset, magic)| self.has(*offset, magic));
        let minix = self.has_minix().then_some(("Minix", Contents));
        let mbr = self.has_mbr().then_some(("a partition table", PartitionTable));
        let others = found.map(|&(name, kind, ..)| (name, kind)).chain(minix).chain(mbr);
        let bare = |(name, kind)| Signature { name, kind, largest_sector: None, size: None };
        self.filesystems().into_iter().flatten().chain(others.map(bare))
    }

    /// Those that record the size of their sectors or blocks, and how many they have.
    fn filesystems(&self) -> [Option<Signature>; 6] {
        let bytes = self.0;
        let number = |bytes: &mut dyn Iterator<Item = &u8>| {
            bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let big = |at: usize, length| number(&mut bytes[at..][..length].iter());
        let little = |at: usize, length| number(&mut bytes[at..][..length].iter().rev());
        let power = |at: usize| 1_u64.checked_shl(bytes[at].into()).unwrap_or(0);
        let found = |name, is_there: bool, unit: u64, units: u64| {
            let is_sector = unit.is_power_of_two() && (512..=1 << 16).contains(&unit);
            let (largest_sector, size) =
                (is_sector.then_some(unit as usize), unit.checked_mul(units));
            is_there.then_some(Signature { name, kind: Contents, largest_sector, size })
        };
        // The magic number, and the logarithm of a block size from 1 to 64 KiB.
        let is_ext = self.has(1080, b"\x53\xef") && little(1048, 4) <= 6;
        let ext_blocks = little(1028, 4) | little(1360, 4) << 32;
        // The jump, the sector size, the number of tables and the media type; or the type's name.
        let is_fat = matches!(bytes[0], 0xeb | 0xe9)
            && matches!(little(11, 2), 512 | 1024 | 2048 | 4096)
            && matches!(bytes[16], 1 | 2)
            && bytes[21] >= 0xf0
            || self.has(54, b"FAT1")
            || self.has(82, b"FAT32");
        [
            found("ext4", is_ext, power(1048).saturating_mul(1024), ext_blocks),
            found(
                "XFS",
                self.has(0, b"XFSB"),
                big(102, 2),
                big(8, 8).saturating_mul(big(4, 4)) / big(102, 2).max(1),
            ),
            found("Btrfs", self.has(0x1_0040, b"_BHRfS_M"), 4096, little(0x1_0070, 8) / 4096),
            // Its backup boot sector follows those that it counts.
            found("NTFS", self.has(3, b"NTFS    "), little(11, 2), little(40, 8).saturating_add(1)),
            found("exFAT", self.has(3, b"EXFAT   "), power(108), little(72, 8)),
            found("FAT", is_fat, little(11, 2), little(19, 2).max(little(32, 4))),
        ]
    }

    /// Its magic numbers are short, so the size of a zone, which is always one block, must fit too.
    fn has_minix(&self) -> bool {
        let is_old = [b"\x7f\x13", b"\x8f\x13", b"\x68\x24", b"\x78\x24"]
            .iter()
            .any(|magic| self.has(1040, *magic) && self.has(1034, &[0; 2]) && self.0[1043] == 0);
        is_old || self.has(1048, b"\x5a\x4d\0\0") && self.has(1036, &[0; 2])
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
