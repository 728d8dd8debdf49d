//! `create`: a new container with a filesystem in it.

mod hidden;
mod mounting;

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use sectorlock_container::fs::{self, FilesystemType};
use sectorlock_container::volume::{self, Credential, VolumeKey};
use sectorlock_container::{CreateOptions, Created, Error, create};

use self::hidden::HiddenArgs;
use crate::failure::{About, Failure, Result};
use crate::flags::make::{LockArgs, MakeArgs, announce};
use crate::given::Given;
use crate::keys::warn_of_size;
use crate::progress::with_progress;
use crate::terminal::{advise, warn};
use crate::units::{Owner, parse_owner, parse_size};

/// Make a container, empty or filled from a folder
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sectorlock create vault.img --size 1G --mount vault
  sectorlock create backup.img --from photos --size auto --key-file backup.key")]
pub(crate) struct Create {
    /// The container to make
    file: PathBuf,

    /// The size of the whole file, such as 500M or 2G; with --from, auto is just large enough
    #[arg(long, value_parser = parse_size_or_auto)]
    size: Option<Size>,

    /// Mount it on this folder when it is made
    #[arg(long, value_name = "DIR")]
    mount: Option<PathBuf>,

    /// Fill it with the contents of this folder; SOURCE_DATE_EPOCH caps the times
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,

    /// Who owns the files inside [default: you, or with --from their present owners]
    #[arg(long, value_name = "UID:GID", value_parser = parse_owner)]
    owner: Option<Owner>,

    /// The filesystem inside [default: ext4; for VeraCrypt, fat]
    #[arg(long, value_name = "TYPE")]
    filesystem: Option<Filesystem>,

    /// Fill and mount it without the integrity journal; a crash can then destroy sectors
    #[arg(long, help_heading = crate::flags::integrity::AUTHENTICATED)]
    integrity_no_journal: bool,

    #[command(flatten)]
    make: MakeArgs,

    #[command(flatten)]
    locks: LockArgs,

    #[command(flatten)]
    hiding: HiddenArgs,
}

#[derive(Clone, Copy)]
enum Size {
    Auto,
    Bytes(u64),
}

fn parse_size_or_auto(text: &str) -> Result<Size, String> {
    if text == "auto" { Ok(Size::Auto) } else { parse_size(text).map(Size::Bytes) }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Filesystem {
    Ext4,
    Fat,
    None,
}

impl Create {
    pub(crate) fn run(self) -> Result<()> {
        let options = self.options()?;
        let (created, secret) = match self.hiding.hidden {
            true => {
                let (created, passphrase) = self.create_hidden(&options)?;
                (created, passphrase.into())
            }
            false => self.create(options)?,
        };
        created.copied.warnings.iter().for_each(warn);
        announce(&self.file, &created.payload);
        drop(created);

        match (&self.mount, self.filesystem()) {
            (Some(folder), _) => return self.mount_on(folder, &secret),
            (None, Filesystem::None) => {}
            (None, _) => advise(format_args!("Next: {} DIR", self.mount_command())),
        }
        Ok(())
    }

    /// Also gives what opens the container soonest.
    fn create(&self, options: CreateOptions) -> Result<(Created, Credential)> {
        self.make.prepare(&self.file, &[])?;
        options.check(&self.file)?.iter().for_each(warn);
        if let Some(Size::Bytes(size)) = self.size {
            warn_of_size(size);
        }

        // Choosing the key here lets the mount start without deriving it a second time.
        let (volume, passphrase) = (self.volume()?, self.make.passphrase(&self.file)?);
        let key = match self.make.is_standalone() {
            true => VolumeKey::new(passphrase.expose()),
            false => VolumeKey::random(volume.plan_for_payload(1 << 20)?.key_bits / 8)?,
        };
        let options = options.with_volume(volume.with_volume_key(key.clone()));

        let created = with_progress(|progress| create(&self.file, &passphrase, &options, progress));
        // A VeraCrypt header cannot confirm a bare key.
        let secret = if self.make.is_veracrypt() { passphrase.into() } else { key.into() };
        Ok((created.map_err(|error| explain(error, self.is_device())).about(&self.file)?, secret))
    }

    fn volume(&self) -> Result<volume::CreateOptions> {
        let has_tags = self.make.tags.algorithm().is_some() || self.make.is_standalone();
        if self.integrity_no_journal && !has_tags {
            return Err(crate::flags::integrity::no_journal_to_skip());
        }
        Ok(self.make.volume()?.with_journal(!self.integrity_no_journal))
    }

    fn is_device(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.file_type().is_block_device())
    }

    fn filesystem(&self) -> Filesystem {
        let usual = if self.make.is_veracrypt() { Filesystem::Fat } else { Filesystem::Ext4 };
        self.filesystem.unwrap_or(usual)
    }

    fn options(&self) -> Result<CreateOptions> {
        let size = match self.size {
            Some(Size::Bytes(bytes)) => Some(bytes),
            _ if self.from.is_some() || self.is_device() => None,
            Some(Size::Auto) => {
                return Err(Failure::usage("--size auto needs a folder to measure")
                    .hint("add --from DIR, or give a size such as --size 1G"));
            }
            None => {
                return Err(Failure::usage("the new container needs a size")
                    .hint("add --size 1G, say; `sectorlock grow` can enlarge it later"));
            }
        };
        let filesystem = match self.filesystem() {
            Filesystem::Ext4 => Some(FilesystemType::Ext4),
            Filesystem::Fat => Some(FilesystemType::Fat),
            Filesystem::None if self.from.is_some() || self.owner.is_some() => {
                return Err(Failure::usage("--from and --owner need a filesystem")
                    .hint("leave out --filesystem none"));
            }
            Filesystem::None => None,
        };
        let epoch = if self.from.is_some() { source_date_epoch()? } else { None };
        let options = self.make.options()?.with_volume(self.volume()?).with_filesystem(filesystem);
        Ok(options
            .with_locks(!self.locks.disable_locks)
            .given(size, CreateOptions::with_size)
            .given(self.from.clone(), CreateOptions::with_source)
            .given(self.owner, |options, Owner { uid, gid }| options.with_owner(uid, gid))
            .given(epoch, CreateOptions::with_source_date_epoch))
    }
}

fn explain(error: Error, is_device: bool) -> Failure {
    match error {
        Error::File { .. } if is_device => Failure::from(error)
            .hint("the device is overwritten, and holds only part of the folder"),
        Error::File { cause: fs::Error::NoSpace | fs::Error::NoInodes, .. } => {
            Failure::from(error).hint("nothing was made; give a larger --size, or --size auto")
        }
        Error::Host { ref cause, .. } if cause.kind() == io::ErrorKind::StorageFull => {
            Failure::from(error).hint("free some space, give a smaller --size, or add --sparse")
        }
        other => other.into(),
    }
}

/// The time that reproducible builds ask for, in seconds since 1970.
fn source_date_epoch() -> Result<Option<i64>> {
    let value = std::env::var_os("SOURCE_DATE_EPOCH").filter(|value| !value.is_empty());
    let parse = |value: std::ffi::OsString| {
        value.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
            Failure::usage(format!("SOURCE_DATE_EPOCH is not a number: {}", value.display()))
                .hint("set it to seconds since 1970, as `date +%s` prints them, or unset it")
        })
    };
    value.map(parse).transpose()
}
