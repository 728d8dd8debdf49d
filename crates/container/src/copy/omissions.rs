//! What a copy could not bring along. It goes on, to save the rest, and fails at its end.

use crate::{CopyReport, Error, ErrorKind, Result};

/// SELinux gives every file a label by the rules of the system that it is on.
pub(super) const SELINUX_LABEL: &[u8] = b"security.selinux";

const MOST_LISTED_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Omissions {
    first: Option<Error>,
    count: u64,
    lines: Vec<String>,
    listed_bytes: usize,
}

impl Omissions {
    pub(super) fn add(&mut self, error: Error) {
        self.add_with_note(error, "");
    }

    /// Damage takes the place of a lesser failure, since it decides what to do next.
    pub(super) fn add_with_note(&mut self, error: Error, note: &str) {
        if self.listed_bytes < MOST_LISTED_BYTES {
            let line = format!("{error}{note}");
            self.listed_bytes += line.len();
            self.lines.push(line);
        }
        let is_damage = |error: &Error| error.kind() == ErrorKind::Damaged;
        if self.first.as_ref().is_none_or(|first| is_damage(&error) && !is_damage(first)) {
            self.first = Some(error);
        }
        self.count += 1;
    }

    /// Gives `report` if nothing was left out.
    pub(super) fn or(self, report: CopyReport) -> Result<CopyReport> {
        let Some(first) = self.first else { return Ok(report) };
        let (skipped, left_out, warnings) = (self.count, self.lines, report.warnings);
        Err(Error::Incomplete { first: first.into(), skipped, left_out, warnings })
    }
}
