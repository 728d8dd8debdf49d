//! What a payload with no header may do, by the kind of volume that it came from.

use sectorlock_block::BlockDevice;

use crate::{Abilities, Format, PlainOptions, ReadOnly, Signature, SignatureKind, Source};

/// Where the data begins in FreeOTFE, and in TrueCrypt before version 6.
const AFTER_ONE_HEADER: u64 = 512;
/// Where an outer volume's data begins since then.
const AFTER_BOTH_HEADERS: u64 = 128 << 10;

/// A kind of volume whose payload can do less than a plain one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The outer volume of TrueCrypt or VeraCrypt.
    Outer {
        no_hidden: bool,
    },
    Hidden,
    System,
    FreeOtfe,
}

impl Origin {
    pub(crate) fn abilities(self) -> Abilities {
        let (read_only, may_hide_another) = match self {
            Self::Outer { no_hidden: false } => (Some(ReadOnly::HiddenVolume), true),
            Self::Outer { no_hidden: true } | Self::Hidden => (None, false),
            Self::System | Self::FreeOtfe => (Some(ReadOnly::Unsupported), true),
        };
        let is_hidden = self == Self::Hidden;
        Abilities { read_only, may_hide_another, is_hidden, growth_limit: None, ..Abilities::ALL }
    }

    /// An encrypted header tells nothing, so its format shows only in the layout, in the `source`
    /// that the caller expects, and in the `description` that a key backup has by default.
    pub(crate) fn infer(
        source: &Source,
        description: &str,
        plain: &PlainOptions,
        device: &dyn BlockDevice,
    ) -> Option<Self> {
        let names = |format: Format| description.starts_with(&format.to_string());
        let expected = match source {
            #[cfg(feature = "truecrypt")]
            Source::TrueCrypt(options) => Some(options.origin()),
            #[cfg(feature = "freeotfe")]
            Source::FreeOtfe(_) => Some(Self::FreeOtfe),
            _ => None,
        };
        let is_truecrypt =
            expected.is_some() || names(Format::TrueCrypt) || names(Format::VeraCrypt);
        let has_partitions = || {
            Signature::find(device).is_some_and(|found| found.kind == SignatureKind::PartitionTable)
        };
        match plain.offset() {
            _ if expected == Some(Self::FreeOtfe) || names(Format::FreeOtfe) => {
                Some(Self::FreeOtfe)
            }
            _ if expected.is_none() && description == format!("{} volume", Format::Plain) => None,
            AFTER_ONE_HEADER if !is_truecrypt => Some(Self::FreeOtfe),
            _ if !plain.counts_from_device_start() => None,
            AFTER_ONE_HEADER | AFTER_BOTH_HEADERS => {
                Some(Self::Outer { no_hidden: expected == Some(Self::Outer { no_hidden: true }) })
            }
            _ if has_partitions() => Some(Self::System),
            _ => Some(Self::Hidden),
        }
    }
}
