//! The anti-forensic splitter (LUKS1 specification, 2.4).
//!
//! It spreads a key over thousands of stripes, all needed to get it back, so that a disk which
//! keeps a few overwritten sectors has not kept the key.

use crate::Result;
use crate::hash::Hash;
use crate::secret::{SecretBytes, fill_random, with_stack_wiped};

/// Fills `stripes`, whose length is a multiple of the key's, with a new split of `key`.
pub(super) fn split(key: &[u8], hash: Hash, stripes: &mut [u8]) -> Result<()> {
    let (random, last) = stripes.split_at_mut(stripes.len() - key.len());
    fill_random(random)?;
    last.copy_from_slice(key);
    xor(last, &mask(random, key.len(), hash));
    Ok(())
}

pub(super) fn merge(stripes: &[u8], key_length: usize, hash: Hash) -> SecretBytes {
    let (random, last) = stripes.split_at(stripes.len() - key_length);
    let mut key = mask(random, key_length, hash);
    xor(&mut key, last);
    key
}

fn mask(stripes: &[u8], key_length: usize, hash: Hash) -> SecretBytes {
    let mut mask = SecretBytes::zeroed(key_length);
    with_stack_wiped(|| {
        let mut digest = [0; Hash::MAX_SIZE];
        for stripe in stripes.chunks_exact(key_length) {
            xor(&mut mask, stripe);
            for (number, part) in (0u32..).zip(mask.chunks_mut(hash.size())) {
                let digest = &mut digest[..part.len()];
                hash.digest(&[&number.to_be_bytes(), part], digest);
                part.copy_from_slice(digest);
            }
        }
    });
    mask
}

fn xor(target: &mut [u8], other: &[u8]) {
    target.iter_mut().zip(other).for_each(|(target, other)| *target ^= other);
}
