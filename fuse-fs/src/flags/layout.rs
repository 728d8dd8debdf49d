//! The flags that say what kind of volume a file is, and describe one that has no header.

use sectorlock_container::volume::{self, CipherSpec, Format, PlainOptions};

use super::first_given;
use super::freeotfe::FreeOtfeArgs;
use super::integrity::IntegrityArgs;
use super::truecrypt::{TrueCryptArgs, show_trial};
use crate::failure::{Failure, Result};
use crate::given::Given;
use crate::units::{parse_key_bits, parse_sector_size};

const PLAIN: &str = "Plain dm-crypt (with --type plain)";

/// The unit of cryptsetup's `--offset` and `--skip`.
const SECTOR: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum VolumeType {
    Luks,
    Luks1,
    Luks2,
    Plain,
    Integrity,
    Truecrypt,
    Veracrypt,
    Tcrypt,
    Freeotfe,
    #[value(alias = "bitlk")]
    Bitlocker,
}

#[derive(Clone, clap::Args)]
pub(crate) struct LayoutArgs {
    /// The kind of volume; LUKS and BitLocker are recognised without it
    #[arg(long = "type", short = 'M', value_name = "TYPE", help_heading = super::open::OPENING)]
    volume_type: Option<VolumeType>,

    /// The cipher, as cryptsetup spells it [default: aes-xts-plain64]
    #[arg(long, short = 'c', help_heading = PLAIN)]
    cipher: Option<CipherSpec>,

    /// The size of the key [default: 256]
    #[arg(long, short = 's', value_name = "BITS", value_parser = parse_key_bits, help_heading = PLAIN)]
    pub(crate) key_size: Option<usize>,

    /// The hash that turns the passphrase into the key [default: sha256]; for TrueCrypt and
    /// VeraCrypt, the only one to try
    #[arg(long, help_heading = PLAIN)]
    pub(crate) hash: Option<String>,

    /// The size of an encrypted sector [default: 512]
    #[arg(long, value_name = "BYTES", value_parser = parse_sector_size, help_heading = PLAIN)]
    sector_size: Option<usize>,

    /// Where the data, or a hidden FreeOTFE volume, begins, in 512-byte sectors
    #[arg(long, value_name = "SECTORS", help_heading = PLAIN)]
    #[arg(value_parser = clap::value_parser!(u64).range(..=u64::MAX / SECTOR))]
    offset: Option<u64>,

    /// The number of the first sector's IV, in 512-byte sectors
    #[arg(long, short = 'p', value_name = "SECTORS", help_heading = PLAIN)]
    skip: Option<u64>,

    /// Count IVs in sectors of --sector-size, not of 512 bytes
    #[arg(long, help_heading = PLAIN)]
    iv_large_sectors: bool,

    #[command(flatten)]
    pub(crate) tags: IntegrityArgs,

    #[command(flatten)]
    pub(crate) truecrypt: TrueCryptArgs,

    #[command(flatten)]
    freeotfe: FreeOtfeArgs,
}

impl LayoutArgs {
    pub(crate) fn is_plain(&self) -> bool {
        self.volume_type == Some(VolumeType::Plain)
    }

    pub(crate) fn is_integrity(&self) -> bool {
        self.volume_type == Some(VolumeType::Integrity)
    }

    /// Whether the type that was given has key slots.
    pub(crate) fn may_be_luks(&self) -> bool {
        use VolumeType::{Luks, Luks1, Luks2};
        matches!(self.volume_type, None | Some(Luks | Luks1 | Luks2))
    }

    pub(crate) fn is_truecrypt(&self) -> bool {
        use VolumeType::{Tcrypt, Truecrypt, Veracrypt};
        matches!(self.volume_type, Some(Truecrypt | Veracrypt | Tcrypt))
    }

    fn is_freeotfe(&self) -> bool {
        self.volume_type == Some(VolumeType::Freeotfe)
    }

    pub(crate) fn options(&self) -> Result<volume::OpenOptions> {
        let options = volume::OpenOptions::new().with_journal(!self.tags.integrity_no_journal);
        let options = options.with_no_hidden_volume(self.truecrypt.no_hidden);
        if self.tags.integrity.is_some() && !self.is_integrity() {
            return Err(Failure::usage("--integrity describes a volume that has no header").hint(
                "add --type integrity, or leave it out: a LUKS header records it; \
                 for the copy that `convert` makes, use --new-integrity",
            ));
        }
        if let (false, Some(flag)) = (self.is_plain(), self.first_plain_flag()) {
            return Err(Failure::usage(format!("{flag} describes a volume that has no header"))
                .hint(format!(
                    "add --type plain, or leave {flag} out: a LUKS header records it; \
                 the flags for the copy that `convert` makes begin with --new-"
                )));
        }
        let strays = [
            self.truecrypt.first_flag().filter(|_| !self.is_truecrypt()).zip(Some("veracrypt")),
            self.freeotfe.first_flag().filter(|_| !self.is_freeotfe()).zip(Some("freeotfe")),
        ];
        if let Some((flag, name)) = strays.into_iter().flatten().next() {
            return Err(Failure::usage(format!("{flag} is for another type of volume"))
                .hint(format!("add --type {name}, or leave {flag} out")));
        }
        let options = options.with_trial_observer(show_trial);
        let truecrypt = || self.truecrypt.options(self.hash.as_deref());
        Ok(match self.volume_type {
            Some(VolumeType::Tcrypt) => options.with_truecrypt(truecrypt()?),
            Some(VolumeType::Truecrypt) => {
                options.with_truecrypt(truecrypt()?).with_format(Format::TrueCrypt)
            }
            Some(VolumeType::Veracrypt) => {
                options.with_truecrypt(truecrypt()?).with_format(Format::VeraCrypt)
            }
            Some(VolumeType::Freeotfe) => options
                .with_freeotfe(self.freeotfe.options(self.offset.map(|sectors| sectors * SECTOR))),
            Some(VolumeType::Bitlocker) => options.with_format(Format::BitLocker),
            None => options,
            Some(VolumeType::Luks) => options.with_luks(),
            Some(VolumeType::Luks1) => options.with_format(Format::Luks1),
            Some(VolumeType::Luks2) => options.with_format(Format::Luks2),
            Some(VolumeType::Integrity) => options
                .with_format(Format::Integrity)
                .given(self.tags.integrity, volume::OpenOptions::with_standalone_integrity),
            Some(VolumeType::Plain) => options.with_plain(self.plain()),
        })
    }

    fn plain(&self) -> PlainOptions {
        PlainOptions::new()
            .given(self.cipher.clone(), PlainOptions::with_cipher)
            .given(self.key_size, PlainOptions::with_key_bits)
            .given(self.hash.as_deref(), PlainOptions::with_hash)
            .given(self.sector_size, PlainOptions::with_sector_size)
            .given(self.offset.map(|sectors| sectors * SECTOR), PlainOptions::with_offset)
            .given(self.skip, PlainOptions::with_skip)
            .with_iv_large_sectors(self.iv_large_sectors)
    }

    fn first_plain_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--cipher", self.cipher.is_some()),
            ("--key-size", self.key_size.is_some()),
            ("--hash", self.hash.is_some() && !self.is_truecrypt()),
            // integritysetup takes it too, though the superblock has the last word.
            ("--sector-size", self.sector_size.is_some() && !self.is_integrity()),
            ("--offset", self.offset.is_some() && !self.is_freeotfe()),
            ("--skip", self.skip.is_some()),
            ("--iv-large-sectors", self.iv_large_sectors),
        ];
        first_given(flags)
    }
}
