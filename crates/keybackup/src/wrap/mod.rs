//! Wrapping a key with XML Encryption. What is encrypted is the content of `KeyValue`: the key's
//! Base64 text, not its bytes.

mod algorithm;
mod key;
mod markup;

use std::io;

pub use algorithm::WrapAlgorithm;
pub use key::WrapKey;
use zeroize::Zeroizing;

use crate::{Error, Result, Transform, xml};

/// An `EncryptedData` element.
#[derive(Clone)]
pub(crate) struct WrappedKey {
    pub(crate) key_name: Option<String>,
    /// An `EncryptedKey`. If there is one, the wrap key opens it and it opens the content.
    content_key: Option<Ciphertext>,
    content: Ciphertext,
}

#[derive(Clone)]
struct Ciphertext {
    algorithm: WrapAlgorithm,
    bytes: Vec<u8>,
}

impl Ciphertext {
    fn seal(algorithm: WrapAlgorithm, key: &[u8; 32], plaintext: &[u8]) -> Result<Self> {
        Ok(Self { algorithm, bytes: algorithm.encrypt(key, plaintext)? })
    }

    fn open(&self, key: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        self.algorithm.decrypt(key.try_into().ok()?, &self.bytes)
    }
}

impl WrappedKey {
    pub(crate) fn seal(key: &[u8], wrap_key: &WrapKey, algorithm: WrapAlgorithm) -> Result<Self> {
        let text = xml::encode_base64(key);
        let key_name = Some(wrap_key.name().to_owned());
        if algorithm != WrapAlgorithm::KwAes256 {
            let content = Ciphertext::seal(algorithm, wrap_key.bytes(), text.as_bytes())?;
            return Ok(Self { key_name, content_key: None, content });
        }
        // XML Encryption applies key wrap to keys only, so a fresh one stands between.
        let fresh = Zeroizing::new(random()?);
        Ok(Self {
            key_name,
            content_key: Some(Ciphertext::seal(algorithm, wrap_key.bytes(), &*fresh)?),
            content: Ciphertext::seal(WrapAlgorithm::Aes256Cbc, &fresh, text.as_bytes())?,
        })
    }

    /// Every failure looks the same. Telling bad padding from bad text would let whoever can
    /// submit changed files and see the errors decrypt CBC more easily.
    pub(crate) fn open(&self, with: &WrapKey, transform: Transform) -> Result<Zeroizing<Vec<u8>>> {
        let content = match &self.content_key {
            Some(wrapped) => wrapped.open(with.bytes()).and_then(|key| self.content.open(&key)),
            None => self.content.open(with.bytes()),
        };
        let key = content.and_then(|content| key_in(&content));
        key.filter(|key| key.len() == transform.key_bytes()).ok_or(Error::WrongWrapKey)
    }

    /// The bytes of each `CipherValue`, in the order of the file.
    pub(crate) fn cipher_values(&self) -> Vec<&[u8]> {
        self.content_key.iter().chain([&self.content]).map(|value| &value.bytes[..]).collect()
    }

    pub(crate) fn algorithm(&self) -> WrapAlgorithm {
        // GCM around the content's key does not authenticate the content.
        let outer = self.content_key.as_ref().map(|key| key.algorithm);
        outer.filter(|&outer| outer == WrapAlgorithm::KwAes256).unwrap_or(self.content.algorithm)
    }
}

/// The content is XML still, so it may hold line breaks, references or CDATA.
fn key_in(content: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    let content = str::from_utf8(content).ok()?;
    let element = Zeroizing::new(["<KeyValue>", content, "</KeyValue>"].concat());
    xml::parse(&element, "KeyValue").ok()?.base64().ok()
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}
