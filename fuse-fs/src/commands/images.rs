//! `decrypt`, `encrypt` and `convert`: whole payloads out and in.

use std::io::IsTerminal;
use std::path::PathBuf;

use sectorlock_container::volume::{Info, KeySlot};
use sectorlock_container::{
    Access, CopyOptions, Error, OpenOptions, Payload, encrypt, encrypt_file,
};

use crate::failure::{About, Exit, Failure, Result};
use crate::flags::make::{LockArgs, MakeArgs, announce};
use crate::flags::open::OpenArgs;
use crate::keys::warn_of_size;
use crate::progress::with_progress;
use crate::terminal::warn;
use crate::{output, stdio};

/// Copy the whole decrypted payload out, as a raw image
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sectorlock decrypt vault.img plain.img
  sectorlock decrypt vault.img - | sha256sum")]
pub(crate) struct Decrypt {
    #[command(flatten)]
    open: OpenArgs,

    /// The image to write; - is standard output
    out: PathBuf,

    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl Decrypt {
    pub(crate) fn run(self) -> Result<()> {
        let stream =
            stdio::is_dash(&self.out).then(|| output::stream(&self.open.inputs())).transpose()?;
        match &stream {
            Some(stream) if stream.is_terminal() => {
                return Err(Failure::usage("a raw image would garble this terminal")
                    .hint("redirect standard output, or name a file in place of -"));
            }
            Some(_) => {}
            None => {
                output::prepare(&self.out, &self.open.inputs())?;
                if !self.force && self.out.is_file() {
                    return Err(Failure::exists(&self.out));
                }
            }
        }
        let payload = self.open.payload(Access::ReadOnly)?;
        payload.verify_key().about(self.open.file())?;
        self.open.warn_if_unverified(&payload);
        let copied = with_progress(|progress| match stream {
            Some(mut stream) => payload.decrypt_to(&mut stream, progress),
            None => payload.decrypt_to_file(
                &self.out,
                &CopyOptions::new().with_overwrite(self.force),
                progress,
            ),
        });
        copied.about(self.open.file())
    }
}

/// Put a raw image into a new container
#[derive(clap::Args)]
#[command(mut_args = disown_space, after_help = "Examples:
  sectorlock encrypt plain.img vault.img
  xz -dc disk.img.xz | sectorlock encrypt - vault.img --key-file vault.key")]
pub(crate) struct Encrypt {
    /// The image to read; - is standard input
    image: PathBuf,

    /// The container to make
    file: PathBuf,

    /// Only none: the image brings its own filesystem
    #[arg(long = "filesystem", value_name = "TYPE", value_parser = parse_no_filesystem)]
    _filesystem: Option<()>,

    #[command(flatten)]
    make: MakeArgs,

    #[command(flatten)]
    locks: LockArgs,
}

fn parse_no_filesystem(text: &str) -> Result<(), &'static str> {
    match text {
        "none" => Ok(()),
        _ => Err("encrypt copies the image as it is; `sectorlock create` makes a filesystem"),
    }
}

/// Corrects the help of the flags that choose how empty space is had, since an image leaves none.
fn disown_space(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        "sparse" => arg.help("No effect: the whole image is written"),
        "fill" => arg.help("Fill the rest of a device with random data"),
        _ => arg,
    }
}

