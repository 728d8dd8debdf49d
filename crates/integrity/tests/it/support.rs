use std::sync::Arc;

use sectorlock_block::{BlockDevice, MemoryDevice, Unaligned};
use sectorlock_integrity::{
    Aead, AeadAlgorithm, Checksum, ChecksumAlgorithm, EncryptThenMac, FormatOptions, HashAlgorithm,
    IntegrityDevice, Iv, Layout, OpenOptions, SectorAuthenticator,
};
use sectorlock_modes::xts::XtsAes;
use sectorlock_testkit::seeded_bytes;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Construction {
    Aead(AeadAlgorithm),
    Xts(HashAlgorithm, Iv),
    Checksum(ChecksumAlgorithm),
}

pub(crate) const CRC: Construction = Construction::Checksum(ChecksumAlgorithm::Crc32c);
pub(crate) const AEGIS: Construction = Construction::Aead(AeadAlgorithm::Aegis128);

pub(crate) const CONSTRUCTIONS: [Construction; 10] = [
    Construction::Xts(HashAlgorithm::Sha256, Iv::Plain64 { offset: 0 }),
    Construction::Xts(HashAlgorithm::Sha256, Iv::Random),
    Construction::Xts(HashAlgorithm::Sha512, Iv::Plain64 { offset: 0 }),
    Construction::Xts(HashAlgorithm::Sha512, Iv::Random),
    Construction::Aead(AeadAlgorithm::AesGcm),
    Construction::Aead(AeadAlgorithm::AesGcmSiv),
    Construction::Aead(AeadAlgorithm::ChaCha20Poly1305),
    AEGIS,
    CRC,
    Construction::Checksum(ChecksumAlgorithm::Hmac(HashAlgorithm::Sha256)),
];

impl Construction {
    pub(crate) fn options(self, sector_size: usize) -> FormatOptions {
        let options = match self {
            Self::Aead(algorithm) => FormatOptions::new(algorithm.tag_size(Iv::Random)),
            Self::Xts(hash, iv) => FormatOptions::new(hash.hmac_tag_size(iv)),
            Self::Checksum(algorithm) => FormatOptions::new(algorithm.tag_size()).with_salted(true),
        };
        options.with_sector_size(sector_size)
    }

    pub(crate) fn keyed(self, seed: u64, layout: &Layout) -> Arc<dyn SectorAuthenticator> {
        let key = seeded_bytes(seed, 96);
        match self {
            Self::Aead(algorithm) => {
                let size = *algorithm.key_sizes().last().unwrap();
                Arc::new(Aead::new(algorithm, &key[..size], Iv::Random).unwrap())
            }
            Self::Xts(hash, iv) => {
                let xts = XtsAes::new(&key[..64]).unwrap();
                Arc::new(EncryptThenMac::new(xts, hash, &key[64..], iv).unwrap())
            }
            Self::Checksum(algorithm) => {
                let key = if algorithm.is_keyed() { &key[..] } else { &[] };
                Arc::new(Checksum::new(algorithm, key, layout).unwrap())
            }
        }
    }
}

/// A new volume in memory.
pub(crate) struct Rig {
    pub(crate) disk: Arc<MemoryDevice>,
    pub(crate) layout: Layout,
    pub(crate) keys: Arc<dyn SectorAuthenticator>,
}

impl Rig {
    pub(crate) fn new(construction: Construction, options: &FormatOptions, size: u64) -> Self {
        Self::with_key(construction, options, size, 1)
    }

    pub(crate) fn with_key(
        construction: Construction,
        options: &FormatOptions,
        size: u64,
        seed: u64,
    ) -> Self {
        let disk = Arc::new(MemoryDevice::new(options.device_size_for(size).unwrap()));
        let layout = options.plan(disk.size()).unwrap();
        let keys = construction.keyed(seed, &layout);
        layout.format(&disk, &keys, &mut |_, _| {}).unwrap();
        Self { disk, layout, keys }
    }

    pub(crate) fn open(&self) -> IntegrityDevice {
        self.open_on(self.disk.clone(), &OpenOptions::new())
    }

    pub(crate) fn open_on(
        &self,
        disk: impl BlockDevice + 'static,
        options: &OpenOptions,
    ) -> IntegrityDevice {
        let layout = Layout::read(&disk, 0).unwrap();
        options.open(disk, &layout, self.keys.clone()).unwrap()
    }

    pub(crate) fn peek(&self, offset: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        Unaligned::new(&self.disk).read_at(offset, &mut bytes).unwrap();
        bytes
    }

    pub(crate) fn poke(&self, offset: u64, bytes: &[u8]) {
        Unaligned::new(&self.disk).write_at(offset, bytes).unwrap();
    }

    pub(crate) fn flip(&self, offset: u64, bit: u8) {
        self.poke(offset, &[self.peek(offset, 1)[0] ^ 1 << bit]);
    }
}

#[track_caller]
pub(crate) fn contents(device: &dyn BlockDevice) -> Vec<u8> {
    let mut bytes = vec![1; device.size() as usize];
    device.read_at(0, &mut bytes).unwrap();
    bytes
}
