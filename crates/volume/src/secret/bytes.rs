use std::io::{self, Read};
use std::ops::{Deref, DerefMut};

use ctutils::CtEq;

use super::fill_random;
use super::pages::Pages;
use crate::Result;

/// Secret bytes in pages of their own.
pub(crate) struct SecretBytes {
    pages: Pages,
    length: usize,
}

impl SecretBytes {
    pub(crate) fn zeroed(length: usize) -> Self {
        Self { pages: Pages::locked(length), length }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Self::zeroed(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }

    pub(crate) fn random(length: usize) -> Result<Self> {
        let mut bytes = Self::zeroed(length);
        fill_random(&mut bytes)?;
        Ok(bytes)
    }

    /// Unlike `read_to_end`, leaves no copy behind as the buffer grows.
    pub(crate) fn read_from(mut reader: impl Read, limit: usize) -> io::Result<Self> {
        let mut secret = Self::zeroed(0);
        while secret.length <= limit {
            if secret.length == secret.pages.len() {
                let mut larger = Pages::locked(2 * secret.length);
                larger[..secret.length].copy_from_slice(&secret);
                secret.pages = larger;
            }
            match reader.read(&mut secret.pages[secret.length..]) {
                Ok(0) => return Ok(secret),
                Ok(count) => secret.length += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let message = format!("it is longer than the limit of {limit} bytes");
        Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
    }
}

impl Deref for SecretBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.pages[..self.length]
    }
}

impl DerefMut for SecretBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.pages[..self.length]
    }
}

impl Clone for SecretBytes {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl PartialEq for SecretBytes {
    fn eq(&self, other: &Self) -> bool {
        self[..].ct_eq(&other[..]).to_bool()
    }
}

impl Eq for SecretBytes {}
