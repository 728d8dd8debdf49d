//! What a copy could not bring along. It goes on, to save the rest, and fails at its end.

use crate::{Error, ErrorKind, Result};

/// SELinux gives every file a label by the rules of the system that it is on.
pub(super) const SELINUX_LABEL: &[u8] = b"security.selinux";

#[derive(Default)]
pub(super) struct Omissions {
    first: Option<Error>,
    count: u64,
}

impl Omissions {
    /// Damage takes the place of a lesser failure, since it decides what to do next.
    pub(super) fn add(&mut self, error: Error) {
        let is_damage = |error: &Error| error.kind() == ErrorKind::Damaged;
        if self.first.as_ref().is_none_or(|first| is_damage(&error) && !is_damage(first)) {
            self.first = Some(error);
        }
        self.count += 1;
    }

    /// Gives `value` if nothing was left out.
    pub(super) fn or<T>(self, value: T) -> Result<T> {
        let incomplete =
            |first: Error| Error::Incomplete { first: first.into(), skipped: self.count };
        self.first.map_or(Ok(value), |first| Err(incomplete(first)))
    }
}
