//! The three ciphers, with the framing that XML Encryption 1.1 gives them in 5.2 and 5.7.

use std::fmt;
use std::str::FromStr;

use aes::Aes256;
use aes::cipher::{Array, BlockModeDecrypt, BlockModeEncrypt, KeyInit, KeyIvInit};
use aes_gcm::{AeadInOut, Aes256Gcm};
use aes_kw::KwAes256;
use zeroize::Zeroizing;

use super::random;
use crate::{Error, Result};

const BLOCK: usize = 16;
const GCM_NONCE: usize = 12;
const GCM_TAG: usize = 16;
const KW_CHECK: usize = 8;

/// How a wrap key protects the key in a backup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WrapAlgorithm {
    /// `aes256-cbc`, which every IEEE 1619 reader must support. It is not authenticated.
    #[default]
    Aes256Cbc,
    /// `aes256-gcm`, which detects any change to the wrapped key.
    Aes256Gcm,
    /// `kw-aes256` (RFC 3394) around a fresh key, which encrypts the content with `aes256-cbc`.
    /// So the content is not authenticated.
    KwAes256,
}

impl WrapAlgorithm {
    /// Every algorithm.
    pub const ALL: &[Self] = &[Self::Aes256Cbc, Self::Aes256Gcm, Self::KwAes256];

    /// Its name in XML Encryption, such as `aes256-cbc`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Aes256Cbc => "aes256-cbc",
            Self::Aes256Gcm => "aes256-gcm",
            Self::KwAes256 => "kw-aes256",
        }
    }

    pub(super) const fn uri(self) -> &'static str {
        match self {
            Self::Aes256Cbc => "http://www.w3.org/2001/04/xmlenc#aes256-cbc",
            Self::Aes256Gcm => "http://www.w3.org/2009/xmlenc11#aes256-gcm",
            Self::KwAes256 => "http://www.w3.org/2001/04/xmlenc#kw-aes256",
        }
    }

    /// Whether this algorithm can have made `length` bytes from a message that is not empty.
    pub(super) const fn can_produce(self, length: usize) -> bool {
        match self {
            Self::Aes256Cbc => length >= 2 * BLOCK && length.is_multiple_of(BLOCK),
            Self::Aes256Gcm => length > GCM_NONCE + GCM_TAG,
            Self::KwAes256 => length >= BLOCK + KW_CHECK && length.is_multiple_of(KW_CHECK),
        }
    }

    pub(super) fn encrypt(self, key: &[u8; 32], plaintext: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Aes256Cbc => {
                let iv: [u8; BLOCK] = random()?;
                // Only the last byte of padding has a meaning. Repeating it suits PKCS #7 readers.
                let padding = BLOCK - plaintext.len() % BLOCK;
                let mut output = [&iv, plaintext, &[padding as u8; BLOCK][..padding]].concat();
                let (blocks, _) = Array::slice_as_chunks_mut(&mut output[BLOCK..]);
                cbc::Encryptor::<Aes256>::new(key.into(), &iv.into()).encrypt_blocks(blocks);
                Ok(output)
            }
            Self::Aes256Gcm => {
                let nonce: [u8; GCM_NONCE] = random()?;
                let mut output = [&nonce, plaintext].concat();
                let body = (&mut output[GCM_NONCE..]).into();
                let tag =
                    Aes256Gcm::new(key.into()).encrypt_inout_detached(&nonce.into(), &[], body);
                output.extend(tag.expect("a key is far below GCM's limit"));
                Ok(output)
            }
            Self::KwAes256 => {
                let mut output = vec![0; plaintext.len() + KW_CHECK];
                let wrapped = KwAes256::new(key.into()).wrap_key(plaintext, &mut output);
                wrapped.expect("a content key is whole blocks");
                Ok(output)
            }
        }
    }

    pub(super) fn decrypt(self, key: &[u8; 32], ciphertext: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        match self {
            Self::Aes256Cbc => {
                let (iv, body) = ciphertext.split_first_chunk::<BLOCK>()?;
                let mut output = Zeroizing::new(body.to_vec());
                let (blocks, _) = Array::slice_as_chunks_mut(&mut output);
                cbc::Decryptor::<Aes256>::new(key.into(), iv.into()).decrypt_blocks(blocks);
                let padding = usize::from(*output.last()?);
                output.truncate(body.len().checked_sub(padding)?);
                (1..=BLOCK).contains(&padding).then_some(output)
            }
            Self::Aes256Gcm => {
                let (nonce, rest) = ciphertext.split_first_chunk::<GCM_NONCE>()?;
                let (body, tag) = rest.split_last_chunk::<GCM_TAG>()?;
                let mut output = Zeroizing::new(body.to_vec());
                let (cipher, body) = (Aes256Gcm::new(key.into()), output.as_mut_slice().into());
                cipher.decrypt_inout_detached(nonce.into(), &[], body, tag.into()).ok()?;
                Some(output)
            }
            Self::KwAes256 => {
                let mut output = Zeroizing::new(vec![0; ciphertext.len().checked_sub(KW_CHECK)?]);
                KwAes256::new(key.into()).unwrap_key(ciphertext, &mut output).ok()?;
                Some(output)
            }
        }
    }

    pub(super) fn refusal(name: &str) -> String {
        format!("\"{name}\" is none of aes256-cbc, aes256-gcm and kw-aes256")
    }
}

impl fmt::Display for WrapAlgorithm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for WrapAlgorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().copied().find(|algorithm| algorithm.name() == name);
        found.ok_or_else(|| Error::invalid("EncryptionMethod", Self::refusal(name)))
    }
}