impl Encrypt {
    pub(crate) fn run(self) -> Result<()> {
        let stream = if stdio::is_input(&self.image) {
            Some(stdio::take_input("the image")?)
        } else {
            self.image.metadata().about(&self.image)?;
            None
        };
        if stream.as_ref().is_some_and(IsTerminal::is_terminal) {
            return Err(Failure::usage("the image cannot be typed at a terminal")
                .hint("pipe it in, or name a file in place of -"));
        }
        let is_pipe = self.image.metadata().is_ok_and(|image| stdio::is_stream(&image));
        if (stream.is_some() || is_pipe) && self.make.is_veracrypt() {
            return Err(Failure::usage("a VeraCrypt container's size must be known at the start")
                .hint("name a file in place of -"));
        }
        let options = self.make.options()?.with_locks(!self.locks.disable_locks);
        self.make.prepare(&self.file, &[&self.image])?;
        options.check_image(&self.file)?.iter().for_each(warn);
        let passphrase = self.make.passphrase(&self.file)?;
        let (file, passphrase) = (&self.file, &passphrase);
        let made = with_progress(|progress| match stream {
            Some(mut stream) => encrypt(&mut stream, file, passphrase, &options, progress),
            None => encrypt_file(&self.image, file, passphrase, &options, progress),
        });
        let made = made.map_err(|error| match error {
            Error::Truncated { needed, size, .. } => {
                let cause = format!(
                    "the image is cut short: its filesystem has {needed} bytes, of which {size} \
                     are there"
                );
                Failure::new(Exit::Damaged, cause)
                    .hint(format!("copy it again, or lengthen it with `truncate -s {needed}`"))
            }
            other => other.into(),
        })?;
        warn_of_size(made.volume().info().payload_size);
        announce(file, &made);
        Ok(())
    }
}

/// Copy a volume into a new container with a new key, and verify the copy
#[derive(clap::Args)]
#[command(mut_args = |arg| MakeArgs::prefix_new(disown_space(arg)), after_help = "Examples:
  sectorlock convert old.img new.img
  sectorlock convert old.img new.img --key-file old.key --new-key-file new.key")]
pub(crate) struct Convert {
    #[command(flatten)]
    open: OpenArgs,

    /// The container to make
    new: PathBuf,

    #[command(flatten)]
    make: MakeArgs,
}

impl Convert {
    pub(crate) fn run(self) -> Result<()> {
        let options = self.make.options()?.with_locks(!self.open.target.disable_locks);
        self.make.prepare(&self.new, &self.open.inputs())?;
        let source = self.open.storage(OpenOptions::new().with_access(Access::Inspect))?.info();
        // A volume whose header is encrypted, or that a key backup opens, has no tags.
        let options = match source {
            Ok(source) => options.for_copy_of(&source).map_err(|error| {
                Failure::from(error)
                    .hint("choose with --new-integrity, where `none` drops the tags")
            })?,
            Err(_) => options,
        };
        options.check_image(&self.new)?.iter().for_each(warn);
        let payload = self.open.payload(Access::ReadOnly)?;
        payload.verify_contents().about(self.open.file())?;
        warn_of_size(payload.volume().info().payload_size);
        let passphrase = self.make.passphrase(&self.new)?;
        let made =
            with_progress(|progress| payload.convert(&self.new, &passphrase, &options, progress));
        announce(&self.new, &made?);
        self.name_what_is_left(&payload);
        Ok(())
    }

    /// Says what only the original has, since the next step is usually to delete it.
    fn name_what_is_left(&self, payload: &Payload) {
        let info = payload.volume().info();
        if info.abilities.may_hide_another {
            warn(
                "if this container has a hidden volume, it is not carried along: \
                 convert that by itself before you delete the original",
            );
        }
        if self.open.target.header.is_some() && self.make.new_header.is_none() {
            warn("the copy holds its own header, for anyone to see; --new-header detaches it");
        }
        let is_other = |slot: &&KeySlot| Some(slot.index) != payload.volume().key_slot();
        let slots = info.key_slots.iter().filter(is_other).map(|slot| describe(slot, &info));
        let protectors = info.details.iter().filter(|(name, _)| *name == "protectors");
        let lacking = Vec::from_iter(slots.chain(protectors.map(|(_, names)| names.clone())));
        if !lacking.is_empty() {
            warn(format_args!(
                "only its new passphrase opens the copy, which lacks these of the original: {}; \
                 `sectorlock key add` gives it more",
                lacking.join(", ")
            ));
        }
    }
}

fn describe(slot: &KeySlot, info: &Info) -> String {
    let tokens = info.tokens.iter().filter(|token| token.key_slots.contains(&slot.index));
    let tokens: String = tokens.map(|token| format!(" ({})", token.kind)).collect();
    format!("key slot {}{tokens}", slot.index)
}
