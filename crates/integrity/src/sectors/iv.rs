//! IVs, and the associated data that dm-crypt authenticates with each sector.

use sectorlock_modes::Tweak;

use super::Sectors;
use crate::Result;
use crate::error::fill_random;

/// Where each sector's IV comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Iv {
    /// From the system, afresh for every write. It is stored after the authentication tag.
    Random,
    /// The sector's number plus an offset, as dm-crypt's `plain64`.
    ///
    /// Rewriting a sector repeats its IV. XTS is made for that, but **it breaks an
    /// [`Aead`](crate::Aead)** other than AES-GCM-SIV: use it there only to read old volumes.
    Plain64 {
        /// What is added to each number.
        offset: u64,
    },
}

/// An [`Iv`] for a construction with these sizes of tag and IV.
#[derive(Clone, Copy, Debug)]
pub(super) struct Framing {
    pub(super) iv: Iv,
    pub(super) iv_size: usize,
    pub(super) mac_size: usize,
}

/// What a tag covers ahead of the sector: its number and then its whole IV, or a salt and its number.
pub(super) struct AssociatedData {
    bytes: [u8; 24],
    length: usize,
}

impl AssociatedData {
    pub(super) const NONE: Self = Self { bytes: [0; 24], length: 0 };

    /// `salt` has at most 16 bytes.
    pub(super) fn salted(salt: &[u8], number: u64) -> Self {
        let mut bytes = [0; 24];
        bytes[..salt.len()].copy_from_slice(salt);
        bytes[salt.len()..][..8].copy_from_slice(&number.to_le_bytes());
        Self { bytes, length: salt.len() + 8 }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub(super) fn iv(&self) -> &[u8] {
        &self.bytes[8..self.length]
    }

    pub(super) fn tweak(&self) -> Tweak {
        std::array::from_fn(|i| self.bytes[8 + i])
    }
}

impl Framing {
    pub(super) fn tag_size(self) -> usize {
        self.mac_size + if self.iv == Iv::Random { self.iv_size } else { 0 }
    }

    /// Puts a new IV in each tag that stores one, with one system call for all.
    pub(super) fn draw_ivs(self, tags: &mut [u8]) -> Result<()> {
        if self.iv != Iv::Random {
            return Ok(());
        }
        // They are drawn side by side at the start, then spread out from the last one back.
        let count = tags.len() / self.tag_size();
        fill_random(&mut tags[..count * self.iv_size])?;
        for index in (0..count).rev() {
            let drawn = index * self.iv_size..(index + 1) * self.iv_size;
            tags.copy_within(drawn, index * self.tag_size() + self.mac_size);
        }
        Ok(())
    }

    pub(super) fn associated_data(self, at: Sectors, index: usize, tag: &[u8]) -> AssociatedData {
        let number = at.number(index);
        let mut bytes = [0; 24];
        bytes[..8].copy_from_slice(&number.to_le_bytes());
        match self.iv {
            Iv::Random => bytes[8..][..self.iv_size].copy_from_slice(&tag[self.mac_size..]),
            Iv::Plain64 { offset } => {
                bytes[8..16].copy_from_slice(&number.wrapping_add(offset).to_le_bytes());
            }
        }
        AssociatedData { bytes, length: 8 + self.iv_size }
    }
}
