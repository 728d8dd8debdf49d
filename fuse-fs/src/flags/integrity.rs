//! The flags for authenticated sectors, for opening a volume and for making one.

use std::path::{Path, PathBuf};

use sectorlock_container::volume::{self, Integrity, Passphrase};

use crate::failure::{About, Failure, Result};
use crate::passphrase;
use crate::terminal::{shown, warn};

pub(crate) const AUTHENTICATED: &str = "Authenticated sectors";

#[derive(Clone, clap::Args)]
pub(crate) struct IntegrityArgs {
    /// With --type integrity, what made the tags: crc32c, hmac-sha256 and so on [default: crc32c]
    #[arg(long, short = 'I', value_name = "ALGORITHM", help_heading = AUTHENTICATED)]
    pub(crate) integrity: Option<Integrity>,

    /// With --type integrity, the file that holds the HMAC's key
    #[arg(long, value_name = "FILE", group = "credential", help_heading = AUTHENTICATED)]
    #[arg(requires = "integrity")]
    pub(crate) integrity_key_file: Option<PathBuf>,

    /// How much of that file is the key [default: all of it]
    #[arg(long, value_name = "BYTES", help_heading = AUTHENTICATED)]
    #[arg(requires = "integrity_key_file")]
    integrity_key_size: Option<usize>,

    /// Write once, not twice; but a crash can then destroy sectors, even ones that were synced
    #[arg(long, help_heading = AUTHENTICATED)]
    pub(crate) integrity_no_journal: bool,
}

impl IntegrityArgs {
    /// The key of a standalone volume, if no more needs to be read or asked.
    pub(crate) fn key(&self) -> Result<Option<Passphrase>> {
        let file = self.integrity_key_file.as_deref();
        standalone_key(self.integrity, file, self.integrity_key_size)
    }
}

#[derive(Clone, clap::Args)]
pub(crate) struct NewIntegrityArgs {
    /// Detect changes with a tag for each sector: hmac-sha256 (recommended), hmac-sha512, aead or
    /// poly1305; with --type integrity, crc32c or an HMAC [default: none; in a copy, as its source]
    #[arg(long = "integrity", short = 'I', value_name = "ALGORITHM", help_heading = AUTHENTICATED)]
    #[arg(value_parser = parse_tags)]
    pub(crate) new_integrity: Option<Tags>,

    /// With --type integrity, the file that holds the HMAC's key
    #[arg(long = "integrity-key-file", value_name = "FILE", help_heading = AUTHENTICATED)]
    #[arg(requires_all = ["new_integrity", "new_type"], conflicts_with = "new_key_file")]
    pub(crate) new_integrity_key_file: Option<PathBuf>,

    /// How much of that file is the key [default: all of it]
    #[arg(long = "integrity-key-size", value_name = "BYTES", help_heading = AUTHENTICATED)]
    #[arg(requires = "new_integrity_key_file")]
    new_integrity_key_size: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Tags {
    None,
    By(Integrity),
}

fn parse_tags(text: &str) -> volume::Result<Tags> {
    if text.eq_ignore_ascii_case("none") { Ok(Tags::None) } else { text.parse().map(Tags::By) }
}

impl NewIntegrityArgs {
    pub(crate) fn algorithm(&self) -> Option<Integrity> {
        match self.new_integrity? {
            Tags::By(integrity) => Some(integrity),
            Tags::None => None,
        }
    }

    /// As [`IntegrityArgs::key`], for a new volume that may or may not be standalone.
    pub(crate) fn key(&self, standalone: bool) -> Result<Option<Passphrase>> {
        match (standalone, self.new_integrity_key_file.as_deref()) {
            (true, file) => standalone_key(self.algorithm(), file, self.new_integrity_key_size),
            (false, None) => Ok(None),
            (false, Some(_)) => Err(Failure::usage("LUKS2 makes its own key for the tags")
                .hint("give the passphrase with --key-file")),
        }
    }
}

pub(crate) fn no_journal_to_skip() -> Failure {
    Failure::usage("--integrity-no-journal is of use only with authenticated sectors")
}

/// Whoever names a key file believes that the tags depend on it.
pub(crate) fn warn_of_unused(key_file: Option<&Path>) {
    if let Some(path) = key_file {
        let path = shown(path);
        warn(format!("the key file {path} is not used: only an HMAC's tags take a key"));
    }
}

fn standalone_key(
    integrity: Option<Integrity>,
    file: Option<&Path>,
    size: Option<usize>,
) -> Result<Option<Passphrase>> {
    match (integrity.is_some_and(Integrity::is_hmac), file) {
        (false, None) => Ok(Some(Passphrase::new([]))),
        (false, Some(_)) => {
            Err(Failure::usage("only an HMAC takes a key").hint("use --integrity hmac-sha256"))
        }
        (true, None) => Ok(None),
        (true, Some(path)) => {
            let whole = passphrase::read_key_file(path)?;
            let size = size.unwrap_or(whole.len());
            let key = whole.expose().get(..size).ok_or_else(|| {
                Failure::usage(format!("the key file has {} bytes, not {size}", whole.len()))
            });
            Ok(Some(Passphrase::new(key.about(path)?)))
        }
    }
}
