//! The flags for authenticated sectors, for opening a volume and for making one.

use std::path::PathBuf;

use sectorlock_container::volume::{self, Integrity};

pub(crate) const AUTHENTICATED: &str = "Authenticated sectors";

#[derive(Clone, clap::Args)]
pub(crate) struct IntegrityArgs {
    /// With --type integrity, what made the tags: crc32c, hmac-sha256 and so on [default: crc32c]
    #[arg(long, short = 'I', value_name = "ALGORITHM", help_heading = AUTHENTICATED)]
    pub(super) integrity: Option<Integrity>,

    /// With --type integrity, the file that holds the HMAC's key
    #[arg(long, value_name = "FILE", group = "credential", help_heading = AUTHENTICATED)]
    #[arg(requires = "integrity")]
    pub(super) integrity_key_file: Option<PathBuf>,

    /// How much of that file is the key [default: all of it]
    #[arg(long, value_name = "BYTES", help_heading = AUTHENTICATED)]
    #[arg(requires = "integrity_key_file")]
    pub(super) integrity_key_size: Option<usize>,

    /// Write once, not twice; but a crash can then destroy sectors, even ones that were synced
    #[arg(long, help_heading = AUTHENTICATED)]
    pub(super) integrity_no_journal: bool,
}

#[derive(Clone, clap::Args)]
pub(crate) struct NewIntegrityArgs {
    /// Detect changes with a tag for each sector: hmac-sha256 (recommended), hmac-sha512, aead or
    /// poly1305; with --type integrity, crc32c or an HMAC [default: none; in a copy, as its source]
    #[arg(long = "integrity", short = 'I', value_name = "ALGORITHM", help_heading = AUTHENTICATED)]
    #[arg(value_parser = parse_tags)]
    pub(super) new_integrity: Option<Tags>,

    /// With --type integrity, the file that holds the HMAC's key
    #[arg(long = "integrity-key-file", value_name = "FILE", help_heading = AUTHENTICATED)]
    #[arg(requires_all = ["new_integrity", "new_type"], conflicts_with = "new_key_file")]
    pub(super) new_integrity_key_file: Option<PathBuf>,

    /// How much of that file is the key [default: all of it]
    #[arg(long = "integrity-key-size", value_name = "BYTES", help_heading = AUTHENTICATED)]
    #[arg(requires = "new_integrity_key_file")]
    pub(super) new_integrity_key_size: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Tags {
    None,
    By(Integrity),
}

fn parse_tags(text: &str) -> volume::Result<Tags> {
    if text.eq_ignore_ascii_case("none") { Ok(Tags::None) } else { text.parse().map(Tags::By) }
}
