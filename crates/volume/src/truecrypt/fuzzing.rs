//! Encrypts a fuzzer's header in any of the ways that we open.

use super::TrueCryptOptions;
use super::header::SALT;
use super::suite::Suite;
use crate::Format;
use crate::kdf_search::{Attempt, UNIT};

/// Encrypts `header`, a salt and plaintext, with the first key derivation that `options` allow.
///
/// `None` if they allow none, or `format` has fewer suites.
pub fn seal_truecrypt(
    header: &[u8; UNIT],
    format: Format,
    suite: usize,
    options: &TrueCryptOptions,
    passphrase: &[u8],
) -> Option<[u8; UNIT]> {
    let (salt, plain) = header.split_at(SALT);
    let stretch = *options.factors.stretches(format, false).first()?;
    let attempt = Attempt { stretch, secret: &options.factors.keyfiles.secret(passphrase), salt };
    super::new::seal(plain, Suite::all(format).nth(suite)?, attempt).ok()
}
