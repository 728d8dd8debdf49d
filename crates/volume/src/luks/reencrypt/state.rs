//! What a header in mid-reencryption says.

use std::ops::Range;

use super::Resilience;
use super::unlock::Keys;
use crate::crypt::Segment;
use crate::hash::Hash;
use crate::luks::wrapping::KeyDigest;
use crate::secret::SecretBytes;
use crate::{Error, Kdf, Result, VolumeKey};

/// What is digested holds random keys, so stretching it would gain nothing.
const DIGEST_ITERATIONS: u32 = 1000;

#[derive(Clone, Debug)]
pub(in crate::luks) struct State {
    /// The key slot of the type `reencrypt`.
    pub(in crate::luks) slot: u32,
    pub(in crate::luks) area: Range<u64>,
    pub(in crate::luks) resilience: Resilience,
    pub(in crate::luks) old: Side,
    pub(in crate::luks) new: Side,
    pub(in crate::luks) digest_index: u32,
    /// Shows that a holder of both keys asked for this. Without it, whoever can edit the header could
    /// have the data rewritten in a cipher of their choice.
    pub(in crate::luks) digest: KeyDigest,
    /// In bytes of the payload. What is before it has the new key, and what is after it the old.
    /// It is empty between two steps.
    pub(in crate::luks) hotzone: Range<u64>,
    /// Where the work ends, if that is not at the end of the device.
    pub(in crate::luks) end: Option<u64>,
}

/// The payload as it was, or as it will be.
#[derive(Clone, Debug)]
pub(in crate::luks) struct Side {
    pub(in crate::luks) segment: Segment,
    pub(in crate::luks) digest_index: u32,
    pub(in crate::luks) digest: KeyDigest,
    /// The key slots that hold its key.
    pub(in crate::luks) slots: Vec<u32>,
}

impl State {
    /// The hotzone once all is rewritten. Only cryptsetup records this, while it removes old slots.
    pub(in crate::luks) const COMPLETE: Range<u64> = u64::MAX..u64::MAX;

    pub(super) fn is_complete(&self) -> bool {
        self.hotzone == Self::COMPLETE
    }

    /// cryptsetup can change the cipher or the sector size alone.
    pub(in crate::luks) fn keeps_key(&self) -> bool {
        self.old.digest_index == self.new.digest_index
    }

    /// The least that is whole sectors both before and after.
    pub(in crate::luks) fn unit(&self) -> u64 {
        self.old.segment.sector_size.max(self.new.segment.sector_size) as u64
    }

    /// How many bytes there are to rewrite in all, on a device of `device_size`.
    pub(super) fn size(&self, device_size: u64) -> u64 {
        let room = self.end.unwrap_or(device_size.saturating_sub(self.new.segment.offset));
        room - room % self.unit()
    }

    /// How far it is, for people.
    pub(in crate::luks) fn describe(&self, device_size: u64) -> String {
        let (size, from) = (u128::from(self.size(device_size)), &self.old.segment.cipher);
        match (100 * u128::from(self.hotzone.start)).checked_div(size) {
            Some(percent) => format!("unfinished, at {}%, from {from}", percent.min(100)),
            None => format!("unfinished, from {from}"),
        }
    }

    pub(super) fn renew_digest(&mut self, keys: &Keys) -> Result<()> {
        let kdf = Kdf::pbkdf2(Hash::Sha256.name(), DIGEST_ITERATIONS);
        self.digest = KeyDigest::new(&self.digested(keys), kdf, Hash::Sha256.size())?;
        Ok(())
    }

    pub(super) fn verify(&self, keys: &Keys) -> Result<()> {
        // With nothing left to rewrite there is nothing to forge, and the old key may be gone.
        if self.is_complete()
            || cfg!(sectorlock_fuzzing)
            || self.digest.matches(&self.digested(keys))?
        {
            return Ok(());
        }
        Err(Error::damaged("its record of the reencryption does not match the keys"))
    }

    /// The version, the keys, and the fields that no step changes. Text has no terminator, and
    /// numbers are big-endian.
    fn digested(&self, keys: &Keys) -> VolumeKey {
        let mut fields = ["reencrypt", "forward", self.resilience.name()].concat().into_bytes();
        fields.extend(self.area.start.to_be_bytes());
        fields.extend((self.area.end - self.area.start).to_be_bytes());
        if let Resilience::Checksum { spelling, block_size, .. } = &self.resilience {
            fields.extend(spelling.as_bytes());
            fields.extend((*block_size as u32).to_be_bytes());
        }
        for segment in [&self.old.segment, &self.new.segment] {
            fields.extend(b"crypt");
            fields.extend(segment.offset.to_be_bytes());
            match segment.size {
                Some(size) => fields.extend(size.to_be_bytes()),
                None => fields.extend(b"dynamic"),
            }
            fields.extend((segment.numbering.first as u64).to_be_bytes());
            fields.extend(segment.cipher.as_bytes());
            fields.extend((segment.sector_size as u32).to_be_bytes());
        }
        let new = if self.keeps_key() { &[] } else { keys.new.expose() };
        let parts = [b"v2", keys.old.expose(), new, &fields];
        let mut joined = SecretBytes::zeroed(parts.iter().map(|part| part.len()).sum());
        joined.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, from)| *to = *from);
        VolumeKey(joined)
    }
}
