//! `decrypt`, `encrypt` and `convert`: whole payloads out and in.

use std::io::IsTerminal;
use std::path::PathBuf;

use sectorlock_container::{Access, CopyOptions, Error, encrypt, encrypt_file};

use crate::failure::{About, Exit, Failure, Result};
use crate::flags::make::{MakeArgs, announce};
use crate::flags::open::OpenArgs;
use crate::flags::truecrypt::may_hide_another;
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
        "sparse" | "fill" => arg.help("No effect: the whole image is written"),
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
        if stream.is_some() && self.make.is_veracrypt() {
            return Err(Failure::usage("a VeraCrypt container's size must be known at the start")
                .hint("name a file in place of -"));
        }
        let options = self.make.options()?;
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
        let options = self.make.options()?;
        self.make.prepare(&self.new, &self.open.inputs())?;
        options.check_image(&self.new)?.iter().for_each(warn);
        let payload = self.open.payload(Access::ReadOnly)?;
        self.open.warn_if_unverified(&payload);
        warn_of_size(payload.volume().info().payload_size);
        if may_hide_another(payload.volume().info().format) && !self.open.layout.truecrypt.hidden {
            warn(
                "if this container has a hidden volume, it is not carried along: \
                 convert that by itself before you delete the original",
            );
        }
        let passphrase = self.make.passphrase(&self.new)?;
        let made =
            with_progress(|progress| payload.convert(&self.new, &passphrase, &options, progress));
        announce(&self.new, &made?);
        Ok(())
    }
}
