use sectorlock_block::BlockDevice;
use sectorlock_integrity::{
    Aead, AeadAlgorithm, EncryptThenMac, HashAlgorithm, Iv, Layout, SectorAuthenticator,
};

use crate::crypt::Segment;
use crate::error::check_not_truncated;
use crate::secret::{Protected, with_stack_wiped};
use crate::{CipherSpec, Error, Integrity, Result, VolumeKey};

/// A cipher and an integrity that LUKS2 can put together.
#[derive(Clone, Debug)]
pub(crate) struct Construction {
    pub(crate) spec: CipherSpec,
    kind: Kind,
    iv: Iv,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Aead(AeadAlgorithm),
    XtsThenHmac(HashAlgorithm),
}

impl Construction {
    pub(crate) fn new(spec: &CipherSpec, integrity: Integrity, iv_tweak: u64) -> Result<Self> {
        let kind = match (spec.aead(), integrity.hmac()) {
            (Some(algorithm), _) if spec.own_integrity() == Some(integrity) => {
                Kind::Aead(algorithm)
            }
            (None, Some(hash)) if spec.takes_hmac() => Kind::XtsThenHmac(hash),
            _ => {
                return Err(Error::invalid(format!(
                    "the cipher {spec} does not go with the integrity {}: use aes-xts-plain64 or \
                     aes-xts-random with hmac-sha256 or hmac-sha512, aes-gcm-random or \
                     aegis128-random with aead, or chacha20-random with poly1305",
                    integrity.name()
                )));
            }
        };
        let iv = if spec.has_random_iv() { Iv::Random } else { Iv::Plain64 { offset: iv_tweak } };
        Ok(Self { spec: spec.clone(), kind, iv })
    }

    pub(crate) fn tag_size(&self) -> usize {
        match self.kind {
            Kind::Aead(algorithm) => algorithm.tag_size(self.iv),
            Kind::XtsThenHmac(hash) => hash.hmac_tag_size(self.iv),
        }
    }

    /// The cipher's share of a volume key of `length` bytes. The HMAC's follows it.
    pub(crate) fn cipher_key_length(&self, length: usize) -> usize {
        match self.kind {
            Kind::Aead(_) => length,
            Kind::XtsThenHmac(hash) => length.saturating_sub(hash.size()),
        }
    }

    /// Reads the superblock, which must agree with the header.
    pub(crate) fn layout(&self, segment: &Segment, device: &dyn BlockDevice) -> Result<Layout> {
        let layout = Layout::read(device, segment.offset)?;
        if (layout.tag_size(), layout.sector_size()) != (self.tag_size(), segment.sector_size) {
            let text = "the dm-integrity superblock and the header disagree about tags or sectors";
            return Err(Error::DamagedIntegrity(text.to_owned()));
        }
        if segment.size.is_some_and(|size| size != layout.size()) {
            return Err(Error::Unsupported("an authenticated payload of a fixed size".to_owned()));
        }
        check_not_truncated(device.size(), layout.device_size()).map(|()| layout)
    }

    /// Expands `key` into guarded memory.
    pub(crate) fn keyed(&self, key: &VolumeKey) -> Result<Box<dyn SectorAuthenticator>> {
        let (cipher_key, mac_key) = key.expose().split_at(self.cipher_key_length(key.len()));
        self.spec.check_key_bits(8 * cipher_key.len())?;
        with_stack_wiped(|| -> Result<Box<dyn SectorAuthenticator>> {
            Ok(match self.kind {
                Kind::Aead(algorithm) => {
                    // Planning refuses such a cipher for a new volume, and an old one opens read-only.
                    let aead = Aead::new_allowing_repeated_ivs(algorithm, cipher_key, self.iv)?;
                    Box::new(Protected::new(aead))
                }
                Kind::XtsThenHmac(hash) => {
                    let xts = self.spec.bare_mode(cipher_key)?;
                    Box::new(Protected::new(EncryptThenMac::new(xts, hash, mac_key, self.iv)?))
                }
            })
        })
    }
}
