use hmac::digest::{FixedOutput, Update};
use hmac::{Hmac, KeyInit};
use sha1::Sha1;
use sha2::Sha512;

use super::iv::AssociatedData;
use super::sha256::MultiSha256;
use super::stack::with_stack_wiped;

/// The longest digest.
pub(super) const MAX_DIGEST: usize = 64;

/// A digest, followed by zeros.
pub(super) type Digest = [u8; MAX_DIGEST];

/// A hash function, on its own or under HMAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HashAlgorithm {
    /// SHA-1, for volumes that have it already.
    Sha1,
    /// SHA-256.
    Sha256,
    /// SHA-512.
    Sha512,
}

impl HashAlgorithm {
    /// The size of a digest in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
            Self::Sha512 => 64,
        }
    }
}

/// A hash or an HMAC that is ready for a message.
pub(super) enum Hasher {
    Sha1(Sha1),
    /// The hash or its HMAC.
    Sha256(MultiSha256),
    Sha512(Sha512),
    HmacSha1(Hmac<Sha1>),
    HmacSha512(Hmac<Sha512>),
}

impl Hasher {
    pub(super) fn plain(hash: HashAlgorithm) -> Self {
        match hash {
            HashAlgorithm::Sha1 => Self::Sha1(Sha1::default()),
            HashAlgorithm::Sha256 => Self::Sha256(MultiSha256::plain()),
            HashAlgorithm::Sha512 => Self::Sha512(Sha512::default()),
        }
    }

    pub(super) fn hmac(hash: HashAlgorithm, key: &[u8]) -> Self {
        fn keyed<H: KeyInit>(key: &[u8]) -> H {
            H::new_from_slice(key).expect("HMAC takes a key of any length")
        }
        match hash {
            HashAlgorithm::Sha1 => Self::HmacSha1(keyed(key)),
            HashAlgorithm::Sha256 => Self::Sha256(MultiSha256::hmac(key)),
            HashAlgorithm::Sha512 => Self::HmacSha512(keyed(key)),
        }
    }

    /// The digest of each prefix followed by its sector, which has `size` bytes of `data`.
    pub(super) fn digests(
        &self,
        prefixes: &[AssociatedData],
        data: &[u8],
        size: usize,
    ) -> Vec<Digest> {
        let messages = prefixes.iter().map(AssociatedData::bytes).zip(data.chunks_exact(size));
        // An HMAC's starting states are as good as its key.
        with_stack_wiped(|| match self {
            Self::Sha1(start) => messages.map(|message| finish(start, message)).collect(),
            Self::Sha256(start) => start.digests(prefixes, data, size),
            Self::Sha512(start) => messages.map(|message| finish(start, message)).collect(),
            Self::HmacSha1(start) => messages.map(|message| finish(start, message)).collect(),
            Self::HmacSha512(start) => messages.map(|message| finish(start, message)).collect(),
        })
    }
}

fn finish<H: Update + FixedOutput + Clone>(start: &H, (prefix, sector): (&[u8], &[u8])) -> Digest {
    let (digest, mut padded) = (start.clone().chain(prefix).chain(sector).finalize_fixed(), [0; _]);
    padded[..digest.len()].copy_from_slice(&digest);
    padded
}
