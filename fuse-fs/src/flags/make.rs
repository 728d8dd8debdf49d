//! The flags that describe a new container.

use std::path::{Path, PathBuf};

use clap::{Arg, Args, Command};
use sectorlock_container::volume::{self, CipherSpec, Format, Passphrase};
use sectorlock_container::{Allocation, CreateOptions, Payload};

use super::integrity::{NewIntegrityArgs, Tags};
use super::kdf::{DERIVING, KdfArgs};
use super::open::OpenArgs;
use super::truecrypt::{CipherName, NewVeraCryptArgs, factors, parse_cipher_name};
use crate::failure::{Failure, Result};
use crate::given::Given;
use crate::terminal::{advise, shown};
use crate::units::{format_size, parse_key_bits, parse_sector_size};
use crate::{output, passphrase, stdio};

const MAKING: &str = "The new container";

#[derive(Clone, clap::Args)]
pub(crate) struct SpaceArgs {
    /// Reserve no space on the host
    #[arg(long, conflicts_with = "fill")]
    sparse: bool,

    /// Fill the new space with random data, which hides how much is used
    #[arg(long)]
    fill: bool,
}

impl SpaceArgs {
    pub(crate) fn allocation(&self) -> Option<Allocation> {
        self.sparse.then_some(Allocation::Sparse).or(self.fill.then_some(Allocation::Fill))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum NewType {
    #[value(alias = "luks")]
    Luks2,
    Luks1,
    Integrity,
    #[value(alias = "tcrypt")]
    Veracrypt,
}

// The fields begin with `new_` so that `convert` can hold these beside the flags for opening.
#[derive(Clone, clap::Args)]
pub(crate) struct MakeArgs {
    /// Take the new passphrase from a file, to its last byte; - is all of standard input
    #[arg(long = "key-file", short = 'd', value_name = "FILE", help_heading = MAKING)]
    new_key_file: Option<PathBuf>,

    /// The format [default: luks2]
    #[arg(long = "type", short = 'M', value_name = "TYPE", help_heading = MAKING)]
    new_type: Option<NewType>,

    /// The cipher, as cryptsetup spells it, or VeraCrypt: aes-twofish [default: aes-xts-plain64]
    #[arg(long = "cipher", short = 'c', value_name = "CIPHER", help_heading = MAKING)]
    #[arg(value_parser = parse_cipher_name)]
    new_cipher: Option<CipherName>,

    /// The size of the key; XTS takes two halves, so 512 is AES-256 [default: 512 for XTS]
    #[arg(long = "key-size", short = 's', value_name = "BITS", help_heading = MAKING)]
    #[arg(value_parser = parse_key_bits)]
    new_key_size: Option<usize>,

    /// The size of an encrypted sector [default: 4096, where the format and the contents allow]
    #[arg(long = "sector-size", value_name = "BYTES", help_heading = MAKING)]
    #[arg(value_parser = parse_sector_size)]
    new_sector_size: Option<usize>,

    /// A name for the container, which anyone can read
    #[arg(long = "label", value_name = "TEXT", help_heading = MAKING)]
    new_label: Option<String>,

    /// The container's UUID [default: a random one]
    #[arg(long = "uuid", value_name = "UUID", help_heading = MAKING)]
    new_uuid: Option<String>,

    /// Keep the header in this new file, apart from the container
    #[arg(long = "header", value_name = "FILE", help_heading = MAKING)]
    pub(crate) new_header: Option<PathBuf>,

    #[command(flatten, next_help_heading = MAKING)]
    space: SpaceArgs,

    /// Replace the file if it exists
    #[arg(long, help_heading = MAKING)]
    pub(crate) force: bool,

    #[command(flatten)]
    pub(crate) tags: NewIntegrityArgs,

    #[command(flatten)]
    pub(crate) veracrypt: NewVeraCryptArgs,

    #[command(flatten)]
    kdf: KdfArgs,

    /// The hash for PBKDF2 and the key slots [default: sha256; for VeraCrypt, sha512]
    #[arg(long = "hash", value_name = "HASH", help_heading = DERIVING)]
    new_hash: Option<String>,
}

impl MakeArgs {
    pub(crate) fn volume(&self) -> Result<volume::CreateOptions> {
        use volume::CreateOptions as Options;

        let format = self.new_type.map(|new_type| match new_type {
            NewType::Luks2 => Format::Luks2,
            NewType::Luks1 => Format::Luks1,
            NewType::Integrity => Format::Integrity,
            NewType::Veracrypt => Format::VeraCrypt,
        });
        let NewVeraCryptArgs { new_veracrypt_pim: pim, new_veracrypt_keyfile: keyfiles } =
            &self.veracrypt;
        let cipher = self.new_cipher.as_ref().map(|name| name.0.as_str());
        let options = if self.is_veracrypt() {
            Options::new().with_veracrypt(
                factors(*pim, keyfiles)?.given(cipher, volume::TrueCryptOptions::with_cipher),
            )
        } else if pim.is_some() || !keyfiles.is_empty() {
            return Err(Failure::usage("only a VeraCrypt container has a PIM or keyfiles"));
        } else {
            Options::new()
                .given(cipher.map(str::parse::<CipherSpec>).transpose()?, Options::with_cipher)
        };
        let options = match self.tags.new_integrity {
            Some(Tags::None) if self.is_standalone() => {
                return Err(Failure::usage("a volume of the type integrity must have tags"));
            }
            Some(Tags::None) => options.without_integrity(),
            Some(Tags::By(integrity)) => options.with_integrity(integrity),
            None => options,
        };
        Ok(options
            .given(format, Options::with_format)
            .given(self.new_key_size, Options::with_key_bits)
            .given(self.new_uuid.as_deref(), Options::with_uuid)
            .with_kdf(self.kdf.options(self.new_hash.as_deref())))
    }

    pub(crate) fn options(&self) -> Result<CreateOptions> {
        Ok(CreateOptions::new()
            .with_volume(self.volume()?)
            .with_overwrite(self.force)
            .given(self.new_sector_size, CreateOptions::with_sector_size)
            .given(self.new_label.as_deref(), CreateOptions::with_label)
            .given(self.new_header.clone(), CreateOptions::with_header)
            .given(self.space.allocation(), CreateOptions::with_allocation))
    }

    pub(crate) fn is_veracrypt(&self) -> bool {
        self.new_type == Some(NewType::Veracrypt)
    }

    /// Whether the volume has tags and no encryption.
    pub(crate) fn is_standalone(&self) -> bool {
        self.new_type == Some(NewType::Integrity)
    }

    /// Every file that the new key is read from.
    pub(crate) fn key_files(&self) -> Vec<&Path> {
        let key_file = self.new_key_file.iter().chain(&self.tags.new_integrity_key_file);
        key_file.chain(&self.veracrypt.new_veracrypt_keyfile).map(PathBuf::as_path).collect()
    }

    /// Guards `file` and its header as [`output::prepare`] does.
    pub(crate) fn prepare(&self, file: &Path, inputs: &[&Path]) -> Result<()> {
        if stdio::is_dash(file) {
            return Err(Failure::usage("a container cannot be written to standard output")
                .hint("name a file; one that is called - is ./-"));
        }
        let inputs = [inputs, &self.key_files()].concat();
        for new in [Some(file), self.new_header.as_deref()].into_iter().flatten() {
            output::prepare(new, &inputs)?;
        }
        Ok(())
    }

    pub(crate) fn passphrase(&self, file: &Path) -> Result<Passphrase> {
        match self.tags.key(self.is_standalone())? {
            Some(key) => {
                super::integrity::warn_of_unused(self.new_key_file.as_deref());
                Ok(key)
            }
            None => passphrase::read_new(self.new_key_file.as_deref(), file),
        }
    }

    /// For a command that also opens a container: `--cipher` becomes `--new-cipher`, and so on.
    /// A flag that opening lacks keeps its usual spelling as well.
    pub(crate) fn prefix_new(arg: Arg) -> Arg {
        let making = Self::augment_args(Command::new("making"));
        let opening = OpenArgs::augment_args(Command::new("opening"));
        let is_ours = making.get_arguments().any(|ours| ours.get_id() == arg.get_id());
        let long = match arg.get_long() {
            Some(long) if is_ours && arg.get_action().takes_values() => long.to_owned(),
            _ => return arg,
        };
        let is_taken = opening.get_arguments().any(|theirs| theirs.get_long() == Some(&long));
        let arg = arg.long(format!("new-{long}"));
        match long.as_str() {
            "key-file" => arg.short(None).alias("new-keyfile"),
            _ if is_taken => arg.short(None),
            _ => arg.alias(long),
        }
    }
}

/// For a command that opens nothing, and so lacks the flag of that name.
#[derive(Clone, clap::Args)]
pub(crate) struct LockArgs {
    /// Take no lock, and overlook loop devices; you must know that nobody else is writing
    #[arg(long, help_heading = MAKING)]
    pub(crate) disable_locks: bool,
}

/// Tells a person what was made.
pub(crate) fn announce(file: &Path, payload: &Payload) {
    let info = payload.volume().info();
    if info.format == Format::Integrity {
        let (size, tags) = (format_size(info.payload_size), info.integrity.unwrap_or_default());
        return advise(format_args!(
            "Made {}: {}, {tags}, {size} inside.",
            shown(file),
            info.format
        ));
    }
    advise(format_args!(
        "Made {}: {}, {}, {} inside. Without its passphrase nobody can open it.",
        shown(file),
        info.format,
        info.cipher_name,
        format_size(info.payload_size),
    ));
}
