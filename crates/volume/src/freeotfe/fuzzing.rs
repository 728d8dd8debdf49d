//! Encrypts a fuzzer's header in any of the ways that we open.

use sectorlock_modes::Tweaks;

use super::suite::{LONGEST_KEY, Suite};
use super::{FreeOtfeOptions, MAC_ROOM};
use crate::kdf_search::{Attempt, Prf, Stretch, UNIT, derive};

/// Gives `header`, a salt and plaintext, its MAC, and encrypts it.
///
/// `None` if the salt is too long, or there are fewer hashes or suites.
pub fn seal_freeotfe(
    mut header: [u8; UNIT],
    (hash, suite): (usize, usize),
    options: FreeOtfeOptions,
    secret: &[u8],
) -> Option<[u8; UNIT]> {
    let (prf, suite) = (*Prf::FREEOTFE.get(hash)?, Suite::all().nth(suite)?);
    let (salt, body) = header.split_at_mut_checked(options.salt_bits / 8)?;
    let stretch = Stretch::Pbkdf2 { prf, iterations: options.iterations };
    let key = derive(Attempt { stretch, secret, salt }, suite.key_length(), LONGEST_KEY).ok()?;
    let key = &key[..suite.key_length()];
    let length = body.len() - body.len() % suite.cipher.block_size();
    let (mac, details) = body[..length].split_at_mut_checked(MAC_ROOM)?;
    (prf.mac)(key, details, &mut mac[..prf.size]);
    suite.keyed(key).encrypt(&mut body[..length], length, Tweaks::counter(0)).ok()?;
    Some(header)
}
